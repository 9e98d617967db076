/* What splits are worth, by XGBoost's formulas and its order among equal gains. */
#ifndef PGW_BOOST_TREE_SPLITS_H
#define PGW_BOOST_TREE_SPLITS_H

#include <math.h>
#include <pagewood/boost.h>
#include <pagewood/kernels.h>
#include <string.h>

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

/* A node's weight, before eta. */
PGW_ANYWHERE double pgw_node_weight(const pgw_split_rules *rules, pgw_pair total)
{
    const pgw_train_options *options = rules->options;
    double grad = shrink((double)total.grad * rules->grad_unit, options->reg_alpha);
    double limit = options->max_delta_step;

    if (total.hess <= 0 || grad == 0)
        return 0;

    double weight = -grad / ((double)total.hess * rules->hess_unit + options->reg_lambda);

    return limit > 0 && fabs(weight) > limit ? copysign(limit, weight) : weight;
}

PGW_ANYWHERE double score_of(const pgw_split_rules *rules, pgw_pair total)
{
    const pgw_train_options *options = rules->options;
    double grad = (double)total.grad * rules->grad_unit;
    double hess = (double)total.hess * rules->hess_unit + options->reg_lambda;

    if (total.hess <= 0)
        return 0;
    if (options->max_delta_step == 0) {
        grad = shrink(grad, options->reg_alpha);
        return to_float_digits(grad * grad / hess);
    }

    double weight = pgw_node_weight(rules, total);

    return to_float_digits(
        -(2 * grad * weight + hess * weight * weight + 2 * options->reg_alpha * fabs(weight)));
}

PGW_ANYWHERE bool is_heavy_enough(const pgw_split_rules *rules, pgw_pair child)
{
    return child.hess > 0 &&
           (double)child.hess * rules->hess_unit >= rules->options->min_child_weight;
}

/* Whether a node is heavy enough for two children. */
PGW_ANYWHERE bool pgw_can_split(const pgw_split_rules *rules, pgw_pair total)
{
    return is_heavy_enough(rules, (pgw_pair){0, total.hess / 2});
}

/* A gain must be more than the rounding of its three scores could make of none. */
PGW_ANYWHERE bool pgw_candidate_is_worthwhile(const pgw_split_rules *rules, pgw_pair total,
                                              const pgw_candidate *candidate)
{
    return candidate->gain > fabs(score_of(rules, total)) * 0x1p-22 &&
           candidate->gain >= to_float_digits(rules->options->gamma);
}

/* Lowered by more than float32's rounding can add to a gain. */
PGW_ANYWHERE double bar_for(double parent_score, double gain)
{
    return (parent_score + gain) * (1 - 1e-6);
}

/* A split whose children's scores add up to no more than this is not made in place of `best`. */
PGW_ANYWHERE double pgw_score_to_beat(const pgw_split_rules *rules, pgw_pair total,
                                      const pgw_candidate *best)
{
    return bar_for(score_of(rules, total), fmax(best->gain, rules->options->gamma));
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
