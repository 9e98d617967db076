/* One pass over the labels, which checks and hashes them and finds where the margins start. */
#include "train/trainer.h"

#include "math/arithmetic.h"
#include "objective/gradients.h"
#include "objective/lambdarank.h"

#include <math.h>

void pgw_start_margins(const pgw_trainer *trainer, const pgw_page *page, uint32_t output,
                       float *margins)
{
    size_t outputs = trainer->loss.outputs;

    for (size_t row = 0; row < page->rows; row++)
        margins[row] = page->base_margins ? page->base_margins[row * outputs + output]
                                          : trainer->growers[output].base_margin;
}

pgw_status pgw_start_model(pgw_trainer *trainer, pgw_error *error)
{
    PGW_TRY(pgw_model_create(trainer->engine, trainer->info->schema, trainer->loss.objective,
                             trainer->loss.outputs, trainer->base_score, &trainer->model, error));
    trainer->model->parameters = trainer->loss.parameters;
    trainer->model->had_base_margins = trainer->model->needs_base_margins =
        trainer->info->base_margins > 0;
    if (trainer->loss.objective == PGW_LOGISTIC && trainer->info->label_min < 0)
        trainer->model->negative_label = -1;
    return PGW_OK;
}

/* Beyond these, the values of any objective may be small beside their bound; see scales.c. */
#define LIGHT_SHARE 0x1p-12 /* of the largest weight */
#define SATURATING_MARGIN 12

/* Integer sums and extremes, which no order of the rows can change. */
typedef struct study {
    const pgw_trainer *trainer;
    const pgw_dataset *dataset;
    const pgw_info *info;
    const char *name;
    bool built_in; /* an objective or a metric of the booster's own reads the labels */
    pgw_exact_sum weight;
    pgw_exact_sum label;        /* weighted */
    pgw_exact_sum group_weight; /* each group's counts once */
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
    const pgw_loss *loss = &self->trainer->loss;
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
    pgw_exact_add(&self->weight, weight);
    if (loss->objective == PGW_SOFTPROB)
        self->class_weights[(uint32_t)label] += (int64_t)(weight * self->class_scale);
    else
        pgw_exact_add(&self->label,
                      weight * (loss->objective == PGW_LOGISTIC ? MAX(label, 0) : label));
}

static pgw_status study_page(study *self, const pgw_page *page, pgw_error *error)
{
    const pgw_groups *groups = &page->groups;

    if (self->built_in)
        PGW_TRY(pgw_check_rows(&self->trainer->loss, self->dataset, self->name, page, error));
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
    return pgw_progress(self->trainer->engine, "reading labels", page->base_row + page->rows,
                        self->info->table_rows, error);
}

static pgw_status add_up_ranks(study *self, pgw_error *error)
{
    static const char what[] = "the labels";
    pgw_engine *engine = self->trainer->engine;
    int64_t extremes[] = {self->base_margin_size, self->has_light_rows};

    PGW_TRY(pgw_exact_allreduce(engine, &self->weight, what, error));
    PGW_TRY(pgw_exact_allreduce(engine, &self->label, what, error));
    PGW_TRY(pgw_exact_allreduce(engine, &self->group_weight, what, error));
    PGW_TRY(
        pgw_wide_allreduce(engine, self->class_weights, self->trainer->loss.outputs, what, error));
    PGW_TRY(pgw_allreduce(engine, (int64_t *)&self->hashes, sizeof self->hashes / sizeof(int64_t),
                          PGW_REDUCE_SUM, what, error));
    PGW_TRY(pgw_allreduce(engine, extremes, 2, PGW_REDUCE_MAX, what, error));
    self->base_margin_size = (uint32_t)extremes[0];
    self->has_light_rows = extremes[1];
    return PGW_OK;
}

static pgw_status study_dataset(study *self, pgw_dataset *dataset, const char *name,
                                pgw_error *error)
{
    const pgw_trainer *trainer = self->trainer;
    bool callers = trainer->options.gradients;
    pgw_iter_options options = {PGW_KIND_METADATA,
                                .labels = true,
                                .weights = true,
                                .base_margins = true,
                                .label_bounds = callers || trainer->loss.objective == PGW_AFT,
                                .groups = callers || pgw_is_ranking(trainer->loss.objective),
                                .last_pass = true};
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status;

    *self = (study){trainer,
                    dataset,
                    info,
                    name,
                    !callers || dataset == trainer->options.valid,
                    .largest_weight = pgw_largest_weight(trainer, info),
                    .class_scale = pgw_scale_for(info->weight_max, 62),
                    .class_weights = self->class_weights};
    memset(self->class_weights, 0, trainer->loss.outputs * sizeof *self->class_weights);
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page)
        if ((status = study_page(self, page, error)) != PGW_OK)
            break;
    pgw_iter_close(iter);
    PGW_TRY(status);
    PGW_TRY(add_up_ranks(self, error));
    if (pgw_exact_value(&self->weight) == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "every weight of the %s set is 0", name);
    return PGW_OK;
}

