#include "train/labels.h"

#include "math/arithmetic.h"
#include "math/exact_sum.h"
#include "objective/metadata.h"
#include "rows/row_math.h"
#include "rows/scales.h"
#include "train/label_quantiles.h"

#include <math.h>

/* Beyond these, the values of any objective may be small beside their bound; see scales.c. */
#define LIGHT_SHARE 0x1p-12 /* of the largest weight */
#define SATURATING_MARGIN 12

/* Integer sums and extremes, which no order of the rows can change. */
typedef struct study {
    const pgw_config *config;
    const pgw_dataset *dataset;
    const pgw_info *info;
    const char *name;
    bool built_in; /* an objective or a metric of the booster's own reads the labels */
    bool validates;
    pgw_exact_sum weight;
    pgw_exact_sum label;        /* weighted */
    pgw_exact_sum group_weight; /* each group's counts once */
    int64_t weighted_rows;
    double largest_weight;
    double class_scale;
    pgw_wide_sum *class_weights; /* for softmax, in fixed point */
    uint32_t base_margin_size;   /* the bits of the largest, which order as the sizes do */
    bool has_light_rows;
    pgw_row_hashes hashes;
} study;

/* Of a row's `width` values, if the page has them. */
static uint64_t hash_values(const float *values, uint32_t row, size_t width, uint64_t seed)
{
    for (size_t i = 0; values && i < width; i++)
        seed = pgw_derive(seed, pgw_float_key(values[row * width + i]));
    return seed;
}

static void study_row(study *self, const pgw_page *page, uint32_t row)
{
    const pgw_loss *loss = &self->config->loss;
    size_t outputs = self->info->base_margins;
    float given = page->weights ? page->weights[row] : 1;
    uint64_t label_hash = hash_values(page->labels, row, self->info->targets, 0);

    self->hashes.labels += label_hash;
    self->hashes.weights += pgw_derive(0, pgw_float_key(given));
    self->hashes.bounds +=
        hash_values(page->upper_bounds, row, 1, hash_values(page->lower_bounds, row, 1, 0));
    if (page->base_margins)
        self->hashes.base_margins += hash_values(page->base_margins, row, outputs, label_hash);
    for (size_t i = row * outputs; page->base_margins && i < (row + 1) * outputs; i++)
        self->base_margin_size = MAX(self->base_margin_size, size_bits(page->base_margins[i]));

    float label = self->built_in && page->labels ? page->labels[row] : 0;
    double weight = (double)given * (label == 1 ? loss->parameters.scale_pos_weight : 1);

    self->has_light_rows |= weight > 0 && weight < self->largest_weight * LIGHT_SHARE;
    self->weighted_rows += weight > 0;
    pgw_exact_add(&self->weight, weight);
    if (loss->objective->task == PGW_MULTICLASS)
        self->class_weights[(uint32_t)label] += (int64_t)(weight * self->class_scale);
    else
        pgw_exact_add(&self->label,
                      weight * (loss->objective->task == PGW_BINARY ? MAX(label, 0) : label));
}

static pgw_status study_page(study *self, const pgw_page *page, pgw_error *error)
{
    const pgw_groups *groups = &page->groups;

    if (self->built_in)
        PGW_TRY(pgw_check_rows(&self->config->loss, self->dataset, self->name, page, error));
    if (self->validates)
        PGW_TRY(pgw_metrics_check_rows(&self->config->metrics, &self->config->loss, self->dataset,
                                       self->name, page, error));
    for (uint32_t row = 0; row < page->rows; row++)
        if (pgw_is_selected(page->selected, row))
            study_row(self, page, row);
    for (uint32_t group = 0; group < groups->count; group++) {
        uint32_t first = groups->offsets[group];

        if (!pgw_is_selected(page->selected, first))
            continue;
        self->hashes.groups +=
            pgw_derive(pgw_scramble(groups->ids[group]), groups->offsets[group + 1] - first);
        pgw_exact_add(&self->group_weight, page->weights ? page->weights[first] : 1);
    }
    return pgw_progress(self->config->engine, "reading labels", page->base_row + page->rows,
                        self->info->table_rows, error);
}

static pgw_status add_up_ranks(study *self, pgw_error *error)
{
    static const char what[] = "the labels";
    pgw_engine *engine = self->config->engine;
    int64_t extremes[] = {self->base_margin_size, self->has_light_rows};

    PGW_TRY(pgw_exact_allreduce(engine, &self->weight, what, error));
    PGW_TRY(pgw_exact_allreduce(engine, &self->label, what, error));
    PGW_TRY(pgw_exact_allreduce(engine, &self->group_weight, what, error));
    PGW_TRY(
        pgw_wide_allreduce(engine, self->class_weights, self->config->loss.outputs, what, error));
    PGW_TRY(pgw_allreduce(engine, (int64_t *)&self->hashes, sizeof self->hashes / sizeof(int64_t),
                          PGW_REDUCE_SUM, what, error));
    PGW_TRY(pgw_allreduce(engine, &self->weighted_rows, 1, PGW_REDUCE_SUM, what, error));
    PGW_TRY(pgw_allreduce(engine, extremes, 2, PGW_REDUCE_MAX, what, error));
    self->base_margin_size = (uint32_t)extremes[0];
    self->has_light_rows = extremes[1];
    return PGW_OK;
}

