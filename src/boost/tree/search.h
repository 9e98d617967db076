/* The search for a node's best split among its sums, which the CPU and the device both run. */
#ifndef PGW_BOOST_TREE_SEARCH_H
#define PGW_BOOST_TREE_SEARCH_H

#include "tree/splits.h"

#include <sys/param.h>

typedef struct pgw_ranked {
    double weight;
    uint32_t at;
} pgw_ranked;

typedef struct pgw_search pgw_search;

/*
 * Among many categories, some of few rows are far from the node's mean by chance, and a split that
 * lists those gains nothing on other rows. So each is ranked and scored as if it also had some rows
 * at that mean. The more categories there are to choose from, the more such rows it takes.
 */
typedef struct pgw_category_prior {
    double mean; /* of gradient over hessian, in fixed point; 0 if there is no prior */
    double hess; /* the hessian of those rows, in fixed point */
} pgw_category_prior;

/* Quick tests of many sums at once, which vector_search.c has for each instruction set. */
typedef struct pgw_search_kernels {
    /* Whether any threshold among a feature's sums has a chance. */
    bool (*may_split)(const pgw_search *search, const pgw_pair *sums, uint32_t count);
    /* A bit for each of 64 categories that has rows, and whose weight times `sign` may be below
     * `limit`. That is below 0 or infinite. */
    uint64_t (*may_rank)(const pgw_search *search, const pgw_pair *sums, pgw_category_prior prior,
                         double sign, double limit);
    /* Whether any list of up to `most` categories has a chance, under a prior that is not 0. */
    bool (*may_list)(const pgw_search *search, const pgw_pair *sums, uint32_t count,
                     pgw_category_prior prior, uint32_t most);
} pgw_search_kernels;

extern const pgw_search_kernels pgw_search_plain, pgw_search_avx2, pgw_search_avx512;

/* A search for one node's best split, feature by feature in rising order. */
struct pgw_search {
    const pgw_split_rules *rules;
    pgw_weight_range weights;
    pgw_pair total;
    double row_hess;
    double parent_score;
    double bar; /* what the two children's plain scores must come to, to have a chance */
    pgw_candidate best;
    pgw_ranked *ranked;                /* scratch for categories_max + 1 */
    const pgw_search_kernels *kernels; /* only on the host */
};

/* Lets the search pass over splits that cannot equal this gain. */
PGW_ANYWHERE void pgw_raise_bar(pgw_search *search, double gain)
{
    search->bar = fmax(search->bar, bar_for(search->parent_score, gain));
}

/* What a loop over bins needs of a search, apart from anything that it writes. */
typedef struct pgw_score_bar {
    double grad_unit;
    double hess_unit;
    double lambda;
    double bar;
} pgw_score_bar;

PGW_ANYWHERE pgw_score_bar pgw_score_bar_of(const pgw_search *search)
{
    const pgw_split_rules *rules = search->rules;

    return (pgw_score_bar){rules->grad_unit, rules->hess_unit, rules->options->reg_lambda,
                           search->bar};
}

/* Of two sides' sums. Nearly all are, and it takes no division. Alpha and clipping only lower
 * scores. */
PGW_ANYWHERE bool pgw_is_hopeless(pgw_score_bar bar, double grad, double hess, double other_grad,
                                  double other_hess)
{
    grad *= bar.grad_unit;
    hess = hess * bar.hess_unit + bar.lambda;
    other_grad *= bar.grad_unit;
    other_hess = other_hess * bar.hess_unit + bar.lambda;
    return grad * grad * other_hess + other_grad * other_grad * hess <= bar.bar * hess * other_hess;
}

/* `search` keeps its rules, its two arrays and its kernels. */
PGW_ANYWHERE void pgw_search_begin(pgw_search *search, const pgw_node_limits *limits,
                                   pgw_pair total)
{
    search->weights = limits->weights;
    search->row_hess = pgw_mean_hess(search->rules, limits, total);
    search->total = total;
    search->parent_score =
        score_of(search->rules, limits->weights, total, search->rules->options->reg_lambda);
    search->best = (pgw_candidate){.categories = search->best.categories};
    search->bar = bar_for(search->parent_score, 0);
}

