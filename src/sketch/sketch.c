#include "sketch/sketch.h"

#include "sketch/merge.h"

#include <math.h>

#define COLLECTED_MAX 16384 /* values; more would take more memory than counting does */
#define GROUP_BYTES_MIN MIB
#define GROUP_BYTES_MAX (1024 * MIB)

static const char what[] = "the sketch";

typedef pgw_sketch_column column;

/* What one thread needs to settle a column. */
typedef struct workspace {
    pgw_bucket_run *runs;
    pgw_bucket *buckets;
    uint64_t *items; /* for sorting: twice the longest collected column */
} workspace;

struct pgw_sketch {
    pgw_engine *engine;
    pgw_sketch_input input;
    uint32_t *offsets; /* the cuts of the features before the group */
    float *values;

    uint32_t begin; /* the group's features */
    uint32_t end;
    column *columns;
    uint32_t *words;
    pgw_counter *counters;
    bool previewed;

    uint32_t threads;
    workspace *workspaces;
};

static uint64_t entries_of(const pgw_sketch_input *input, uint32_t feature)
{
    return pgw_schema_is_categorical(input->schema, feature) ? 0 : input->entries[feature];
}

static uint64_t words_for(const pgw_sketch *self, uint64_t entries)
{
    return entries > COLLECTED_MAX ? MIN(entries, self->input.max_bin)
                                   : entries * (self->input.weighted ? 2 : 1);
}

/* The longest columns, and what one thread takes to settle them. */
typedef struct extremes {
    uint64_t longest;
    uint64_t collected;
    uint64_t runs;
    uint64_t thread_bytes;
} extremes;

static extremes find_extremes(const pgw_sketch_input *input)
{
    extremes most = {0};

    for (uint32_t feature = 0; feature < input->schema->features; feature++) {
        uint64_t entries = entries_of(input, feature);

        most.longest = MAX(most.longest, entries);
        if (entries <= COLLECTED_MAX)
            most.collected = MAX(most.collected, entries);
    }
    most.runs = MIN(most.longest, input->max_bin);
    /* A counted column's buckets are made anew after each pass, so there are two lists at times. */
    most.thread_bytes = most.runs * sizeof(pgw_bucket_run) +
                        2 * MIN(most.longest, 64 * most.runs) * sizeof(pgw_bucket) +
                        most.collected * (sizeof(pgw_bucket) + 2 * sizeof(uint64_t)) + 64 * KIB;
    return most;
}

uint64_t pgw_sketch_least_bytes(const pgw_sketch_input *input)
{
    extremes most = find_extremes(input);

    return most.thread_bytes + input->schema->features * sizeof(uint32_t) + GROUP_BYTES_MIN +
           4 * pgw_counter_bytes(most.longest, input->max_bin, input->weighted);
}

uint64_t pgw_sketch_column_bytes(const pgw_sketch_input *input)
{
    uint64_t longest = find_extremes(input).longest;
    uint64_t bytes = 4 * pgw_counter_bytes(longest, input->max_bin, input->weighted);

    /* With uneven weights a later pass may want more leaves than the column has values. */
    if (input->weighted && longest > COLLECTED_MAX)
        return MAX(bytes, pgw_counter_bytes(UINT64_MAX, input->max_bin, true));
    return bytes;
}

uint64_t pgw_sketch_cuts_bytes(const pgw_sketch_input *input)
{
    uint64_t bins = 0;

    for (uint32_t feature = 0; feature < input->schema->features; feature++)
        bins += MAX(1, MIN(entries_of(input, feature), input->max_bin)) +
                pgw_schema_categories(input->schema, feature);
    return (bins + bins / 8) * sizeof(float);
}

PGW_DEFINE_AUTO(pgw_sketch_close)

pgw_status pgw_sketch_create(pgw_engine *engine, const pgw_sketch_input *input, pgw_sketch **sketch,
                             pgw_error *error)
{
    PGW_AUTO(pgw_sketch_close) pgw_sketch *self = NULL;
    extremes most = find_extremes(input);

    *sketch = NULL;
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, what, error));
    self->engine = engine;
    self->input = *input;
    self->threads = (uint32_t)MAX(
        1, MIN(engine->options.threads, pgw_available(engine) / 8 / most.thread_bytes));
    PGW_TRY(pgw_alloc(engine, &self->workspaces, self->threads, sizeof(workspace), what, error));
    for (workspace *w = self->workspaces; w < self->workspaces + self->threads; w++) {
        PGW_TRY(pgw_alloc(engine, &w->runs, most.runs, sizeof(pgw_bucket_run), what, error));
        PGW_TRY(pgw_alloc(engine, &w->buckets, most.collected, sizeof(pgw_bucket), what, error));
        PGW_TRY(pgw_alloc(engine, &w->items, 2 * most.collected, sizeof(uint64_t), what, error));
    }
    PGW_TRY(pgw_alloc(engine, &self->offsets, input->schema->features + 1, sizeof(uint32_t),
                      "the cuts", error));
    *sketch = pgw_steal(&self);
    return PGW_OK;
}

