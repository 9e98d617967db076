/* What float32 left of some values: those of one batch, and a log of those of all. */
#ifndef PGW_INPUT_COLUMNS_REMAINDERS_H
#define PGW_INPUT_COLUMNS_REMAINDERS_H

#include "input/columns/roundings.h"

typedef struct pgw_remainder {
    uint64_t row : 40; /* in its batch; in a log, among all */
    uint64_t feature : 24;
    pgw_number number;
} pgw_remainder;

/* Zeroed is empty. */
typedef struct pgw_remainders {
    pgw_remainder *list;
    uint64_t count;
    pgw_roundings labels; /* and their bounds, whose rows are not counted here */
} pgw_remainders;

PGW_CHECKED static inline pgw_status pgw_remainders_add(pgw_engine *engine, pgw_remainders *self,
                                                        const pgw_remainder *entry,
                                                        pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &self->list, self->count + 1, sizeof *entry,
                     "keeping large values exact", error));
    self->list[self->count++] = *entry;
    return PGW_OK;
}

PGW_CHECKED pgw_status pgw_remainders_sort_by_row(pgw_engine *engine, pgw_remainders *remainders,
                                                  pgw_error *error);
void pgw_remainders_clear(pgw_remainders *remainders);

/* Is written once, and then read in the same order. Zeroed is empty. */
typedef struct pgw_remainder_log {
    const char *cache;   /* whose scratch directory takes whole blocks; NULL keeps them in memory */
    pgw_remainders tail; /* that have not gone there */
    uint64_t blocks;
    int fd; /* once there are blocks */

    pgw_remainder *block; /* being read */
    uint64_t read_count;  /* 0 starts again */
} pgw_remainder_log;

PGW_CHECKED pgw_status pgw_log_remainder(pgw_engine *engine, pgw_remainder_log *log,
                                         const pgw_remainder *entry, pgw_error *error);

/* Gives the next entry if its row is before `end_row`, and otherwise NULL. */
PGW_CHECKED pgw_status pgw_next_remainder(pgw_engine *engine, pgw_remainder_log *log,
                                          uint64_t end_row, const pgw_remainder **entry,
                                          pgw_error *error);
void pgw_remainder_log_clear(pgw_remainder_log *log);

#endif
