#include "input/columns/roundings.h"

#include <pagewood/ranks.h>

/* A thinned list has one float in 128 and up to 256 of those, so it is dropped near 32,768. */
#define SAMPLE_RARITY 128
#define SAMPLE_MAX 256

static const char what[] = "keeping large values exact";

static uint32_t position_of(const pgw_roundings *self, float value)
{
    uint32_t low = 0;

    if (self->count == 0)
        return 0;
    /* Without a branch, as every label comes here and their order is anyone's guess. */
    for (uint32_t count = self->count; count > 1; count -= count / 2)
        low += count / 2 & -(uint32_t)(self->list[low + count / 2].value <= value);
    return low + (self->list[low].value < value);
}

pgw_rounding *pgw_roundings_find(const pgw_roundings *self, float value)
{
    uint32_t at = position_of(self, value);

    return at < self->count && self->list[at].value == value ? &self->list[at] : NULL;
}

static bool belongs(const pgw_roundings *self, float value)
{
    value += 0.0F; /* -0 becomes 0 */
    return self->state == PGW_LIST_WHOLE ||
           (self->state == PGW_LIST_THINNED &&
            pgw_hash(&value, sizeof value, 0) % SAMPLE_RARITY == 0);
}

/* Goes on to at least `state`, and further while the list is too long. */
static void thin(pgw_roundings *self, uint32_t capacity, pgw_list_state state)
{
    while (self->state < state ||
           self->count > (self->state == PGW_LIST_WHOLE ? capacity : SAMPLE_MAX)) {
        uint32_t kept = 0;

        self->state++;
        for (uint32_t i = 0; i < self->count; i++)
            if (belongs(self, self->list[i].value))
                self->list[kept++] = self->list[i];
        self->count = kept;
    }
    if (self->count == 0) {
        pgw_free(self->list);
        self->list = NULL;
    }
}

static pgw_status insert(pgw_engine *engine, pgw_roundings *self, uint32_t capacity,
                         const pgw_rounding *entry, pgw_error *error)
{
    if (!belongs(self, entry->value))
        return PGW_OK;

    pgw_rounding *found = pgw_roundings_find(self, entry->value);

    if (found) {
        found->rows += entry->rows;
        found->least = MIN(found->least, entry->least);
        found->most = MAX(found->most, entry->most);
        return PGW_OK;
    }

    uint32_t at = position_of(self, entry->value);

    PGW_TRY(pgw_grow(engine, &self->list, self->count + 1, sizeof *entry, what, error));
    memmove(&self->list[at + 1], &self->list[at], (self->count++ - at) * sizeof *entry);
    self->list[at] = *entry;
    thin(self, capacity, self->state);
    return PGW_OK;
}

static void widen(pgw_roundings *self, float least, float most)
{
    self->least = self->has_values ? MIN(self->least, least) : least;
    self->most = self->has_values ? MAX(self->most, most) : most;
    self->has_values = true;
}

pgw_status pgw_roundings_add(pgw_engine *engine, pgw_roundings *self, uint32_t capacity,
                             const pgw_rounding *entry, pgw_error *error)
{
    widen(self, entry->value, entry->value);
    if (entry->least < 0 || entry->most > 0) {
        self->has_remainders = true;
        self->has_fractions |=
            entry->least != trunc(entry->least) || entry->most != trunc(entry->most);
    }
    return insert(engine, self, capacity, entry, error);
}

pgw_status pgw_roundings_merge(pgw_engine *engine, pgw_roundings *self, uint32_t capacity,
                               const pgw_roundings *other, pgw_error *error)
{
    if (other->has_values)
        widen(self, other->least, other->most);
    self->has_remainders |= other->has_remainders;
    self->has_fractions |= other->has_fractions;
    thin(self, capacity, other->state);
    for (uint32_t i = 0; i < other->count; i++)
        PGW_TRY(insert(engine, self, capacity, &other->list[i], error));
    return PGW_OK;
}

/* Each rank adds what the one before it has to its own, and so the last has all. */
static pgw_status pass_on(pgw_engine *engine, pgw_roundings *self, uint32_t capacity, uint32_t from,
                          pgw_error *error)
{
    uint32_t rank = pgw_rank(engine);
    pgw_roundings sent = *self;
    PGW_AUTO(pgw_free) pgw_rounding *list = NULL;

    PGW_TRY(pgw_broadcast(engine, from, &sent, sizeof sent, what, error));
    if (sent.count) {
        PGW_TRY(pgw_alloc(engine, &list, sent.count, sizeof *list, what, error));
        if (rank == from && self->list)
            memcpy(list, self->list, sent.count * sizeof *list);
        PGW_TRY(pgw_broadcast(engine, from, list, sent.count * sizeof *list, what, error));
    }
    sent.list = list;
    if (rank > from + 1)
        return PGW_OK;
    if (rank <= from)
        pgw_roundings_clear(self);
    return pgw_roundings_merge(engine, self, capacity, &sent, error);
}

pgw_status pgw_roundings_pool(pgw_engine *engine, pgw_roundings *self, uint32_t capacity,
                              pgw_error *error)
{
    for (uint32_t from = 0; pgw_rank_count(engine) > 1 && from < pgw_rank_count(engine); from++)
        PGW_TRY(pass_on(engine, self, capacity, from, error));
    return PGW_OK;
}

void pgw_roundings_clear(pgw_roundings *self)
{
    pgw_free(self->list);
    *self = (pgw_roundings){0};
}
