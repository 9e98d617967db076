/* The search for a node's best split among its sums, which the CPU and the device both run. */
#ifndef PGW_BOOST_TREE_SEARCH_H
#define PGW_BOOST_TREE_SEARCH_H

#include "tree/splits.h"

#include <sys/param.h>

typedef struct pgw_ranked {
    double weight;
    uint32_t at;
} pgw_ranked;

/* A search for one node's best split, feature by feature in rising order. */
typedef struct pgw_search {
    const pgw_split_rules *rules;
    pgw_pair total;
    double parent_score;
    double bar; /* what the two children's plain scores must come to, to have a chance */
    pgw_candidate best;
    pgw_ranked *ranked; /* scratch for categories_max + 1 */
} pgw_search;

PGW_ANYWHERE void set_bar(pgw_search *search)
{
    search->bar = bar_for(search->parent_score, search->best.gain);
}

/* `search` keeps its rules and its two arrays. */
PGW_ANYWHERE void pgw_search_begin(pgw_search *search, pgw_pair total)
{
    search->total = total;
    search->parent_score = score_of(search->rules, total);
    search->best = (pgw_candidate){.categories = search->best.categories};
    set_bar(search);
}

/* Takes the split if it beats the best, and says so. The caller then describes it further. */
PGW_ANYWHERE bool try_split(pgw_search *search, uint32_t feature, pgw_pair left, bool missing_left)
{
    const pgw_split_rules *rules = search->rules;
    pgw_pair right = pgw_pair_subtract(search->total, left);

    if (!is_heavy_enough(rules, left) || !is_heavy_enough(rules, right))
        return false;

    double children = to_float_digits(score_of(rules, left) + score_of(rules, right));
    double gain = to_float_digits(children - search->parent_score);

    if (!(gain > search->best.gain))
        return false;
    search->best = (pgw_candidate){.gain = gain,
                                   .feature = feature,
                                   .missing_left = missing_left,
                                   .categories = search->best.categories,
                                   .left = left};
    set_bar(search);
    return true;
}

/*
 * Moves one bin after another to one side, upward to the left or downward to the right, with the
 * missing values on the other. Returns the sum of the bins.
 */
PGW_ANYWHERE pgw_pair scan_bins(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                const uint32_t *bins, uint32_t count, bool upward)
{
    const double grad_unit = search->rules->grad_unit;
    const double hess_unit = search->rules->hess_unit;
    const double lambda = search->rules->options->reg_lambda;
    const pgw_pair total = search->total;
    double bar = search->bar;
    pgw_pair moved = {0};

    for (uint32_t step = 0; step < count; step++) {
        uint32_t i = upward ? step : count - 1 - step;

        moved = pgw_pair_add(moved, sums[i]);

        /* Nearly all fail this test, with no division. Alpha and clipping only lower scores. */
        double grad = (double)moved.grad * grad_unit;
        double hess = (double)moved.hess * hess_unit + lambda;
        double other_grad = (double)(total.grad - moved.grad) * grad_unit;
        double other_hess = (double)(total.hess - moved.hess) * hess_unit + lambda;
        bool hopeless =
            grad * grad * other_hess + other_grad * other_grad * hess <= bar * hess * other_hess;

        if (__builtin_expect(hopeless || (sums[i].grad | sums[i].hess) == 0, 1))
            continue;
        if (try_split(search, feature, upward ? moved : pgw_pair_subtract(total, moved), !upward))
            search->best.bin = (bins ? bins[i] : i) + upward;
        bar = search->bar;
    }
    return moved;
}

PGW_ANYWHERE void search_numeric(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                 const uint32_t *bins, uint32_t count, uint32_t feature_bins)
{
    pgw_candidate *best = &search->best;
    pgw_pair present = scan_bins(search, feature, sums, bins, count, true);

    /* No threshold is above every value, so present against missing is turned around. */
    if (best->feature == feature && best->bin == feature_bins) {
        best->bin = 0;
        best->missing_left = true;
        best->left = pgw_pair_subtract(search->total, best->left);
    }
    if (present.grad != search->total.grad || present.hess != search->total.hess)
        scan_bins(search, feature, sums, bins, count, false);
}

PGW_ANYWHERE void search_one_hot(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                 const uint32_t *bins, uint32_t count)
{
    pgw_pair present = {0};

    for (uint32_t i = 0; i < count; i++)
        present = pgw_pair_add(present, sums[i]);
    for (uint32_t i = 0; i < count; i++) {
        if ((sums[i].grad | sums[i].hess) == 0)
            continue;

        bool taken = try_split(search, feature, pgw_pair_subtract(search->total, sums[i]), true);

        if (try_split(search, feature, pgw_pair_subtract(present, sums[i]), false) || taken) {
            search->best.category_count = 1;
            search->best.categories[0] = bins ? bins[i] : i;
        }
    }
}

/* Finds the first `most` of the categories in order of weight and code, or in the reverse. */
PGW_ANYWHERE uint32_t rank_categories(pgw_search *search, const pgw_pair *sums, uint32_t count,
                                      uint32_t most, bool reverse)
{
    pgw_ranked *ranked = search->ranked;
    uint32_t found = 0;

    for (uint32_t step = 0; step < count; step++) {
        uint32_t i = reverse ? count - 1 - step : step;

        if ((sums[i].grad | sums[i].hess) == 0)
            continue;

        double weight = pgw_node_weight(search->rules, sums[i]) * (reverse ? -1 : 1);
        uint32_t place = found;

        for (; place > 0 && ranked[place - 1].weight > weight; place--)
            ranked[place] = ranked[place - 1];
        ranked[place] = (pgw_ranked){weight, i};
        found += found < most;
    }
    return found;
}

/* The categories from one end go right. All others go left, with the missing and the unseen. */
PGW_ANYWHERE void search_partition(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                   const uint32_t *bins, uint32_t count, uint32_t most,
                                   bool reverse)
{
    uint32_t found = rank_categories(search, sums, count, most, reverse);
    uint32_t taken = 0;
    pgw_pair left = search->total;

    for (uint32_t i = 0; i < found; i++) {
        left = pgw_pair_subtract(left, sums[search->ranked[i].at]);
        if (try_split(search, feature, left, true))
            search->best.category_count = taken = i + 1;
    }
    for (uint32_t i = 0; i < taken; i++)
        search->best.categories[i] = bins ? bins[search->ranked[i].at] : search->ranked[i].at;
}

/*
 * Tries a feature. sums[i] belongs to bin bins[i], in rising order, or to bin i if `bins` is NULL.
 * Empty bins may be left out; the result is the same.
 */
PGW_ANYWHERE void pgw_search_feature(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                     const uint32_t *bins, uint32_t count)
{
    const pgw_split_rules *rules = search->rules;
    uint32_t feature_bins = rules->cuts->offsets[feature + 1] - rules->cuts->offsets[feature];
    uint32_t most = MIN(feature_bins, rules->options->max_cat_threshold) - 1;

    if (!rules->categorical[feature]) {
        search_numeric(search, feature, sums, bins, count, feature_bins);
    } else if (feature_bins < rules->options->max_cat_to_onehot) {
        search_one_hot(search, feature, sums, bins, count);
    } else {
        search_partition(search, feature, sums, bins, count, most, false);
        search_partition(search, feature, sums, bins, count, most, true);
    }
}

#endif