/* The model file has one base score, so those of classes go into their first trees' leaves. */
static void start_classes(pgw_trainer *trainer, const study *labels)
{
    uint32_t classes = trainer->loss.outputs;
    double weight = pgw_exact_value(&labels->weight) * labels->class_scale;
    double mean = 0;

    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < classes; i++) {
            double score = pgw_log((double)labels->class_weights[i] / weight + 1e-6);

            if (round == 0)
                mean += score / classes;
            else
                trainer->growers[i].base_margin =
                    (float)(isnan(trainer->options.base_score) ? score - mean
                                                               : trainer->options.base_score);
        }
    }
}

/* As XGBoost finds it. The caller's own objective starts from the margin 0. */
static double estimate_score(const pgw_trainer *trainer, const study *labels)
{
    double mean = pgw_exact_value(&labels->label) / pgw_exact_value(&labels->weight);

    if (trainer->options.gradients)
        return trainer->loss.objective == PGW_LOGISTIC ? 0.5
                                                       : pgw_has_log_link(trainer->loss.objective);
    if (trainer->loss.formula == PGW_SCALED_PAIRS) /* one Newton step from the margin 0 */
        return pgw_sigmoid((float)(4 * (mean - 0.5)));
    switch (trainer->loss.objective) {
    case PGW_SQUARED_ERROR:
    case PGW_LOGISTIC:
        return mean;
    case PGW_POISSON:
        return fmax(mean, 1e-6);
    case PGW_AFT:
        return 0.5;
    default:
        return 0;
    }
}

static void start_margins(pgw_trainer *trainer, const study *labels)
{
    const pgw_train_options *options = &trainer->options;
    pgw_objective objective = trainer->loss.objective;
    double score =
        isnan(options->base_score) ? estimate_score(trainer, labels) : options->base_score;
    float base_margin_size;

    memcpy(&base_margin_size, &labels->base_margin_size, sizeof base_margin_size);
    trainer->scales.uneven_start = labels->has_light_rows || base_margin_size > SATURATING_MARGIN;

    /* Base margins take the place of a base score, but not of what is in leaves. */
    if (objective == PGW_SOFTPROB && !trainer->info->base_margins &&
        !(options->gradients && isnan(options->base_score))) {
        start_classes(trainer, labels);
        return;
    }
    trainer->base_score =
        (float)(objective == PGW_LOGISTIC ? fmin(fmax(score, 1e-6), 1 - 1e-6) : score);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_grower *grower = &trainer->growers[output];

        if (trainer->info->base_margins)
            grower->reach = base_margin_size;
        else
            grower->base_margin = pgw_margin_of_score(objective, trainer->base_score);
    }
}

/* Weights are made to average 1 over the groups, so that their unit does not matter. */
static pgw_status start_ranking(pgw_trainer *trainer, const study *labels, pgw_error *error)
{
    pgw_stored *stored = &trainer->stored;

    stored->group_factor =
        (double)trainer->info->all_groups / pgw_exact_value(&labels->group_weight);
    if (!(stored->group_factor > 1e-20 && stored->group_factor < 1e20))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the groups' mean weight is %g, but ranking needs one between 1e-20 and 1e20",
            1 / stored->group_factor);
    if (stored->discounts)
        pgw_fill_discounts(stored->discounts, stored->group_rows_max);
    return PGW_OK;
}

pgw_status pgw_study_labels(pgw_trainer *trainer, pgw_error *error)
{
    study labels = {.trainer = trainer};
    pgw_status status = PGW_OK;

    PGW_TRY(pgw_alloc(trainer->engine, &labels.class_weights, trainer->loss.outputs,
                      sizeof(pgw_wide_sum), "labels", error));
    if (trainer->options.valid)
        status = study_dataset(&labels, trainer->options.valid, "validation", error);
    trainer->valid_hashes = labels.hashes;
    if (status == PGW_OK)
        status = study_dataset(&labels, trainer->dataset, "training", error);
    trainer->hashes = labels.hashes;
    if (status == PGW_OK)
        start_margins(trainer, &labels);
    if (status == PGW_OK && pgw_uses_lambdarank(trainer))
        status = start_ranking(trainer, &labels, error);
    pgw_free(labels.class_weights);
    return status;
}
