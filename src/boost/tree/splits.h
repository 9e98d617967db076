/* What splits are worth, by XGBoost's formulas and its order among equal gains. */
#ifndef PGW_BOOST_TREE_SPLITS_H
#define PGW_BOOST_TREE_SPLITS_H

#include <math.h>
#include <pagewood/boost.h>
#include <pagewood/kernels.h>
#include <string.h>

/* Interaction constraints' lists, a bit for each. */
#define PGW_LISTS_MAX 256
typedef struct pgw_list_set {
    uint64_t words[PGW_LISTS_MAX / 64];
} pgw_list_set;

typedef struct pgw_split_rules {
    const pgw_train_options *options;
    const pgw_cuts *cuts;
    const bool *categorical; /* for each feature */
    uint32_t categories_max; /* that one split sends right */
    double grad_unit;        /* what 1 in fixed point stands for */
    double hess_unit;
    double rows;        /* of some weight that a tree sees, on average */
    int64_t count_mask; /* these two are pgw_loss's */
    double row_hess_max;
    const int8_t *directions;  /* for each feature: -1, 0 or 1. NULL: none is monotone */
    const pgw_list_set *lists; /* that hold each feature. NULL: all may interact */
} pgw_split_rules;

typedef struct pgw_weight_range {
    double lower;
    double upper;
} pgw_weight_range;

/* What a node's search inherits from the splits above it. */
typedef struct pgw_node_limits {
    pgw_weight_range weights;
    double row_hess;    /* see pgw_mean_hess */
    uint32_t feature;   /* of its parent's split; PGW_NONE at a root */
    pgw_list_set lists; /* that hold the features of all those splits */
} pgw_node_limits;

/* The best split of a node so far. */
typedef struct pgw_candidate {
    double gain; /* 0 for none; see to_float_digits */
    uint32_t feature;
    uint32_t bin; /* numeric: bins below it go left; 0 sends only missing values left */
    bool missing_left;
    uint32_t category_count;
    uint32_t *categories; /* that go right, in no order; has room for categories_max */
    pgw_pair left;
} pgw_candidate;

PGW_ANYWHERE pgw_pair pgw_pair_add(pgw_pair a, pgw_pair b)
{
    return (pgw_pair){a.grad + b.grad, a.hess + b.hess};
}

PGW_ANYWHERE pgw_pair pgw_pair_subtract(pgw_pair a, pgw_pair b)
{
    return (pgw_pair){a.grad - b.grad, a.hess - b.hess};
}

/*
 * Scores and gains have a float32's digits, as XGBoost's do, so that the same splits tie. They keep
 * a double's range, since they go with the square of the labels' unit.
 */
PGW_ANYWHERE double to_float_digits(double value)
{
    const uint64_t last_place = UINT64_C(1) << 29;
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    bits = (bits + last_place / 2 - 1 + (bits / last_place & 1)) & ~(last_place - 1);
    memcpy(&value, &bits, sizeof value);
    return value;
}

PGW_ANYWHERE double shrink(double grad, double alpha)
{
    /* A branch on the sign would be anyone's guess. */
    return fabs(grad) > alpha ? grad - copysign(alpha, grad) : 0;
}

/* Of the tree's rows, in fixed point. A root's is only known with its total. */
PGW_ANYWHERE double pgw_mean_hess(const pgw_split_rules *rules, const pgw_node_limits *limits,
                                  pgw_pair total)
{
    return limits->feature == PGW_NONE ? (double)total.hess / rules->rows : limits->row_hess;
}

PGW_ANYWHERE bool pgw_may_interact(const pgw_split_rules *rules, const pgw_node_limits *limits,
                                   uint32_t feature)
{
    uint64_t shared = 0;

    if (!rules->lists || limits->feature == PGW_NONE || limits->feature == feature)
        return true;
    for (uint32_t i = 0; i < PGW_LISTS_MAX / 64; i++)
        shared |= limits->lists.words[i] & rules->lists[feature].words[i];
    return shared != 0;
}

/* Before eta, and before any monotone constraint. */
PGW_ANYWHERE double free_weight(const pgw_split_rules *rules, double grad, int64_t hess,
                                double lambda)
{
    double limit = rules->options->max_delta_step;

    grad = shrink(grad * rules->grad_unit, rules->options->reg_alpha);
    if (hess <= 0 || grad == 0)
        return 0;

    double weight = -grad / ((double)hess * rules->hess_unit + lambda);

    return limit > 0 && fabs(weight) > limit ? copysign(limit, weight) : weight;
}