static pgw_status begin_group(pgw_sketch *self, pgw_error *error)
{
    uint64_t available = pgw_available(self->engine);
    uint64_t kept = self->input.reading_bytes + self->input.queue_bytes;
    uint64_t room = MIN(available - MIN(available, kept), GROUP_BYTES_MAX);
    uint64_t bytes = 0;
    uint64_t words = 0;
    uint32_t counters = 0;
    uint32_t end = self->begin;

    for (; end < self->input.schema->features; end++) {
        uint64_t entries = entries_of(&self->input, end);
        uint64_t cuts = MIN(entries, self->input.max_bin) + 1;

        bytes += sizeof(column) + (words_for(self, entries) + cuts) * sizeof(uint32_t);
        if (entries > COLLECTED_MAX)
            bytes += pgw_counter_bytes(entries, self->input.max_bin, self->input.weighted);
        if (bytes > MAX(room - room / 8, GROUP_BYTES_MIN) && end > self->begin)
            break;
        words += words_for(self, entries);
        counters += entries > COLLECTED_MAX;
    }
    PGW_TRY(
        pgw_alloc(self->engine, &self->columns, end - self->begin, sizeof(column), what, error));
    /* Ranks add them up in pairs. */
    PGW_TRY(
        pgw_alloc(self->engine, &self->words, round_up(words, 2), sizeof(uint32_t), what, error));
    PGW_TRY(pgw_alloc(self->engine, &self->counters, counters, sizeof(pgw_counter), what, error));

    words = counters = 0;
    for (self->end = self->begin; self->end < end; self->end++) {
        uint64_t entries = entries_of(&self->input, self->end);

        self->columns[self->end - self->begin] = (column){
            .counter = entries > COLLECTED_MAX ? &self->counters[counters++] : NULL,
            .words = self->words + words,
            .done = entries == 0,
        };
        words += words_for(self, entries);
    }
    return PGW_OK;
}

/* Forgets the columns from `end` on; a later group starts them afresh. */
static void shorten_group(pgw_sketch *self, uint32_t end)
{
    for (; self->end > end; self->end--)
        if (self->columns[self->end - 1 - self->begin].counter)
            pgw_counter_clear(self->columns[self->end - 1 - self->begin].counter);
}

static void drop_group(pgw_sketch *self)
{
    uint32_t end = self->end;

    shorten_group(self, self->begin);
    pgw_free(self->columns);
    pgw_free(self->words);
    pgw_free(self->counters);
    self->columns = NULL;
    self->words = NULL;
    self->counters = NULL;
    self->previewed = false;
    self->begin = self->end = end;
}

static pgw_status end_group(pgw_sketch *self, pgw_error *error)
{
    for (uint32_t feature = self->begin; feature < self->end; feature++) {
        const column *from = &self->columns[feature - self->begin];
        uint32_t categories = pgw_schema_categories(self->input.schema, feature);
        uint32_t bins = MAX(from->count + 1, categories);
        uint64_t end = (uint64_t)self->offsets[feature] + bins;

        if (end + PGW_FEATURES_MAX > UINT32_MAX)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the features have over 4 billion bins in all: lower max_bin");
        PGW_TRY(pgw_grow(self->engine, &self->values, end, sizeof(float), "the cuts", error));

        float *edges = self->values + self->offsets[feature];

        memcpy(edges, from->words, from->count * sizeof *edges);
        for (uint32_t code = 1; code < categories; code++)
            edges[code - 1] = (float)code;
        edges[bins - 1] = INFINITY;
        self->offsets[feature + 1] = (uint32_t)end;
    }
    drop_group(self);
    return PGW_OK;
}

