/* A table's history, as the end of its index file has it. */
#ifndef PGW_DATASET_FORMAT_HISTORY_SECTION_H
#define PGW_DATASET_FORMAT_HISTORY_SECTION_H

#include "dataset/format/archive.h"
#include "dataset/table/history.h"

/* For a table of `rows`. */
PGW_CHECKED pgw_status pgw_move_history(pgw_archive *file, pgw_history *history, uint64_t rows);

#endif
