/* The ways into a writer that the caller drives: batches, Arrow streams and callbacks. */
#ifndef PGW_DATASET_BUILD_PUSH_H
#define PGW_DATASET_BUILD_PUSH_H

#include <pagewood/writer.h>

/* As pgw_writer_pull, for a caller that checks and settles the writer itself. */
PGW_CHECKED pgw_status pgw_writer_pull_unsettled(pgw_writer *writer, pgw_source_next *next,
                                                 pgw_source_reset *reset, void *context,
                                                 pgw_error *error);

#endif
