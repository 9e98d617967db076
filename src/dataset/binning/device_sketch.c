/* A pass's memory on the device is one arena: tallies | collected words | each counter's tables. */
#include "dataset/binning/device_sketch.h"

#include "device/tally.h"
#include "pager/tier.h"
#include "sketch/merge.h"

#define PREVIEW_ROWS (1U << 18)
#define STAGED_TALLIES 2048
#define STAGED_LEAVES 24576

static const char what[] = "the sketch";

struct pgw_device_sketch {
    pgw_engine *engine;
    const uint64_t *entries;
    uint64_t reading_bytes;
    pgw_sketch_group group;
    pgw_tally_pass pass;
    pgw_tally tallies[STAGED_TALLIES];
    uint64_t leaves[STAGED_LEAVES];
};

static_assert(sizeof(pgw_device_sketch) <= PGW_DEVICE_SKETCH_HOST_BYTES, "as its users expect");

static uint32_t columns_of(const pgw_device_sketch *self)
{
    return self->group.end - self->group.begin;
}

static uint64_t words_offset(const pgw_device_sketch *self)
{
    return columns_of(self) * sizeof(pgw_tally);
}

/* The bytes of the group's words, up to the end of the last column that is being collected. */
static uint64_t words_bytes(const pgw_device_sketch *self)
{
    for (uint32_t i = columns_of(self); i-- > 0;) {
        const pgw_sketch_column *column = &self->group.columns[i];
        uint64_t words = self->entries[self->group.begin + i] * (self->pass.weighted ? 2 : 1);

        if (!column->done && !column->counter)
            return ((uint64_t)(column->words - self->group.words) + words) * sizeof(uint32_t);
    }
    return 0;
}

static uint64_t tables_offset(const pgw_device_sketch *self)
{
    return round_up(words_offset(self) + words_bytes(self), sizeof(uint64_t));
}

/* Columns must be taken in order. `*offset` starts at tables_offset, and passes their tables. */
static pgw_tally next_tally(const pgw_device_sketch *self, uint32_t i, uint64_t *offset)
{
    const pgw_sketch_column *column = &self->group.columns[i];
    const pgw_counter *counter = column->counter;

    if (column->done)
        return (pgw_tally){0};
    if (!counter)
        return (pgw_tally){.offset =
                               words_offset(self) +
                               (uint64_t)(column->words - self->group.words) * sizeof(uint32_t),
                           .size = (uint32_t)self->entries[self->group.begin + i]};

    pgw_tally tally = {.offset = *offset,
                       .size = counter->leaf_count,
                       .range_count = counter->range_count,
                       .route_shift = (uint16_t)counter->route_shift,
                       .counted = true};

    *offset = pgw_tally_extents_of(&tally, self->pass.weighted).end;
    return tally;
}

static uint64_t arena_bytes(const pgw_device_sketch *self)
{
    uint64_t offset = tables_offset(self);

    for (uint32_t i = 0; i < columns_of(self); i++)
        next_tally(self, i, &offset);
    return offset;
}

static pgw_status approve(void *sketch, pgw_sketch_group group, pgw_error *error)
{
    pgw_device_sketch *self = sketch;

    self->group = group;
    return pgw_device_require(self->engine, round_up(arena_bytes(self), KIB) + self->reading_bytes,
                              what, error);
}

pgw_status pgw_device_sketch_open(pgw_engine *engine, pgw_sketch_input *input,
                                  uint64_t reading_bytes, pgw_device_sketch **sketch,
                                  pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, sketch, 1, sizeof **sketch, what, error));
    (*sketch)->engine = engine;
    (*sketch)->entries = input->entries;
    (*sketch)->reading_bytes = reading_bytes;
    (*sketch)->pass = (pgw_tally_pass){.top_exponent = pgw_stored_exponent(input->weight_max),
                                       .weighted = input->weighted,
                                       .processors = pgw_engine_device(engine)->processors,
                                       .stream = pgw_tier_stream(engine->tier)};
    input->approve = approve;
    input->context = *sketch;
    return PGW_OK;
}

static pgw_status put(const pgw_device_sketch *self, uint64_t offset, const void *from,
                      uint64_t bytes, pgw_error *error)
{
    return pgw_device_write(self->engine, self->pass.stream, self->pass.arena + offset, from, bytes,
                            error);
}

static pgw_status get(const pgw_device_sketch *self, uint64_t offset, void *to, uint64_t bytes,
                      pgw_error *error)
{
    return pgw_device_read(self->engine, self->pass.stream, to, self->pass.arena + offset, bytes,
                           error);
}

typedef pgw_status counter_step(pgw_device_sketch *self, pgw_counter *counter, pgw_tally_extents at,
                                pgw_error *error);

static pgw_status for_each_counter(pgw_device_sketch *self, counter_step *step, pgw_error *error)
{
    uint64_t offset = tables_offset(self);

    for (uint32_t i = 0; i < columns_of(self); i++) {
        pgw_tally tally = next_tally(self, i, &offset);

        if (tally.counted)
            PGW_TRY(step(self, self->group.columns[i].counter,
                         pgw_tally_extents_of(&tally, self->pass.weighted), error));
    }
    return PGW_OK;
}

