#include "input/columns/remainders.h"

#include "pager/scratch.h"

#include <pagewood/plumbing.h>
#include <unistd.h>

#define BLOCK_ENTRIES 4096
#define BLOCK_BYTES                                                                                \
    (BLOCK_ENTRIES * sizeof(pgw_remainder) + sizeof(uint64_t)) /* with its checksum */

static const char what[] = "keeping large values exact";

/* By counting, since the rows are those of one batch. */
pgw_status pgw_remainders_sort_by_row(pgw_engine *engine, pgw_remainders *self, pgw_error *error)
{
    PGW_AUTO(pgw_free) uint64_t *starts = NULL;
    PGW_AUTO(pgw_free) pgw_remainder *copy = NULL;
    uint64_t first = UINT64_MAX, last = 0;
    bool is_sorted = true;

    for (uint64_t i = 0; i < self->count; i++) {
        uint64_t row = self->list[i].row;

        is_sorted &= row >= last;
        first = MIN(first, row);
        last = MAX(last, row);
    }
    if (is_sorted)
        return PGW_OK;
    PGW_TRY(pgw_alloc(engine, &starts, last - first + 2, sizeof *starts, what, error));
    PGW_TRY(pgw_copy_array(engine, &copy, self->list, self->count, sizeof *copy, what, error));
    for (uint64_t i = 0; i < self->count; i++)
        starts[copy[i].row - first + 1]++;
    for (uint64_t i = 1; i <= last - first; i++)
        starts[i] += starts[i - 1];
    for (uint64_t i = 0; i < self->count; i++)
        self->list[starts[copy[i].row - first]++] = copy[i];
    return PGW_OK;
}

void pgw_remainders_clear(pgw_remainders *self)
{
    pgw_free(self->list);
    pgw_roundings_clear(&self->labels);
    *self = (pgw_remainders){0};
}

static pgw_path directory_of(const pgw_engine *engine, const pgw_remainder_log *self)
{
    return pgw_scratch_directory(engine, self->cache);
}

/* Seeded, so that a block in another's place fails too. */
static uint64_t checksum_of(const pgw_remainder *block, uint64_t number)
{
    return pgw_hash(block, BLOCK_ENTRIES * sizeof *block, number);
}

pgw_status pgw_log_remainder(pgw_engine *engine, pgw_remainder_log *self,
                             const pgw_remainder *entry, pgw_error *error)
{
    PGW_TRY(pgw_remainders_add(engine, &self->tail, entry, error));
    if (!self->cache || self->tail.count < BLOCK_ENTRIES)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &self->tail.list, BLOCK_BYTES, 1, what, error));
    if (self->blocks == 0)
        PGW_TRY(pgw_open_nameless(directory_of(engine, self).text, &self->fd, error));

    uint64_t checksum = checksum_of(self->tail.list, self->blocks);

    memcpy(self->tail.list + BLOCK_ENTRIES, &checksum, sizeof checksum);
    self->tail.count = 0;

    int code = pgw_write_at(self->fd, self->tail.list, BLOCK_BYTES, self->blocks++ * BLOCK_BYTES);

    return code ? PGW_FAIL_ERRNO(error, code, "cannot write a scratch file in %s",
                                 directory_of(engine, self).text)
                : PGW_OK;
}

static pgw_status read_block(pgw_engine *engine, pgw_remainder_log *self, uint64_t number,
                             pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &self->block, BLOCK_BYTES, 1, what, error));

    int code = pgw_read_at(self->fd, self->block, BLOCK_BYTES, number * BLOCK_BYTES);

    if (code)
        return PGW_FAIL_ERRNO(error, code, "cannot read a scratch file in %s",
                              directory_of(engine, self).text);

    uint64_t checksum = checksum_of(self->block, number);

    if (memcmp(self->block + BLOCK_ENTRIES, &checksum, sizeof checksum) != 0)
        return PGW_FAIL(error, PGW_ERR_DAMAGED, "a scratch file in %s is damaged",
                        directory_of(engine, self).text);
    return PGW_OK;
}

pgw_status pgw_next_remainder(pgw_engine *engine, pgw_remainder_log *self, uint64_t end_row,
                              const pgw_remainder **entry, pgw_error *error)
{
    uint64_t in_blocks = self->blocks * BLOCK_ENTRIES;
    uint64_t at = self->read_count;

    *entry = NULL;
    if (at == in_blocks + self->tail.count)
        return PGW_OK;
    if (at < in_blocks && at % BLOCK_ENTRIES == 0)
        PGW_TRY(read_block(engine, self, at / BLOCK_ENTRIES, error));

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