/* Sorts by the upper 32 bits. Returns which half of `items` holds the result. */
static const uint64_t *sort_items(uint64_t *items, uint32_t count)
{
    uint64_t *other = items + count;

    if (count <= 48) {
        for (uint32_t i = 1; i < count; i++) {
            uint64_t item = items[i];
            uint32_t at = i;

            for (; at > 0 && items[at - 1] > item; at--)
                items[at] = items[at - 1];
            items[at] = item;
        }
        return items;
    }
    for (uint32_t shift = 32; shift < 64; shift += 8) {
        uint16_t places[256] = {0};
        uint64_t *sorted = other;

        for (uint32_t i = 0; i < count; i++)
            places[items[i] >> shift & 0xff]++;
        for (uint32_t digit = 0, place = 0; digit < 256; digit++) {
            place += places[digit];
            places[digit] = (uint16_t)(place - places[digit]);
        }
        for (uint32_t i = 0; i < count; i++)
            sorted[places[items[i] >> shift & 0xff]++] = items[i];
        other = items;
        items = sorted;
    }
    return items;
}

/* Makes a bucket of each distinct value, and returns how many there are. */
static uint32_t bucket_collected(const pgw_sketch *self, uint32_t feature, workspace *work)
{
    const column *from = &self->columns[feature - self->begin];
    const uint32_t *weights = from->words + self->input.entries[feature];
    int top_exponent = pgw_stored_exponent(self->input.weight_max);
    pgw_weight total = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < from->count; i++)
        work->items[i] = (uint64_t)from->words[i] << 32 | (self->input.weighted ? weights[i] : 0);

    const uint64_t *sorted = sort_items(work->items, from->count);

    for (uint32_t i = 0; i < from->count; i++) {
        uint32_t key = (uint32_t)(sorted[i] >> 32);
        float weight;

        memcpy(&weight, &sorted[i], sizeof weight);
        total += self->input.weighted ? pgw_integer_weight(weight, top_exponent)
                                      : (pgw_weight)1 << PGW_WEIGHT_TOP_BIT;
        count += i == 0 || key != sorted[i - 1] >> 32;
        work->buckets[count - 1] = (pgw_bucket){.end = total, key, key};
    }
    return count;
}

/* Makes the column's cuts if it can, and otherwise readies it for another pass. */
static pgw_status settle(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    pgw_sketch *self = context;
    workspace *work = &self->workspaces[thread];
    column *state = &self->columns[number];
    pgw_counter *counter = state->counter;
    uint32_t feature = self->begin + (uint32_t)number;

    if (state->done)
        return PGW_OK;
    if (counter)
        PGW_TRY(pgw_counter_end_pass(self->engine, counter, error));

    uint32_t buckets = counter ? counter->bucket_count : bucket_collected(self, feature, work);

    state->count = pgw_cut_buckets(counter ? counter->buckets : work->buckets, buckets,
                                   self->input.max_bin, work->runs, (float *)state->words);
    state->done = state->count != UINT32_MAX;
    if (state->done && counter)
        pgw_counter_clear(counter);
    return PGW_OK;
}

static pgw_status settle_group(pgw_sketch *self, pgw_error *error)
{
    return pgw_parallel(self->engine, self->threads, self->end - self->begin, settle, self, error);
}

pgw_sketch_group pgw_sketch_group_of(const pgw_sketch *self)
{
    return (pgw_sketch_group){self->begin, self->end, self->columns, self->words};
}

static pgw_status prepare_group(pgw_sketch *self, pgw_error *error)
{
    for (uint32_t i = 0; i < self->end - self->begin; i++)
        if (self->columns[i].counter && !self->columns[i].done)
            PGW_TRY(pgw_counter_begin_pass(self->engine, self->columns[i].counter,
                                           self->input.entries[self->begin + i],
                                           self->input.max_bin, self->input.weighted, error));
    if (self->input.approve)
        PGW_TRY(self->input.approve(self->input.context, pgw_sketch_group_of(self), error));
    return pgw_require(self->engine, self->input.reading_bytes, what, error);
}

/* Columns that need more than was expected make the group shorter, rather than the sketch fail. */
static pgw_status shortening(pgw_status (*step)(pgw_sketch *, pgw_error *), pgw_sketch *self,
                             pgw_error *error)
{
    for (;;) {
        pgw_status status = step(self, error);

        if (status != PGW_ERR_BUDGET || self->end - self->begin == 1)
            return status;
        shorten_group(self, self->begin + (self->end - self->begin) * 3 / 4);
    }
}