static pgw_status put_route(pgw_device_sketch *self, pgw_counter *counter, pgw_tally_extents at,
                            pgw_error *error)
{
    /* A group's counters have their first pass together. */
    self->pass.previewing = pgw_counter_wants_preview(counter);
    if (self->pass.previewing)
        return PGW_OK;
    PGW_TRY(put(self, at.route, counter->route, (PGW_PREFIXES + 1) * sizeof(uint32_t), error));
    return put(self, at.ranges, counter->ranges, counter->range_count * sizeof(pgw_key_range),
               error);
}

pgw_status pgw_device_sketch_begin_pass(pgw_device_sketch *self, pgw_sketch_group group,
                                        pgw_error *error)
{
    self->group = group;
    self->pass.feature_begin = group.begin;
    self->pass.feature_end = group.end;
    self->pass.previewing = false;
    PGW_TRY(pgw_device_reserve(self->engine, &self->pass.arena, arena_bytes(self), 1, what, error));

    uint64_t offset = tables_offset(self);

    for (uint32_t first = 0; first < columns_of(self); first += STAGED_TALLIES) {
        uint32_t count = MIN(columns_of(self) - first, STAGED_TALLIES);

        for (uint32_t i = 0; i < count; i++)
            self->tallies[i] = next_tally(self, first + i, &offset);
        PGW_TRY(
            put(self, first * sizeof(pgw_tally), self->tallies, count * sizeof(pgw_tally), error));
    }
    return for_each_counter(self, put_route, error);
}

static pgw_status get_preview(pgw_device_sketch *self, pgw_counter *counter, pgw_tally_extents at,
                              pgw_error *error)
{
    return get(self, at.route, counter->route, PGW_PREFIXES * sizeof(uint32_t), error);
}

static pgw_status preview(pgw_device_sketch *self, const pgw_window *window, pgw_error *error)
{
    for (uint32_t i = 0, rows = 0; i < window->count && rows < PREVIEW_ROWS; i++) {
        PGW_TRY(pgw_cuda_tally.add(&self->pass, window->pages[i], error));
        rows += window->pages[i]->rows;
    }
    PGW_TRY(for_each_counter(self, get_preview, error));
    PGW_TRY(pgw_shape_group(self->engine, self->group, error));
    return for_each_counter(self, put_route, error);
}

pgw_status pgw_device_sketch_add(void *sketch, const pgw_window *window, pgw_error *error)
{
    pgw_device_sketch *self = sketch;

    if (self->pass.previewing)
        PGW_TRY(preview(self, window, error));
    for (uint32_t i = 0; i < window->count; i++)
        PGW_TRY(pgw_cuda_tally.add(&self->pass, window->pages[i], error));
    return PGW_OK;
}

static pgw_status get_leaves(pgw_device_sketch *self, pgw_counter *counter, pgw_tally_extents at,
                             pgw_error *error)
{
    const uint64_t *staged = self->leaves;

    for (uint64_t first = 0; first < counter->leaf_count; first += STAGED_LEAVES) {
        uint64_t count = MIN(counter->leaf_count - first, STAGED_LEAVES);
        pgw_leaf *leaves = counter->leaves + first;

        PGW_TRY(get(self, at.extremes + first * sizeof *staged, self->leaves,
                    count * sizeof *staged, error));
        for (uint64_t i = 0; i < count; i++)
            leaves[i] = (pgw_leaf){0, (uint32_t)staged[i], (uint32_t)(staged[i] >> 32)};
        PGW_TRY(get(self, at.sums + first * sizeof *staged, self->leaves, count * sizeof *staged,
                    error));
        for (uint64_t i = 0; i < count; i++)
            leaves[i].weight = staged[i];
    }
    return counter->carries ? get(self, at.carries, counter->carries, at.end - at.carries, error)
                            : PGW_OK;
}

static pgw_status get_collected(pgw_device_sketch *self, pgw_error *error)
{
    uint64_t bytes = words_bytes(self);

    if (bytes == 0)
        return PGW_OK;
    for (uint32_t first = 0; first < columns_of(self); first += STAGED_TALLIES) {
        uint32_t count = MIN(columns_of(self) - first, STAGED_TALLIES);

        PGW_TRY(
            get(self, first * sizeof(pgw_tally), self->tallies, count * sizeof(pgw_tally), error));
        for (uint32_t i = 0; i < count; i++)
            self->group.columns[first + i].count =
                MIN(self->tallies[i].collected, self->tallies[i].size);
    }
    return get(self, words_offset(self), self->group.words, bytes, error);
}

pgw_status pgw_device_sketch_end_pass(pgw_device_sketch *self, pgw_error *error)
{
    PGW_TRY(for_each_counter(self, get_leaves, error));
    PGW_TRY(get_collected(self, error));

    /* The next pass needs zeros, and its group is chosen by the memory that is free. */
    pgw_device_free(self->engine, self->pass.arena);
    self->pass.arena = NULL;
    return PGW_OK;
}

void pgw_device_sketch_close(pgw_device_sketch *self)
{
    if (!self)
        return;
    pgw_device_free(self->engine, self->pass.arena);
    pgw_free(self);
}
