/* Whether column sampling has chosen a feature; see column_sampling.h. `weights` may be NULL. */
#ifndef PGW_BOOST_TREE_CHOICE_H
#define PGW_BOOST_TREE_CHOICE_H

#include "math/arithmetic.h"
#include "math/hash.h"

/* A random choice of features: those whose key under `seed` is at most `last_key`. */
typedef struct pgw_choice {
    uint64_t seed;
    uint64_t last_key; /* UINT64_MAX for all */
} pgw_choice;

/* The low bits are the feature, so no two keys are equal. A weight of 0 gives UINT64_MAX. */
PGW_ANYWHERE uint64_t pgw_feature_key(const float *weights, uint64_t seed, uint32_t feature)
{
    uint64_t key = pgw_derive(seed, feature) >> 1;

    if (weights && weights[feature] == 0)
        return UINT64_MAX;
    if (weights) {
        double wait = -pgw_log(((double)(key >> 11) + 0.5) * 0x1p-52) / weights[feature];

        memcpy(&key, &wait, sizeof key);
    }
    return (key & ~(uint64_t)(PGW_FEATURES_MAX - 1)) | feature;
}

PGW_ANYWHERE bool pgw_is_chosen(const float *weights, pgw_choice choice, uint32_t feature)
{
    return choice.last_key == UINT64_MAX ||
           pgw_feature_key(weights, choice.seed, feature) <= choice.last_key;
}

#endif
