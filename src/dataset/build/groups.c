#include "dataset/build/groups.h"

#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"

#include <inttypes.h>

#define SHOWN_KEYS 4096

static const char what[] = "checking query groups";

typedef struct search {
    uint64_t *slots; /* mixed ids; 0 is empty */
    uint64_t slot_count;
    uint64_t used;
    bool has_zero;
    bool overflowed;
    uint64_t share;
    uint64_t shares;
    uint64_t row; /* the first found so far that returns to a group; UINT64_MAX for none */
    uint64_t id;
} search;

/* One to one, so that equal results mean equal ids. */
static uint64_t mix(uint64_t id)
{
    id = (id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    id = (id ^ id >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return id ^ id >> 32;
}

/* Where a key other than 0 is, or would go. */
static uint64_t *slot_of(const search *self, uint64_t key)
{
    uint64_t at = key / self->shares % self->slot_count;

    while (self->slots[at] && self->slots[at] != key)
        at = at + 1 < self->slot_count ? at + 1 : 0;
    return &self->slots[at];
}

/* Returns whether it was there already. */
static bool insert(search *self, uint64_t key)
{
    bool had_zero = self->has_zero;

    if (key == 0) {
        self->has_zero = true;
        return had_zero;
    }

    uint64_t *slot = slot_of(self, key);

    if (*slot)
        return true;
    *slot = key;
    self->overflowed = ++self->used > self->slot_count / 8 * 7;
    return false;
}

static pgw_status search_window(void *context, const pgw_window *window, pgw_error *error)
{
    search *self = context;

    (void)error;
    for (uint32_t i = 0; i < window->count; i++) {
        const pgw_page *page = window->pages[i];

        for (uint32_t group = 0; group < page->groups.count && !self->overflowed; group++) {
            uint64_t row = page->base_row + page->groups.offsets[group];
            uint64_t key = mix(page->groups.ids[group]);

            if (row < self->row && key % self->shares == self->share && insert(self, key)) {
                self->row = row;
                self->id = page->groups.ids[group];
            }
        }
    }
    return PGW_OK;
}

/* Searches the share at hand, in a set that starts with the key `*known` unless that is NULL. */
static pgw_status search_share(pgw_dataset *dataset, search *self, const uint64_t *known,
                               pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .groups = true};

    memset(self->slots, 0, self->slot_count * sizeof *self->slots);
    self->used = 0;
    self->has_zero = false;
    if (known)
        insert(self, *known);
    return pgw_walk(dataset, options, 1, "checking groups", search_window, self, error);
}

/* Rank `from` shows its set. If this rank is later and has a key of it, `*common` becomes one. */
static pgw_status look_at_set(pgw_engine *engine, const search *self, uint32_t from, bool *found,
                              uint64_t *common, pgw_error *error)
{
    uint64_t head[] = {self->slot_count, self->has_zero};
    bool looks = pgw_rank(engine) > from;
    uint64_t keys[SHOWN_KEYS];

    PGW_TRY(pgw_broadcast(engine, from, head, sizeof head, what, error));
    if (looks && head[1] && self->has_zero) {
        *found = true;
        *common = 0;
    }
    for (uint64_t done = 0, count; done < head[0]; done += count) {
        count = MIN(head[0] - done, SHOWN_KEYS);
        if (pgw_rank(engine) == from)
            memcpy(keys, self->slots + done, count * sizeof *keys);
        PGW_TRY(pgw_broadcast(engine, from, keys, count * sizeof *keys, what, error));
        for (uint64_t i = 0; looks && i < count; i++) {
            if (keys[i] && *slot_of(self, keys[i])) {
                *found = true;
                *common = keys[i];
            }
        }
    }
    return PGW_OK;
}

static pgw_status search_ranks(pgw_dataset *dataset, search *self, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    uint32_t overflowed;
    uint64_t common;
    bool found = false;

    PGW_TRY(pgw_ranks_first(engine, self->overflowed, &overflowed, what, error));
    self->overflowed = overflowed < pgw_rank_count(engine);
    for (uint32_t from = 0; from + 1 < pgw_rank_count(engine) && !self->overflowed; from++)
        PGW_TRY(look_at_set(engine, self, from, &found, &common, error));
    /* That finds the row which has it. */
    return found ? search_share(dataset, self, &common, error) : PGW_OK;
}

static pgw_status search_shares(pgw_dataset *dataset, search *self, pgw_error *error)
{
    PGW_TRY(pgw_allreduce(pgw_dataset_engine(dataset), (int64_t *)&self->shares, 1, PGW_REDUCE_MAX,
                          what, error));
    for (self->share = 0; self->share < self->shares && !self->overflowed; self->share++) {
        PGW_TRY(search_share(dataset, self, NULL, error));
        PGW_TRY(search_ranks(dataset, self, error));
    }
    return PGW_OK;
}

static pgw_status refuse_returning(pgw_dataset *dataset, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    uint64_t wanted = pgw_dataset_info(dataset)->groups * 3 / 2;
    search self = {.row = UINT64_MAX};
    char place[PGW_PLACE_BYTES];
    pgw_status status;

    self.slot_count = MIN(wanted, pgw_available(engine) / 2 / sizeof *self.slots) + 1024;
    self.shares = divide_up(wanted, self.slot_count);
    PGW_TRY(pgw_alloc(engine, &self.slots, self.slot_count, sizeof *self.slots, what, error));
    do {
        self.overflowed = false;
        status = search_shares(dataset, &self, error);
        self.shares++;
    } while (status == PGW_OK && self.overflowed);
    pgw_free(self.slots);
    if (status != PGW_OK || self.row == UINT64_MAX)
        return status;
    if (pgw_dataset_locate(dataset, self.row, place, sizeof place))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s: the row returns to an earlier query, but the rows of a query must be "
                        "adjacent; sort them by qid",
                        place);
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "row %" PRIu64 " (counted from 0) has qid %" PRId64
                    ", which earlier rows had: the rows of a query group must be adjacent",
                    pgw_dataset_info(dataset)->rank_base_row + self.row, (int64_t)self.id);
}

