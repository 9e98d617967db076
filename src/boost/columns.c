/*
 * Column sampling. Every feature gets a random key, smaller on the whole for a larger weight, and
 * the smallest keys win: a weighted draw without replacement that one number describes.
 */
#include "trainer.h"

#include "arithmetic.h"

enum {
    SEED_TREE,
    SEED_LEVELS,
    SEED_NODES
};

static const pgw_choice everything = {0, UINT64_MAX};

/* The low bits are the feature, so no two keys are equal. A weight of 0 gives UINT64_MAX. */
static uint64_t key_of(const pgw_trainer *trainer, uint64_t seed, uint32_t feature)
{
    const float *weights = trainer->options.feature_weights;
    uint64_t key = pgw_derive(seed, feature) >> 1;

    if (weights && weights[feature] == 0)
        return UINT64_MAX;
    if (weights) {
        double wait = -pgw_log(((double)(key >> 11) + 0.5) * 0x1p-52) / weights[feature];

        memcpy(&key, &wait, sizeof key);
    }
    return (key & ~(uint64_t)(PGW_FEATURES_MAX - 1)) | feature;
}

static bool is_chosen(const pgw_trainer *trainer, pgw_choice choice, uint32_t feature)
{
    return choice.last_key == UINT64_MAX ||
           key_of(trainer, choice.seed, feature) <= choice.last_key;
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

/* Chooses a share, and at least one, of the features that are flagged and in `within`. */
static pgw_choice choose(const pgw_trainer *trainer, uint64_t seed, double share, const bool *flags,
                         pgw_choice within, uint64_t *keys)
{
    uint32_t candidates = 0;
    uint32_t count = 0;

    if (share >= 1)
        return everything;
    for (uint32_t feature = 0; feature < trainer->info->features; feature++) {
        if ((!flags || flags[feature]) && is_chosen(trainer, within, feature)) {
            candidates++;
            keys[count] = key_of(trainer, seed, feature);
            count += keys[count] != UINT64_MAX;
        }
    }

    /* 0.29 of 100 is 29, though their product in binary is just under it. */
    uint32_t wanted = MAX(1, (uint32_t)(share * candidates + 1e-9));

    return (pgw_choice){seed, key_at_rank(keys, count, MIN(wanted, count) - 1)};
}

void pgw_choose_tree_features(pgw_trainer *trainer, uint32_t output)
{
    const pgw_train_options *options = &trainer->options;
    pgw_grower *grower = &trainer->growers[output];
    uint64_t *keys = trainer->workspaces[0].keys;
    pgw_choice tree = choose(trainer, pgw_derive(grower->seed, SEED_TREE),
                             options->colsample_bytree, NULL, everything, keys);

    for (uint32_t feature = 0; grower->features && feature < trainer->info->features; feature++)
        grower->features[feature] = is_chosen(trainer, tree, feature);
    for (uint32_t depth = 0; depth < options->max_depth; depth++)
        grower->levels[depth] =
            choose(trainer, pgw_derive(pgw_derive(grower->seed, SEED_LEVELS), depth),
                   options->colsample_bylevel, grower->features, everything, keys);
}

pgw_choice pgw_choose_node_features(const pgw_trainer *trainer, const pgw_bud *bud, uint64_t *keys)
{
    const pgw_grower *grower = &trainer->growers[bud->output];

    return choose(trainer, pgw_derive(pgw_derive(grower->seed, SEED_NODES), bud->path),
                  trainer->options.colsample_bynode, grower->features, grower->levels[bud->depth],
                  keys);
}

bool pgw_bud_may_use(const pgw_trainer *trainer, const pgw_bud *bud, uint32_t feature)
{
    const pgw_grower *grower = &trainer->growers[bud->output];

    return (!grower->features || grower->features[feature]) &&
           is_chosen(trainer, grower->levels[bud->depth], feature) &&
           is_chosen(trainer, bud->choice, feature);
}
