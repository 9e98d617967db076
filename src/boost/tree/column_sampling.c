/*
 * Column sampling. Every feature gets a random key, smaller on the whole for a larger weight, and
 * the smallest keys win: a weighted draw without replacement that one number describes.
 */
#include "train/trainer.h"

#define KEYS_MAX 4096

enum {
    SEED_TREE,
    SEED_LEVELS,
    SEED_NODES
};

static const pgw_choice everything = {0, UINT64_MAX};

static bool is_chosen(const pgw_trainer *trainer, pgw_choice choice, uint32_t feature)
{
    return pgw_is_chosen(trainer->options.feature_weights, choice, feature);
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
typedef struct key_census {
    uint64_t low;
    uint64_t high;
    uint32_t candidates; /* whatever their keys */
    uint32_t count;
    uint64_t keys[KEYS_MAX]; /* the first of them */
} key_census;

static void take_census(const pgw_trainer *trainer, uint64_t seed, const bool *flags,
                        pgw_choice within, key_census *census)
{
    census->candidates = census->count = 0;
    census->keys[0] = UINT64_MAX;
    for (uint32_t feature = 0; feature < trainer->info->features; feature++) {
        if ((flags && !flags[feature]) || !is_chosen(trainer, within, feature))
            continue;

        uint64_t key = pgw_feature_key(trainer->options.feature_weights, seed, feature);

        census->candidates++;
        if (key >= census->low && key <= census->high && census->count++ < KEYS_MAX)
            census->keys[census->count - 1] = key;
    }
}

/*
 * Chooses a share, and at least one, of the features that are flagged and in `within`. Where they
 * are too many to hold, it closes in on the last key as a selection would, making the keys afresh.
 */
static pgw_choice choose(const pgw_trainer *trainer, uint64_t seed, double share, const bool *flags,
                         pgw_choice within)
{
    key_census census;

    if (share >= 1)
        return everything;
    census.low = 0;
    census.high = UINT64_MAX - 1;
    take_census(trainer, seed, flags, within, &census);

    /* 0.29 of 100 is 29, though their product in binary is just under it. */
    uint32_t wanted = MAX(1, (uint32_t)(share * census.candidates + 1e-9));
    uint32_t rank = MIN(wanted, census.count) - 1;

    while (census.count > KEYS_MAX) {
        /* The keys held are a sample of all, so this pivot falls just beyond the wanted one. */
        uint32_t at = (uint32_t)((uint64_t)rank * KEYS_MAX / census.count);
        uint64_t pivot = key_at_rank(census.keys, KEYS_MAX, at < KEYS_MAX / 2 ? at + 64 : at - 64);
        uint64_t high = census.high;

        census.high = pivot;
        take_census(trainer, seed, flags, within, &census);
        if (rank < census.count)
            continue;
        rank -= census.count;
        census.low = pivot + 1;
        census.high = high;
        take_census(trainer, seed, flags, within, &census);
    }
    return (pgw_choice){seed, key_at_rank(census.keys, census.count, rank)};
}

void pgw_choose_tree_features(pgw_trainer *trainer, uint32_t output)
{
    const pgw_train_options *options = &trainer->options;
    pgw_grower *grower = &trainer->growers[output];

    grower->choice = choose(trainer, pgw_derive(grower->seed, SEED_TREE), options->colsample_bytree,
                            trainer->info->selected_features, everything);

    for (uint32_t feature = 0; grower->features && feature < trainer->info->features; feature++)
        grower->features[feature] =
            pgw_has_feature(trainer->info, feature) && is_chosen(trainer, grower->choice, feature);
    for (uint32_t depth = 0; depth < options->max_depth; depth++)
        grower->levels[depth] =
            choose(trainer, pgw_derive(pgw_derive(grower->seed, SEED_LEVELS), depth),
                   options->colsample_bylevel, grower->features, everything);
}

pgw_choice pgw_choose_node_features(const pgw_trainer *trainer, const pgw_bud *bud)
{
    const pgw_grower *grower = &trainer->growers[bud->output];

    return choose(trainer, pgw_derive(pgw_derive(grower->seed, SEED_NODES), bud->path),
                  trainer->options.colsample_bynode, grower->features, grower->levels[bud->depth]);
}

bool pgw_bud_may_use(const pgw_trainer *trainer, const pgw_bud *bud, uint32_t feature)
{
    const pgw_grower *grower = &trainer->growers[bud->output];

    return (!grower->features || grower->features[feature]) &&
           is_chosen(trainer, grower->levels[bud->depth], feature) &&
           is_chosen(trainer, bud->choice, feature);
}
