#include "tree/column_sampling.h"

#define KEYS_MAX 4096

enum {
    SEED_TREE,
    SEED_LEVELS,
    SEED_NODES
};

static const pgw_choice everything = {0, UINT64_MAX};

static bool is_chosen(const pgw_config *config, pgw_choice choice, uint32_t feature)
{
    return pgw_is_chosen(config->options.feature_weights, choice, feature);
}

/* The key that sorting would put at `rank`. Keys are random, so any pivot will do. */
static uint64_t key_at_rank(uint64_t *keys, uint32_t count, uint32_t rank)
{
    for (;;) {
        uint64_t pivot = keys[0];
        uint32_t below = 0;

        for (uint32_t i = 0; i < count; i++)
            below += keys[i] < pivot;
        if (below == rank)
            return pivot;

        uint32_t kept = 0;

        for (uint32_t i = 0; i < count; i++) {
            keys[kept] = keys[i];
            kept += rank < below ? keys[i] < pivot : keys[i] > pivot;
        }
        count = kept;
        rank -= rank < below ? 0 : below + 1;
    }
}

/* The keys from `low` to `high` of the features that a choice is made among. */
typedef struct key_range {
    uint64_t low;
    uint64_t high;
    uint32_t candidates; /* whatever their keys */
    uint32_t count;
    uint64_t keys[KEYS_MAX]; /* the first of them */
} key_range;

static void collect_keys(const pgw_config *config, uint64_t seed, const bool *flags,
                         pgw_choice within, key_range *range)
{
    range->candidates = range->count = 0;
    range->keys[0] = UINT64_MAX;
    for (uint32_t feature = 0; feature < config->info->features; feature++) {
        if ((flags && !flags[feature]) || !is_chosen(config, within, feature))
            continue;

        uint64_t key = pgw_feature_key(config->options.feature_weights, seed, feature);

        range->candidates++;
        if (key >= range->low && key <= range->high && range->count++ < KEYS_MAX)
            range->keys[range->count - 1] = key;
    }
}

/*
 * Chooses a share, and at least one, of the features that are flagged and in `within`. Where they
 * are too many to hold, it closes in on the last key as a selection would, making the keys afresh.
 */
static pgw_choice choose(const pgw_config *config, uint64_t seed, double share, const bool *flags,
                         pgw_choice within)
{
    key_range range;

    if (share >= 1)
        return everything;
    range.low = 0;
    range.high = UINT64_MAX - 1;
    collect_keys(config, seed, flags, within, &range);

    /* 0.29 of 100 is 29, though their product in binary is just under it. */
    uint32_t wanted = MAX(1, (uint32_t)(share * range.candidates + 1e-9));
    uint32_t rank = MIN(wanted, range.count) - 1;

    while (range.count > KEYS_MAX) {
        /* The keys held are a sample of all, so this pivot falls just beyond the wanted one. */
        uint32_t at = (uint32_t)((uint64_t)rank * KEYS_MAX / range.count);
        uint64_t pivot = key_at_rank(range.keys, KEYS_MAX, at < KEYS_MAX / 2 ? at + 64 : at - 64);
        uint64_t high = range.high;

        range.high = pivot;
        collect_keys(config, seed, flags, within, &range);
        if (rank < range.count)
            continue;
        rank -= range.count;
        range.low = pivot + 1;
        range.high = high;
        collect_keys(config, seed, flags, within, &range);
    }
    return (pgw_choice){seed, key_at_rank(range.keys, range.count, rank)};
}

void pgw_sample_columns(pgw_column_sample *self, const pgw_config *config, uint64_t seed)
{
    const pgw_train_options *options = &config->options;

    self->seed = seed;
    self->tree = choose(config, pgw_derive(self->seed, SEED_TREE), options->colsample_bytree,
                        config->info->selected_features, everything);

    for (uint32_t feature = 0; self->features && feature < config->info->features; feature++)
        self->features[feature] =
            pgw_has_feature(config->info, feature) && is_chosen(config, self->tree, feature);
    for (uint32_t depth = 0; depth < MIN(config->depth_max, PGW_DEPTH_MAX); depth++)
        self->levels[depth] = choose(config, pgw_derive(pgw_derive(self->seed, SEED_LEVELS), depth),
                                     options->colsample_bylevel, self->features, everything);
}

pgw_choice pgw_sample_node_columns(const pgw_column_sample *self, const pgw_config *config,
                                   uint32_t depth, uint32_t path)
{
    return choose(config, pgw_derive(pgw_derive(self->seed, SEED_NODES), path),
                  config->options.colsample_bynode, self->features, pgw_level_choice(self, depth));
}
