#include "splits.h"

#include <math.h>
#include <sys/param.h>

#define GAIN_MIN 1e-6F

static double shrink(double grad, double alpha)
{
    return grad > alpha ? grad - alpha : grad < -alpha ? grad + alpha : 0;
}

double pgw_node_weight(const pgw_split_rules *rules, pgw_pair total)
{
    const pgw_train_options *options = rules->options;
    double grad = shrink((double)total.grad * rules->grad_unit, options->reg_alpha);
    double limit = options->max_delta_step;

    if (total.hess <= 0 || grad == 0)
        return 0;

    double weight = -grad / ((double)total.hess * rules->hess_unit + options->reg_lambda);

    return limit > 0 && fabs(weight) > limit ? copysign(limit, weight) : weight;
}

static float score_of(const pgw_split_rules *rules, pgw_pair total)
{
    const pgw_train_options *options = rules->options;
    double grad = (double)total.grad * rules->grad_unit;
    double hess = (double)total.hess * rules->hess_unit + options->reg_lambda;

    if (total.hess <= 0)
        return 0;
    if (options->max_delta_step == 0) {
        grad = shrink(grad, options->reg_alpha);
        return (float)(grad * grad / hess);
    }

    double weight = pgw_node_weight(rules, total);

    return (float)-(2 * grad * weight + hess * weight * weight +
                    2 * options->reg_alpha * fabs(weight));
}

static bool is_heavy_enough(const pgw_split_rules *rules, pgw_pair child)
{
    return child.hess > 0 &&
           (double)child.hess * rules->hess_unit >= rules->options->min_child_weight;
}

bool pgw_can_split(const pgw_split_rules *rules, pgw_pair total)
{
    return is_heavy_enough(rules, (pgw_pair){0, total.hess / 2});
}

bool pgw_candidate_is_worthwhile(const pgw_split_rules *rules, const pgw_candidate *candidate)
{
    return candidate->gain > GAIN_MIN && candidate->gain >= (float)rules->options->gamma;
}

/* Lowered by more than float32's rounding can add to a gain. */
static double bar_for(float parent_score, float gain)
{
    return ((double)parent_score + gain) * (1 - 1e-6);
}

static void set_bar(pgw_search *search)
{
    search->bar = bar_for(search->parent_score, search->best.gain);
}

double pgw_score_to_beat(const pgw_split_rules *rules, pgw_pair total, const pgw_candidate *best)
{
    return bar_for(score_of(rules, total), fmaxf(best->gain, (float)rules->options->gamma));
}

void pgw_search_begin(pgw_search *search, pgw_pair total)
{
    search->total = total;
    search->parent_score = score_of(search->rules, total);
    search->best = (pgw_candidate){.categories = search->best.categories};
    set_bar(search);
}

/* Takes the split if it beats the best, and says so. The caller then describes it further. */
static bool try_split(pgw_search *search, uint32_t feature, pgw_pair left, bool missing_left)
{
    const pgw_split_rules *rules = search->rules;
    pgw_pair right = pgw_pair_subtract(search->total, left);

    if (!is_heavy_enough(rules, left) || !is_heavy_enough(rules, right))
        return false;

    float gain = score_of(rules, left) + score_of(rules, right) - search->parent_score;

    if (!(gain > search->best.gain) || isinf(gain))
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
static inline pgw_pair scan_bins(pgw_search *search, uint32_t feature, const pgw_pair *sums,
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

        /* Nearly all fail this test, which has no division. Alpha and clipping only lower a score.
         */
        double grad = (double)moved.grad * grad_unit;
        double hess = (double)moved.hess * hess_unit + lambda;
        double other_grad = (double)(total.grad - moved.grad) * grad_unit;
        double other_hess = (double)(total.hess - moved.hess) * hess_unit + lambda;

        if (grad * grad * other_hess + other_grad * other_grad * hess <= bar * hess * other_hess ||
            (sums[i].grad | sums[i].hess) == 0)
            continue;
        if (try_split(search, feature, upward ? moved : pgw_pair_subtract(total, moved), !upward))
            search->best.bin = (bins ? bins[i] : i) + upward;
        bar = search->bar;
    }
    return moved;
}

static void search_numeric(pgw_search *search, uint32_t feature, const pgw_pair *sums,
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

static void search_one_hot(pgw_search *search, uint32_t feature, const pgw_pair *sums,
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
static uint32_t rank_categories(pgw_search *search, const pgw_pair *sums, uint32_t count,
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
static void search_partition(pgw_search *search, uint32_t feature, const pgw_pair *sums,
                             const uint32_t *bins, uint32_t count, uint32_t most, bool reverse)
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

void pgw_search_feature(pgw_search *search, uint32_t feature, const pgw_pair *sums,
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

void pgw_candidate_merge(pgw_candidate *best, const pgw_candidate *other)
{
    uint32_t *categories = best->categories;

    if (other->gain < best->gain || (other->gain == best->gain && other->feature >= best->feature))
        return;
    *best = *other;
    best->categories =
        memcpy(categories, other->categories, other->category_count * sizeof(uint32_t));
}
