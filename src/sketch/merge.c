#include "sketch/merge.h"

#define STAGED_WORDS (UINT32_C(1) << 15) /* of 64 bits */
#define RUN_COLUMNS 1024

static_assert(2 * STAGED_WORDS >= PGW_RANKS_MAX, "room for a 32-bit count from each rank");

static const char what[] = "the sketch";

/* Pairs go as one word. A carry between them could only make a preview less apt. */
static pgw_status add_pairs(pgw_engine *engine, uint32_t *numbers, uint64_t count, pgw_error *error)
{
    return pgw_allreduce(engine, (int64_t *)numbers, divide_up(count, 2), PGW_REDUCE_SUM, what,
                         error);
}

pgw_status pgw_shape_group(pgw_engine *engine, pgw_sketch_group group, pgw_error *error)
{
    for (uint32_t i = 0; i < group.end - group.begin; i++) {
        if (!pgw_column_wants_preview(&group.columns[i]))
            continue;
        PGW_TRY(add_pairs(engine, group.columns[i].counter->route, PGW_PREFIXES, error));
        pgw_counter_shape(group.columns[i].counter);
    }
    return PGW_OK;
}

static pgw_status merge_extremes(pgw_engine *engine, pgw_leaf *leaves, size_t count,
                                 int64_t *staged, pgw_error *error)
{
    for (size_t i = 0; i < count; i++) {
        staged[2 * i] = leaves[i].inverse_min_key;
        staged[2 * i + 1] = leaves[i].max_key;
    }
    PGW_TRY(pgw_allreduce(engine, staged, 2 * count, PGW_REDUCE_MAX, what, error));
    for (size_t i = 0; i < count; i++) {
        leaves[i].inverse_min_key = (uint32_t)staged[2 * i];
        leaves[i].max_key = (uint32_t)staged[2 * i + 1];
    }
    return PGW_OK;
}

static pgw_status merge_counts(pgw_engine *engine, pgw_leaf *leaves, size_t count, int64_t *staged,
                               pgw_error *error)
{
    for (size_t i = 0; i < count; i++)
        staged[i] = (int64_t)leaves[i].weight;
    PGW_TRY(pgw_allreduce(engine, staged, count, PGW_REDUCE_SUM, what, error));
    for (size_t i = 0; i < count; i++)
        leaves[i].weight = (uint64_t)staged[i];
    return PGW_OK;
}

/* The lower word of a weight goes in halves, so that its carries are not lost. */
static pgw_status merge_weights(pgw_engine *engine, pgw_leaf *leaves, uint64_t *carries,
                                size_t count, int64_t *staged, pgw_error *error)
{
    for (size_t i = 0; i < count; i++) {
        staged[3 * i] = (uint32_t)leaves[i].weight;
        staged[3 * i + 1] = (int64_t)(leaves[i].weight >> 32);
        staged[3 * i + 2] = (int64_t)carries[i];
    }
    PGW_TRY(pgw_allreduce(engine, staged, 3 * count, PGW_REDUCE_SUM, what, error));
    for (size_t i = 0; i < count; i++) {
        pgw_weight lower = (pgw_weight)staged[3 * i] + ((pgw_weight)staged[3 * i + 1] << 32);

        leaves[i].weight = (uint64_t)lower;
        carries[i] = (uint64_t)staged[3 * i + 2] + (uint64_t)(lower >> 64);
    }
    return PGW_OK;
}

static pgw_status merge_counter(pgw_engine *engine, pgw_counter *counter, int64_t *staged,
                                pgw_error *error)
{
    for (uint32_t first = 0, count; first < counter->leaf_count; first += count) {
        pgw_leaf *leaves = counter->leaves + first;

        count = MIN(counter->leaf_count - first, STAGED_WORDS / 3);
        PGW_TRY(merge_extremes(engine, leaves, count, staged, error));
        PGW_TRY(counter->carries
                    ? merge_weights(engine, leaves, counter->carries + first, count, staged, error)
                    : merge_counts(engine, leaves, count, staged, error));
    }
    return PGW_OK;
}