/* A rank's qids, as the others see them. */
typedef struct shown_run {
    uint64_t groups;
    uint64_t first;
    uint64_t last;
    uint64_t fall;
} shown_run;

static pgw_status refuse_crossing(const pgw_dataset *dataset, uint64_t id, uint32_t earlier_rank,
                                  pgw_error *error)
{
    char place[PGW_PLACE_BYTES];

    if (pgw_dataset_locate(dataset, 0, place, sizeof place))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s: the query group began on rank %u, and a group cannot cross ranks; cut "
                        "the files where the qid changes, not by a count of rows: move this "
                        "group's rows from the top of this file to the end of the one before",
                        place, earlier_rank);
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "its first row, of qid %" PRId64 ": the query group began on rank %u, and a "
                    "group cannot cross ranks; give all the rows of a group to one rank",
                    (int64_t)id, earlier_rank);
}

static pgw_status compare_runs(const pgw_dataset *dataset, const shown_run *runs, bool *fall,
                               pgw_error *error)
{
    const pgw_engine *engine = pgw_dataset_engine(dataset);
    const shown_run *previous = NULL;

    for (const shown_run *run = runs; run < runs + pgw_rank_count(engine); run++) {
        if (run->groups == 0)
            continue;
        if (previous && previous->last == run->first && run == &runs[pgw_rank(engine)])
            return refuse_crossing(dataset, run->first, (uint32_t)(previous - runs), error);
        *fall |= run->fall || (previous && run->first < previous->last);
        previous = run;
    }
    return PGW_OK;
}

pgw_status pgw_check_groups(pgw_dataset *dataset, pgw_qid_run qids, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    uint64_t offset = pgw_dataset_table(dataset)->share.first_group;
    shown_run own = {pgw_dataset_info(dataset)->groups, qids.first + offset, qids.last + offset,
                     qids.fall};

    if (pgw_rank_count(engine) > 1 && pgw_dataset_info(dataset)->all_groups > 0) {
        PGW_AUTO(pgw_free) shown_run *runs = NULL;

        PGW_TRY(pgw_alloc(engine, &runs, pgw_rank_count(engine), sizeof *runs, what, error));
        PGW_TRY(pgw_allgather(engine, &own, sizeof own, runs, what, error));
        PGW_TRY(compare_runs(dataset, runs, &qids.fall, error));
    }
    return qids.fall ? refuse_returning(dataset, error) : PGW_OK;
}
