/* Choosing splits from sums, by XGBoost's formulas and its order among equal gains. */
#ifndef PGW_BOOST_SPLITS_H
#define PGW_BOOST_SPLITS_H

#include <pagewood/boost.h>
#include <pagewood/kernels.h>

typedef struct pgw_split_rules {
    const pgw_train_options *options;
    const pgw_cuts *cuts;
    const bool *categorical; /* for each feature */
    uint32_t categories_max; /* that one split sends right */
    double grad_unit;        /* what 1 in fixed point stands for */
    double hess_unit;
} pgw_split_rules;

/* The best split of a node so far. */
typedef struct pgw_candidate {
    float gain; /* 0 for none */
    uint32_t feature;
    uint32_t bin; /* numeric: bins below it go left; 0 sends only missing values left */
    bool missing_left;
    uint32_t category_count;
    uint32_t *categories; /* that go right, in no order; has room for categories_max */
    pgw_pair left;
} pgw_candidate;

typedef struct pgw_ranked {
    double weight;
    uint32_t at;
} pgw_ranked;

/* A search for one node's best split, feature by feature in rising order. */
typedef struct pgw_search {
    const pgw_split_rules *rules;
    pgw_pair total;
    float parent_score;
    double bar; /* what the two children's plain scores must come to, to have a chance */
    pgw_candidate best;
    pgw_ranked *ranked; /* scratch for categories_max + 1 */
} pgw_search;

/* `search` keeps its rules and its two arrays. */
void pgw_search_begin(pgw_search *search, pgw_pair total);

/*
 * Tries a feature. sums[i] belongs to bin bins[i], in rising order, or to bin i if `bins` is NULL.
 * Empty bins may be left out; the result is the same.
 */
void pgw_search_feature(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                        const uint32_t *bins, uint32_t count);

/* Replaces `best` if `other` is better. Any order of merging gives the same result. */
void pgw_candidate_merge(pgw_candidate *best, const pgw_candidate *other);

bool pgw_candidate_is_worthwhile(const pgw_split_rules *rules, const pgw_candidate *candidate);

/* A split whose children's scores add up to no more than this will not replace `best` and be made.
 */
double pgw_score_to_beat(const pgw_split_rules *rules, pgw_pair total, const pgw_candidate *best);

/* Whether a node is heavy enough for two children. */
bool pgw_can_split(const pgw_split_rules *rules, pgw_pair total);

/* A node's weight, before eta. */
double pgw_node_weight(const pgw_split_rules *rules, pgw_pair total);

static inline pgw_pair pgw_pair_add(pgw_pair a, pgw_pair b)
{
    return (pgw_pair){a.grad + b.grad, a.hess + b.hess};
}

static inline pgw_pair pgw_pair_subtract(pgw_pair a, pgw_pair b)
{
    return (pgw_pair){a.grad - b.grad, a.hess - b.hess};
}

#endif