/* What a split gains if these are its left sums. */
PGW_ANYWHERE double gain_of_split(const pgw_search *search, pgw_pair left, double lambda)
{
    pgw_pair right = pgw_pair_subtract(search->total, left);
    double children = to_float_digits(score_of(search->rules, search->weights, left, lambda) +
                                      score_of(search->rules, search->weights, right, lambda));

    return to_float_digits(children - search->parent_score);
}

PGW_ANYWHERE bool is_allowed(const pgw_search *search, uint32_t feature, pgw_pair left)
{
    const pgw_split_rules *rules = search->rules;
    pgw_pair right = pgw_pair_subtract(search->total, left);

    return may_be_child(rules, left) && may_be_child(rules, right) &&
           (!rules->directions ||
            rules->directions[feature] * (pgw_node_weight(rules, search->weights, right) -
                                          pgw_node_weight(rules, search->weights, left)) >=
                0);
}

/* Takes the split if it beats the best, and says so. The caller then describes it further. */
PGW_ANYWHERE bool offer_split(pgw_search *search, uint32_t feature, pgw_pair left,
                              bool missing_left, double gain)
{
    if (!(gain > search->best.gain))
        return false;
    search->best = (pgw_candidate){.gain = gain,
                                   .feature = feature,
                                   .missing_left = missing_left,
                                   .categories = search->best.categories,
                                   .left = left};
    pgw_raise_bar(search, gain);
    return true;
}

PGW_ANYWHERE bool try_split(pgw_search *search, uint32_t feature, pgw_pair left, bool missing_left)
{
    return is_allowed(search, feature, left) &&
           offer_split(search, feature, left, missing_left,
                       gain_of_split(search, left, search->rules->options->reg_lambda));
}

/*
 * Moves one bin after another to one side, upward to the left or downward to the right, with the
 * missing values on the other. Returns the sum of the bins.
 */
PGW_ANYWHERE pgw_pair scan_bins(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                const uint32_t *bins, uint32_t count, bool upward)
{
    const pgw_pair total = search->total;
    pgw_score_bar bar = pgw_score_bar_of(search);
    pgw_pair moved = {0};

    for (uint32_t step = 0; step < count; step++) {
        uint32_t i = upward ? step : count - 1 - step;

        moved = pgw_pair_add(moved, sums[i]);

        bool hopeless =
            pgw_is_hopeless(bar, (double)moved.grad, (double)moved.hess,
                            (double)(total.grad - moved.grad), (double)(total.hess - moved.hess));

        if (__builtin_expect(hopeless || (sums[i].grad | sums[i].hess) == 0, 1))
            continue;
        if (try_split(search, feature, upward ? moved : pgw_pair_subtract(total, moved), !upward))
            search->best.bin = (bins ? bins[i] : i) + upward;
        bar.bar = search->bar;
    }
    return moved;
}