PGW_ANYWHERE double clamp_weight(double weight, pgw_weight_range range)
{
    return weight < range.lower ? range.lower : weight > range.upper ? range.upper : weight;
}

/* A node's weight, before eta. */
PGW_ANYWHERE double pgw_node_weight(const pgw_split_rules *rules, pgw_weight_range range,
                                    pgw_pair total)
{
    return clamp_weight(
        free_weight(rules, (double)total.grad, total.hess, rules->options->reg_lambda), range);
}

PGW_ANYWHERE double score_of(const pgw_split_rules *rules, pgw_weight_range range, pgw_pair total,
                             double lambda)
{
    const pgw_train_options *options = rules->options;
    double grad = (double)total.grad * rules->grad_unit;
    double hess = (double)total.hess * rules->hess_unit + lambda;

    if (total.hess <= 0)
        return 0;
    if (options->max_delta_step == 0 && !rules->directions) {
        grad = shrink(grad, options->reg_alpha);
        return to_float_digits(grad * grad / hess);
    }

    double weight = clamp_weight(free_weight(rules, (double)total.grad, total.hess, lambda), range);

    return to_float_digits(
        -(2 * grad * weight + hess * weight * weight + 2 * options->reg_alpha * fabs(weight)));
}

/* Whether at least so many rows make up a sum. It may say no in error, but never yes. */
PGW_ANYWHERE bool has_rows(const pgw_split_rules *rules, pgw_pair sum, double rows)
{
    return (double)(sum.hess & rules->count_mask) >= rows ||
           (double)sum.hess >= rows * rules->row_hess_max;
}

PGW_ANYWHERE bool is_heavy_enough(const pgw_split_rules *rules, int64_t hess)
{
    return hess > 0 && (double)hess * rules->hess_unit >= rules->options->min_child_weight;
}

PGW_ANYWHERE bool may_be_child(const pgw_split_rules *rules, pgw_pair child)
{
    return is_heavy_enough(rules, child.hess) &&
           has_rows(rules, child, rules->options->min_data_in_leaf);
}

/* Whether a node is heavy enough for two children. */
PGW_ANYWHERE bool pgw_can_split(const pgw_split_rules *rules, pgw_pair total)
{
    return is_heavy_enough(rules, total.hess / 2);
}

/* A gain must be more than the rounding of its three scores could make of none. */
PGW_ANYWHERE bool pgw_candidate_is_worthwhile(const pgw_split_rules *rules, pgw_weight_range range,
                                              pgw_pair total, const pgw_candidate *candidate)
{
    double score = score_of(rules, range, total, rules->options->reg_lambda);

    return candidate->gain > fabs(score) * 0x1p-22 &&
           candidate->gain >= to_float_digits(rules->options->gamma);
}

/* Lowered by more than float32's rounding can add to a gain. */
PGW_ANYWHERE double bar_for(double parent_score, double gain)
{
    return parent_score + gain - 1e-6 * (fabs(parent_score) + gain);
}

/* A split whose children's scores add up to no more than this is not made in place of `best`. */
PGW_ANYWHERE double pgw_score_to_beat(const pgw_split_rules *rules, pgw_weight_range range,
                                      pgw_pair total, const pgw_candidate *best)
{
    return bar_for(score_of(rules, range, total, rules->options->reg_lambda),
                   fmax(best->gain, rules->options->gamma));
}

PGW_ANYWHERE bool pgw_candidate_beats(const pgw_candidate *one, const pgw_candidate *other)
{
    return one->gain > other->gain || (one->gain == other->gain && one->feature < other->feature);
}

/* Replaces `best` if `other` is better. Any order of merging gives the same result. */
PGW_ANYWHERE void pgw_candidate_merge(pgw_candidate *best, const pgw_candidate *other)
{
    uint32_t *categories = best->categories;

    if (!pgw_candidate_beats(other, best))
        return;
    *best = *other;
    best->categories = categories;
    for (uint32_t i = 0; i < other->category_count; i++)
        categories[i] = other->categories[i];
}

#endif
