#include "input/columns/remainders.h"

#include <pagewood/plumbing.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_ENTRIES 4096
#define BLOCK_BYTES (BLOCK_ENTRIES * sizeof(pgw_remainder))

static const char what[] = "keeping large values exact";

pgw_status pgw_remainders_add(pgw_engine *engine, pgw_remainders *self, pgw_remainder entry,
                              pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &self->list, self->count + 1, sizeof entry, what, error));
    self->list[self->count++] = entry;
    return PGW_OK;
}

static int compare_rows(const void *a, const void *b)
{
    uint64_t one = ((const pgw_remainder *)a)->row;
    uint64_t other = ((const pgw_remainder *)b)->row;

    return (one > other) - (one < other);
}

void pgw_remainders_sort_by_row(pgw_remainders *self)
{
    for (uint64_t i = 1; i < self->count; i++) {
        if (compare_rows(&self->list[i - 1], &self->list[i]) > 0) {
            qsort(self->list, self->count, sizeof *self->list, compare_rows);
            return;
        }
    }
}

void pgw_remainders_clear(pgw_remainders *self)
{
    pgw_free(self->list);
    pgw_roundings_clear(&self->labels);
    *self = (pgw_remainders){0};
}

pgw_status pgw_log_remainder(pgw_engine *engine, pgw_remainder_log *self, pgw_remainder entry,
                             pgw_error *error)
{
    PGW_TRY(pgw_remainders_add(engine, &self->tail, entry, error));
    if (self->in_memory || self->tail.count < BLOCK_ENTRIES)
        return PGW_OK;
    if (self->blocks == 0)
        PGW_TRY(pgw_scratch_open(engine, &self->fd, error));
    self->tail.count = 0;
    return pgw_scratch_write(engine, self->fd, self->tail.list, BLOCK_BYTES,
                             self->blocks++ * BLOCK_BYTES, error);
}

pgw_status pgw_next_remainder(pgw_engine *engine, pgw_remainder_log *self, uint64_t end_row,
                              const pgw_remainder **entry, pgw_error *error)
{
    uint64_t in_blocks = self->blocks * BLOCK_ENTRIES;
    uint64_t at = self->read_count;

    *entry = NULL;
    if (at == in_blocks + self->tail.count)
        return PGW_OK;
    if (at < in_blocks && at % BLOCK_ENTRIES == 0) {
        PGW_TRY(pgw_grow(engine, &self->block, BLOCK_BYTES, 1, what, error));
        PGW_TRY(pgw_scratch_read(engine, self->fd, self->block, BLOCK_BYTES,
                                 at * sizeof(pgw_remainder), error));
    }

    const pgw_remainder *next =
        at < in_blocks ? &self->block[at % BLOCK_ENTRIES] : &self->tail.list[at - in_blocks];

    if (next->row < end_row) {
        *entry = next;
        self->read_count++;
    }
    return PGW_OK;
}

void pgw_remainder_log_clear(pgw_remainder_log *self)
{
    if (self->blocks)
        close(self->fd);
    pgw_remainders_clear(&self->tail);
    pgw_free(self->block);
    *self = (pgw_remainder_log){0};
}
