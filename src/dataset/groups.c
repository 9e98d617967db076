/*
 * Finding a qid that comes back. The ids go into a hash set. If that would not fit the budget, each
 * of several passes takes only the ids of one share of the hash's range.
 */
#include "dataset/dataset.h"

#include <inttypes.h>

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

/* Returns whether it was there already. */
static bool insert(search *self, uint64_t key)
{
    uint64_t at = key / self->shares % self->slot_count;
    bool had_zero = self->has_zero;

    if (key == 0) {
        self->has_zero = true;
        return had_zero;
    }
    while (self->slots[at] && self->slots[at] != key)
        at = at + 1 < self->slot_count ? at + 1 : 0;
    if (self->slots[at])
        return true;
    self->slots[at] = key;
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

static pgw_status search_shares(pgw_dataset *dataset, search *self, pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .groups = true};

    for (self->share = 0; self->share < self->shares && !self->overflowed; self->share++) {
        memset(self->slots, 0, self->slot_count * sizeof *self->slots);
        self->used = 0;
        self->has_zero = false;
        PGW_TRY(pgw_walk(dataset, options, 1, "checking groups", search_window, self, error));
    }
    return PGW_OK;
}

pgw_status pgw_check_groups(pgw_dataset *dataset, pgw_error *error)
{
    pgw_engine *engine = dataset->info.engine;
    uint64_t wanted = dataset->info.groups * 3 / 2;
    search self = {.row = UINT64_MAX};
    char place[PGW_PLACE_BYTES];
    pgw_status status;

    self.slot_count = MIN(wanted, pgw_available(engine) / 2 / sizeof *self.slots) + 1024;
    self.shares = divide_up(wanted, self.slot_count);
    PGW_TRY(pgw_alloc(engine, &self.slots, self.slot_count, sizeof *self.slots,
                      "checking query groups", error));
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
                    self.row, (int64_t)self.id);
}
