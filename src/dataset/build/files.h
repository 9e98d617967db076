/* Files as a writer's source, through Pagewood's readers or the caller's own. */
#ifndef PGW_DATASET_BUILD_FILES_H
#define PGW_DATASET_BUILD_FILES_H

#include <pagewood/files.h>

/* Reads files as the whole source, and notes them in the table's history. */
PGW_CHECKED pgw_status pgw_writer_read_files(pgw_writer *writer, const char *const *inputs,
                                             const pgw_file_options *reading, pgw_error *error);

#endif