PGW_ANYWHERE void search_numeric(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                 const uint32_t *bins, uint32_t count, uint32_t feature_bins)
{
#ifndef __cplusplus
    if (count >= 16 && !search->kernels->may_split(search, sums, count))
        return;
#endif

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

PGW_ANYWHERE uint32_t highest_bit(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return 63 - __clzll((long long)bits);
#else
    return 63 - (uint32_t)__builtin_clzll(bits);
#endif
}

/*
 * Both terms were tuned on held-out loss. The second spares the signal of a small table: chance
 * does no more for a list of few categories than for a threshold.
 */
PGW_ANYWHERE pgw_category_prior prior_of(const pgw_search *search, uint32_t categories)
{
    const pgw_split_rules *rules = search->rules;
    double bits = highest_bit(categories | 1) + 1;
    double enough = rules->rows / 50 * fmax(1 - (double)PGW_FEW_CATEGORIES / categories, 0.0);
    double prior = rules->options->cat_smooth / 10 * fmin(bits * bits, enough) * search->row_hess;

    return (pgw_category_prior){
        prior > 0 ? (double)search->total.grad / (double)search->total.hess : 0, prior};
}

/* A category's gradient, beyond what its hessian would have at the mean. */
PGW_ANYWHERE double excess_of(pgw_category_prior prior, pgw_pair sum)
{
    return (double)sum.grad - prior.mean * (double)sum.hess;
}

/* Finds the first `most` of the categories in order of weight and code, or in the reverse. */
PGW_ANYWHERE uint32_t rank_categories(pgw_search *search, const pgw_pair *sums, uint32_t count,
                                      pgw_category_prior prior, uint32_t most, bool reverse)
{
    const pgw_split_rules *rules = search->rules;
    const double lambda = rules->options->reg_lambda + prior.hess * rules->hess_unit;
    const double sign = reverse ? -1 : 1;
    pgw_ranked *ranked = search->ranked;
    uint32_t found = 0;

    for (uint32_t done = 0; most > 0 && done < count; done += 64) {
        uint32_t size = MIN(64, count - done);
        uint32_t first = reverse ? count - done - size : done;
        uint64_t left = UINT64_MAX >> (64 - size);

#ifndef __cplusplus
        if (size == 64) {
            double last = found == most ? ranked[most - 1].weight : 0;

            left = search->kernels->may_rank(search, sums + first, prior, sign,
                                             last < 0 ? last : INFINITY);
        }
#endif
        while (left) {
            uint32_t bit = highest_bit(reverse ? left : left & -left);
            uint32_t i = first + bit;

            left ^= UINT64_C(1) << bit;
            if ((sums[i].grad | sums[i].hess) == 0)
                continue;

            double weight =
                free_weight(rules, excess_of(prior, sums[i]), sums[i].hess, lambda) * sign;
            uint32_t place = found;

            for (; place > 0 && ranked[place - 1].weight > weight; place--)
                ranked[place] = ranked[place - 1];
            ranked[place] = (pgw_ranked){weight, i};
            found += found < most;
        }
    }
    return found;
}

/* The categories from one end go right. All others go left, with the missing and the unseen. */
PGW_ANYWHERE void search_end(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                             const uint32_t *bins, uint32_t count, pgw_category_prior prior,
                             uint32_t most, bool reverse)
{
    const pgw_split_rules *rules = search->rules;
    const pgw_train_options *options = rules->options;
    uint32_t found = rank_categories(search, sums, count, prior, most, reverse);
    uint32_t taken = 0;
    pgw_pair left = search->total;
    pgw_pair smoothed = left;

    for (uint32_t i = 0; i < found; i++) {
        pgw_pair sum = sums[search->ranked[i].at];
        double share = prior.hess > 0 ? prior.hess / (prior.hess + (double)sum.hess) : 0;

        left = pgw_pair_subtract(left, sum);
        smoothed = pgw_pair_subtract(smoothed, sum);
        smoothed.grad += (int64_t)(share * excess_of(prior, sum));

        pgw_pair rest = pgw_pair_subtract(search->total, smoothed);

        if (!pgw_is_hopeless(pgw_score_bar_of(search), (double)smoothed.grad, (double)smoothed.hess,
                             (double)rest.grad, (double)rest.hess) &&
            is_allowed(search, feature, left) &&
            has_rows(rules, left, options->min_data_per_group) &&
            has_rows(rules, rest, options->min_data_per_group) &&
            offer_split(search, feature, left, true,
                        gain_of_split(search, smoothed, options->reg_lambda + options->cat_l2)))
            search->best.category_count = taken = i + 1;
    }
    for (uint32_t i = 0; i < taken; i++)
        search->best.categories[i] = bins ? bins[search->ranked[i].at] : search->ranked[i].at;
}

PGW_ANYWHERE void search_partition(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                                   const uint32_t *bins, uint32_t count, uint32_t feature_bins)
{
    const pgw_category_prior prior = prior_of(search, feature_bins);
    uint32_t most = MIN(feature_bins, search->rules->options->max_cat_threshold) - 1;

#ifndef __cplusplus
    if (prior.hess > 0 && !search->kernels->may_list(search, sums, count, prior, most))
        return;
#endif
    search_end(search, feature, sums, bins, count, prior, most, false);
    search_end(search, feature, sums, bins, count, prior, most, true);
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

    if (!rules->categorical[feature]) {
        search_numeric(search, feature, sums, bins, count, feature_bins);
    } else if (feature_bins < rules->options->max_cat_to_onehot) {
        search_one_hot(search, feature, sums, bins, count);
    } else {
        search_partition(search, feature, sums, bins, count, feature_bins);
    }
}

#endif
