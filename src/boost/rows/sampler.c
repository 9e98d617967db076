#include "rows/sampler.h"

#include "rows/row_math.h"

/*
 * A sample that is kept outlasts the gradients that it was drawn by, so this part of it is drawn
 * uniformly. That takes the place of the hessian's part in a row's importance, which would tie the
 * sample to the labels' unit.
 */
#define UNIFORM_PART 0.25

#define STEADY_RATIO 0.8   /* of one threshold to the last, within which the next is guessed */
#define GUESS_MARGIN 0.98F /* what it costs in surplus rows, it saves in second passes */

bool pgw_samples_by_gradient(const pgw_config *config)
{
    return config->options.subsample < 1 &&
           strcmp(config->options.sampling_method, "gradient_based") == 0;
}

float pgw_least_chance(const pgw_config *config)
{
    return pgw_keeps_sample(config)
               ? fmaxf((float)(config->options.subsample * UNIFORM_PART), 0x1p-24F)
               : 0;
}

bool pgw_trees_draw_rows(const pgw_config *config)
{
    return config->options.num_parallel_tree > 1 && config->options.subsample < 1 &&
           !pgw_samples_by_gradient(config) && !pgw_keeps_sample(config);
}

pgw_chances pgw_tree_chances(const pgw_config *config, uint32_t round, uint32_t tree)
{
    uint64_t seed = pgw_derive(pgw_round_seed(config, round), tree);

    return (pgw_chances){pgw_skip(seed, config->info->rank_base_row),
                         .share =
                             pgw_trees_draw_rows(config) ? (float)config->options.subsample : 1};
}

void pgw_sampler_reset(pgw_sampler *self, uint32_t round)
{
    const pgw_config *config = self->config;

    self->state = PGW_SAMPLE_ALL;
    self->chances.seed = pgw_skip(pgw_round_seed(config, round), config->info->rank_base_row);
    self->chances.share = pgw_samples_by_gradient(config) ? pgw_least_chance(config)
                                                          : (float)config->options.subsample;
}

/* Later rounds make their gradients from the sample alone, which takes whole queries. */
static bool draws_queries(const pgw_sampler *self, const pgw_page *page)
{
    return pgw_keeps_sample(self->config) && page->groups.count > 0;
}

static void fill(float *values, uint32_t begin, uint32_t end, float value)
{
    for (uint32_t row = begin; row < end; row++)
        values[row] = value;
}

static void count_importances(const pgw_page *page, const float *importances, uint64_t *counts)
{
    uint32_t own[PGW_IMPORTANCE_BUCKETS] = {0};

    for (uint32_t row = 0; row < page->rows; row++)
        own[size_bits(importances[row]) >> PGW_IMPORTANCE_SHIFT] +=
            pgw_is_selected(page->selected, row);
    for (uint32_t i = 0; i < PGW_IMPORTANCE_BUCKETS; i++)
        if (own[i])
            __atomic_fetch_add(&counts[i], own[i], __ATOMIC_RELAXED);
}

void pgw_find_importances(const pgw_sampler *self, const pgw_rows *rows, float *importances,
                          uint64_t *counts)
{
    const pgw_config *config = self->config;
    const pgw_groups *groups = &rows->page->groups;

    self->kernels->importances(self->loss, rows, pgw_keeps_sample(config) ? 0 : HESSIAN_IMPORTANCE,
                               importances);
    for (uint32_t i = 0; draws_queries(self, rows->page) && i < groups->count; i++) {
        uint32_t begin = groups->offsets[i];
        uint32_t end = groups->offsets[i + 1];
        double sum = 0;

        for (uint32_t row = begin; row < end; row++)
            sum += importances[row];
        fill(importances, begin, end, (float)(sum / (end - begin)));
    }
    if (counts)
        count_importances(rows->page, importances, counts);
}

/* The importance at which chances of min(1, importance / threshold) add up to the rows that are
 * wanted besides those of the least chance. */
void pgw_sampler_set_threshold(pgw_sampler *self, const uint64_t *counts)
{
    const pgw_config *config = self->config;
    double wanted =
        (config->options.subsample - self->chances.share) * (double)config->info->all_rows;
    double certain = (double)(config->info->all_rows - counts[0]);
    double sum_below = 0;

    for (uint32_t i = 1; certain > 0; i++) {
        uint32_t bits = i << PGW_IMPORTANCE_SHIFT | 1U << (PGW_IMPORTANCE_SHIFT - 1);
        float middle;

        memcpy(&middle, &bits, sizeof middle);
        if (certain + sum_below / middle < wanted)
            break;
        certain -= (double)counts[i];
        sum_below += (double)counts[i] * middle;
    }
    self->earlier_threshold = self->chances.threshold;
    self->chances.threshold = (float)fmin(fmax(sum_below / (wanted - certain), FLT_MIN), FLT_MAX);
}

/* As a fit settles, thresholds fall ever more slowly. */
float pgw_guess_threshold(const pgw_sampler *self)
{
    float last = self->chances.threshold;
    float ratio = self->earlier_threshold > 0 ? last / self->earlier_threshold : 0;

    if (ratio < STEADY_RATIO || ratio > 1 / STEADY_RATIO)
        return 0;
    return last * fminf(ratio, 1) * GUESS_MARGIN;
}

void pgw_sampler_draw(pgw_sampler *self)
{
    if (self->config->options.subsample < 1 && !self->copies && !pgw_trees_draw_rows(self->config))
        self->state = PGW_SAMPLE_DRAWN;
}

void pgw_draw_rows(const pgw_sampler *self, const pgw_page *page, float threshold, float *factors)
{
    pgw_chances chances = {self->chances.seed, self->chances.share, threshold};

    self->kernels->draw(page, chances, factors);
    for (uint32_t i = 0; draws_queries(self, page) && i < page->groups.count; i++) {
        const uint32_t *offsets = page->groups.offsets + i;

        fill(factors, offsets[0], offsets[1], factors[offsets[0]]);
    }
}

void pgw_sampler_weigh(const pgw_sampler *self, const pgw_rows *rows, float *weights)
{
    if (self->chances.threshold > 0)
        pgw_find_importances(self, rows, weights, NULL);
    pgw_draw_rows(self, rows->page, self->chances.threshold, weights);
    for (uint32_t row = 0; rows->weights && row < rows->page->rows; row++)
        weights[row] = weigh_drawn(weights[row], rows->weights[row]);
}