static bool is_collecting(const pgw_sketch_column *column)
{
    return !column->done && !column->counter;
}

/* Moves `count` words from the front of `capacity` to `place`, with zeros around them. */
static void move_words(uint32_t *words, uint64_t capacity, uint32_t count, uint32_t place)
{
    memmove(words + place, words, count * sizeof *words);
    memset(words, 0, place * sizeof *words);
    memset(words + place + count, 0, (capacity - place - count) * sizeof *words);
}

/* Gives this rank's keys their places after those of the lower ranks, in a run of columns. */
static pgw_status place_keys(pgw_engine *engine, const pgw_sketch_input *input,
                             pgw_sketch_group run, uint32_t *counts, pgw_error *error)
{
    size_t columns = run.end - run.begin;
    uint32_t own[RUN_COLUMNS] = {0};

    for (size_t i = 0; i < columns; i++)
        own[i] = run.columns[i].count;
    PGW_TRY(pgw_allgather(engine, own, columns * sizeof *own, counts, what, error));
    for (size_t i = 0; i < columns; i++) {
        pgw_sketch_column *column = &run.columns[i];
        uint64_t capacity = input->entries[run.begin + i];
        uint64_t all = 0;
        uint32_t before = 0;

        if (!is_collecting(column))
            continue;
        for (uint32_t rank = 0; rank < pgw_rank_count(engine); rank++) {
            before += rank < pgw_rank(engine) ? counts[rank * columns + i] : 0;
            all += counts[rank * columns + i];
        }
        if (all > capacity)
            return PGW_FAIL(error, PGW_ERR_DAMAGED, "feature %zu has more values than were counted",
                            run.begin + i);
        move_words(column->words, capacity, column->count, before);
        if (input->weighted)
            move_words(column->words + capacity, capacity, column->count, before);
        column->count = (uint32_t)all;
    }
    return PGW_OK;
}

/* No word is then in use on two ranks, so their sum is their union. */
static pgw_status join_collected(pgw_engine *engine, const pgw_sketch_input *input,
                                 pgw_sketch_group group, uint32_t *counts, pgw_error *error)
{
    uint32_t step = MIN(RUN_COLUMNS, 2 * STAGED_WORDS / pgw_rank_count(engine));

    while (group.end > group.begin && !is_collecting(&group.columns[group.end - 1 - group.begin]))
        group.end--;
    if (group.end == group.begin)
        return PGW_OK;
    for (uint32_t begin = group.begin; begin < group.end; begin += step) {
        pgw_sketch_group run = {begin, MIN(begin + step, group.end),
                                group.columns + (begin - group.begin), NULL};

        PGW_TRY(place_keys(engine, input, run, counts, error));
    }

    const uint32_t *end = group.columns[group.end - 1 - group.begin].words +
                          input->entries[group.end - 1] * (input->weighted ? 2 : 1);

    return add_pairs(engine, group.words, (uint64_t)(end - group.words), error);
}

pgw_status pgw_merge_group(pgw_engine *engine, const pgw_sketch_input *input,
                           pgw_sketch_group group, pgw_error *error)
{
    PGW_AUTO(pgw_free) void *staged = NULL;

    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    /* A rank without rows has had no window in which to do this. */
    PGW_TRY(pgw_shape_group(engine, group, error));
    PGW_TRY(pgw_alloc(engine, &staged, STAGED_WORDS, sizeof(int64_t), what, error));
    PGW_TRY(join_collected(engine, input, group, staged, error));
    for (uint32_t i = 0; i < group.end - group.begin; i++)
        if (group.columns[i].counter && !group.columns[i].done)
            PGW_TRY(merge_counter(engine, group.columns[i].counter, staged, error));
    return PGW_OK;
}
