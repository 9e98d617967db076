/*
 * Where in its files each row was, for faults that show only after reading. Rows on consecutive
 * lines make one run, so an ordinary file takes one.
 */
#ifndef PGW_INPUT_SOURCE_PLACES_H
#define PGW_INPUT_SOURCE_PLACES_H

#include "base/names.h"

#define PGW_RUNS_MAX 16384

/* Zeroed knows no row. */
typedef struct pgw_places {
    pgw_names files;
    const char *unit; /* "line", or an array's "row" */
    struct pgw_place_run *runs;
    uint32_t run_count;
    bool is_full;  /* there were more than PGW_RUNS_MAX, and no later row has a place */
    uint64_t rows; /* that have one */
} pgw_places;

/* Notes that the next `rows` lie on consecutive lines of `file`, from `line` on. */
PGW_CHECKED pgw_status pgw_places_add(pgw_engine *engine, pgw_places *places, const char *file,
                                      uint64_t line, uint64_t rows, pgw_error *error);

/* Writes "FILE, line N", if the row has a place. */
bool pgw_places_describe(const pgw_places *places, uint64_t row, char *text, size_t size);
void pgw_places_clear(pgw_places *places);

#endif