static pgw_status study_dataset(study *self, pgw_dataset *dataset, bool validates, pgw_error *error)
{
    const pgw_config *config = self->config;
    bool callers = config->options.gradients;
    pgw_iter_options options = {PGW_KIND_METADATA,
                                .labels = true,
                                .weights = true,
                                .base_margins = true,
                                .label_bounds =
                                    callers || config->loss.objective->task == PGW_SURVIVAL,
                                .groups = callers || config->loss.objective->task == PGW_RANKING,
                                .last_pass = true};
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status;

    *self = (study){config,
                    dataset,
                    info,
                    validates ? "validation" : "training",
                    !callers || validates,
                    validates,
                    .largest_weight = pgw_largest_weight(config, info),
                    .class_scale = pgw_scale_for(info->weight_max, 62),
                    .class_weights = self->class_weights};
    memset(self->class_weights, 0, config->loss.outputs * sizeof *self->class_weights);
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page)
        if ((status = study_page(self, page, error)) != PGW_OK)
            break;
    pgw_iter_close(iter);
    PGW_TRY(status);
    PGW_TRY(add_up_ranks(self, error));
    if (pgw_exact_value(&self->weight) == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "every weight of the %s set is 0", self->name);
    return PGW_OK;
}

/* The model file has one base score, so those of classes go into their first trees' leaves. */
static void start_classes(const pgw_config *config, const study *labels, pgw_margin_range *ranges)
{
    uint32_t classes = config->loss.outputs;
    double weight = pgw_exact_value(&labels->weight) * labels->class_scale;
    double mean = 0;

    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < classes; i++) {
            double score = pgw_log((double)labels->class_weights[i] / weight + 1e-6);

            if (round == 0)
                mean += score / classes;
            else
                ranges[i].base =
                    (float)(isnan(config->options.base_score) ? score - mean
                                                              : config->options.base_score);
        }
    }
}

/* Likewise those of several quantiles. */
static pgw_status start_quantiles(const pgw_config *config, pgw_margin_range *ranges,
                                  pgw_error *error)
{
    const pgw_quantiles *quantiles = &config->loss.parameters.quantiles;
    double given = config->options.base_score;
    float values[PGW_QUANTILES_MAX] = {0};

    if (isnan(given))
        PGW_TRY(
            pgw_find_label_quantiles(config, quantiles->alphas, quantiles->count, values, error));
    for (uint32_t i = 0; i < quantiles->count; i++)
        ranges[i].base = isnan(given) ? values[i] : (float)given;
    return PGW_OK;
}

static pgw_status find_base_score(const pgw_config *config, const study *labels, float *score,
                                  pgw_error *error)
{
    const pgw_train_options *options = &config->options;
    const pgw_loss *loss = &config->loss;
    /* Several quantiles come here only with base margins, and then share the median. */
    float alpha = loss->outputs == 1 ? loss->parameters.quantiles.alphas[0] : 0.5F;

    if (loss->objective->starts_at_quantile && isnan(options->base_score) && !options->gradients)
        return pgw_find_label_quantiles(config, &alpha, 1, score, error);
    *score = pgw_base_score(loss, options->gradients, options->base_score,
                            pgw_exact_value(&labels->label) / pgw_exact_value(&labels->weight));
    return PGW_OK;
}

static pgw_status start_margins(const pgw_config *config, const study *labels,
                                pgw_label_summary *summary, pgw_margin_range *ranges,
                                pgw_error *error)
{
    const pgw_train_options *options = &config->options;
    const pgw_objective *objective = config->loss.objective;
    float base_margin_size;

    memcpy(&base_margin_size, &labels->base_margin_size, sizeof base_margin_size);
    summary->weighted_rows = (uint64_t)labels->weighted_rows;
    summary->uneven_start = labels->has_light_rows || base_margin_size > SATURATING_MARGIN;

    /* Base margins take the place of a base score, but not of what is in leaves. */
    if (pgw_outputs_share_label(&config->loss) && !config->info->base_margins &&
        !(options->gradients && isnan(options->base_score))) {
        if (objective->by_quantile)
            return start_quantiles(config, ranges, error);
        start_classes(config, labels, ranges);
        return PGW_OK;
    }
    PGW_TRY(find_base_score(config, labels, &summary->base_score, error));
    for (uint32_t output = 0; output < config->loss.outputs; output++) {
        if (config->info->base_margins)
            ranges[output].bound = base_margin_size;
        else
            ranges[output].base = pgw_margin_of_score(objective, summary->base_score);
    }
    return PGW_OK;
}

/* Weights are made to average 1 over the groups, so that their unit does not matter. */
static pgw_status find_group_factor(const pgw_config *config, const study *labels, double *factor,
                                    pgw_error *error)
{
    *factor = (double)config->info->all_groups / pgw_exact_value(&labels->group_weight);
    if (!(*factor > 1e-20 && *factor < 1e20))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the groups' mean weight is %g, but ranking needs one between 1e-20 and 1e20",
            1 / *factor);
    return PGW_OK;
}

pgw_status pgw_study_labels(const pgw_config *config, pgw_label_summary *summary,
                            pgw_margin_range *ranges, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_wide_sum *class_weights = NULL;

    PGW_TRY(pgw_alloc(config->engine, &class_weights, config->loss.outputs, sizeof *class_weights,
                      "labels", error));

    study labels = {.class_weights = class_weights, .config = config};

    for (uint32_t set = 0; set < config->valid_count; set++)
        PGW_TRY(pgw_name_the_set(
            config, set, study_dataset(&labels, config->valid_sets[set].dataset, true, error),
            error));
    summary->valid_hashes = labels.hashes;
    PGW_TRY(study_dataset(&labels, config->dataset, false, error));
    summary->hashes = labels.hashes;
    PGW_TRY(start_margins(config, &labels, summary, ranges, error));
    return pgw_uses_lambdarank(config)
               ? find_group_factor(config, &labels, &summary->group_factor, error)
               : PGW_OK;
}