/* The rank with the least room decides for all. */
static pgw_status agree_on_group(pgw_sketch *self, pgw_error *error)
{
    int64_t end = self->end;

    PGW_TRY(pgw_allreduce(self->engine, &end, 1, PGW_REDUCE_MIN, what, error));
    shorten_group(self, (uint32_t)end);
    return PGW_OK;
}

pgw_status pgw_sketch_next_pass(pgw_sketch *self, uint32_t *feature_begin, uint32_t *feature_end,
                                pgw_error *error)
{
    if (self->columns) {
        PGW_TRY(pgw_merge_group(self->engine, &self->input, pgw_sketch_group_of(self), error));
        PGW_TRY(shortening(settle_group, self, error));
    }
    while (self->begin < self->input.schema->features) {
        if (!self->columns)
            PGW_TRY(begin_group(self, error));
        PGW_TRY(shortening(prepare_group, self, error));
        PGW_TRY(agree_on_group(self, error));

        *feature_begin = self->begin;
        *feature_end = self->end;
        while (*feature_begin < *feature_end && self->columns[*feature_begin - self->begin].done)
            ++*feature_begin;
        while (*feature_begin < *feature_end && self->columns[*feature_end - 1 - self->begin].done)
            --*feature_end;
        if (*feature_begin < *feature_end)
            return PGW_OK;
        PGW_TRY(end_group(self, error));
    }
    *feature_begin = *feature_end = 0;
    return PGW_OK;
}

static void collect(column *state, uint64_t capacity, pgw_values values, const float *weights)
{
    for (uint32_t i = 0; i < values.count && state->count < capacity; i++) {
        const float *weight = weights ? &weights[values.rows ? values.rows[i] : i] : NULL;

        if (isnan(values.values[i]) || (weight && *weight == 0))
            continue;
        if (weight)
            memcpy(&state->words[capacity + state->count], weight, sizeof *weight);
        state->words[state->count++] = pgw_key_of(values.values[i]);
    }
}

static pgw_status preview(pgw_sketch *self, const pgw_window *window, const pgw_transposed *columns,
                          pgw_error *error)
{
#pragma omp parallel for schedule(dynamic, 1 + (self->end - self->begin) / 1024)                   \
    num_threads(pgw_team(self->engine, self->engine->options.threads))
    for (uint32_t feature = self->begin; feature < self->end; feature++) {
        column *state = &self->columns[feature - self->begin];

        for (uint32_t i = 0; i < window->count && pgw_column_wants_preview(state); i++)
            pgw_counter_preview(state->counter, pgw_transposed_column(&columns[i], feature));
    }
    self->previewed = true;
    return pgw_shape_group(self->engine, pgw_sketch_group_of(self), error);
}

pgw_status pgw_sketch_add(pgw_sketch *self, const pgw_window *window, const pgw_transposed *columns,
                          pgw_error *error)
{
    int top_exponent = pgw_stored_exponent(self->input.weight_max);

    if (!self->previewed)
        PGW_TRY(preview(self, window, columns, error));

#pragma omp parallel for schedule(dynamic, 1 + (self->end - self->begin) / 1024)                   \
    num_threads(pgw_team(self->engine, self->engine->options.threads))
    for (uint32_t feature = self->begin; feature < self->end; feature++) {
        column *state = &self->columns[feature - self->begin];

        if (state->done)
            continue;
        for (uint32_t i = 0; i < window->count; i++) {
            pgw_values values = pgw_transposed_column(&columns[i], feature);
            const float *weights = window->pages[i]->weights;

            if (state->counter)
                pgw_counter_add(state->counter, self->engine->options.isa, values,
                                (pgw_row_weights){weights, top_exponent});
            else
                collect(state, self->input.entries[feature], values, weights);
        }
    }
    return PGW_OK;
}

pgw_cuts pgw_sketch_take_cuts(pgw_sketch *self)
{
    pgw_cuts cuts = {self->input.schema->features, self->input.max_bin, self->offsets, self->values,
                     0};

    self->offsets = NULL;
    self->values = NULL;
    return cuts;
}

void pgw_sketch_close(pgw_sketch *self)
{
    if (!self)
        return;
    drop_group(self);
    for (uint32_t i = 0; self->workspaces && i < self->threads; i++) {
        pgw_free(self->workspaces[i].runs);
        pgw_free(self->workspaces[i].buckets);
        pgw_free(self->workspaces[i].items);
    }
    pgw_free(self->workspaces);
    pgw_free(self->offsets);
    pgw_free(self->values);
    pgw_free(self);
}
