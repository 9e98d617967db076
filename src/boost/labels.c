/* What the labels decide: the outputs, where the margins start, and how large gradients can be. */
#include "trainer.h"

#include "arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static pgw_status count_classes(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    uint32_t named = pgw_schema_categories(info->schema, PGW_LABEL);
    uint32_t given = trainer->options.num_class;

    trainer->loss.outputs = 1;
    if (trainer->loss.objective == PGW_SQUARED_ERROR &&
        pgw_schema_category(info->schema, PGW_LABEL, 0))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels are class names, so the objective must be binary:logistic or "
                        "multi:softprob");
    if (trainer->loss.objective == PGW_LOGISTIC && named > 2)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels have %u classes, so the objective must be multi:softprob",
                        named);
    if (trainer->loss.objective != PGW_SOFTPROB)
        return PGW_OK;
    if (named > PGW_CLASSES_MAX || info->label_max >= PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have more classes than the limit of %d",
                        PGW_CLASSES_MAX);
    if (given && given < named)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have %u classes, not %u", named, given);
    trainer->loss.outputs =
        given ? given : MAX(MAX(named, 2), (uint32_t)fmaxf(info->label_max, 0) + 1);
    return PGW_OK;
}

static pgw_status check_labels(const pgw_info *info, const char *role, pgw_error *error)
{
    if (!info->has_labels)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has no labels: name their column when it is read", role);
    if (info->targets > 1 || info->base_margins)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the %s set has several targets or base margins",
                        role);
    return PGW_OK;
}

pgw_status pgw_check_metadata(const pgw_info *info, const pgw_info *valid,
                              const pgw_train_options *options, pgw_error *error)
{
    (void)options;
    PGW_TRY(check_labels(info, "training", error));
    return valid ? check_labels(valid, "validation", error) : PGW_OK;
}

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
    if (trainer->loss.objective == PGW_LOGISTIC && trainer->info->label_min < 0)
        trainer->model->negative_label = -1;
    return PGW_OK;
}

pgw_status pgw_choose_loss(pgw_trainer *trainer, pgw_error *error)
{
    pgw_objective_find(trainer->options.objective, &trainer->loss.objective);
    trainer->loss.parameters = pgw_parameters_of(&trainer->options);
    PGW_TRY(count_classes(trainer, error));

    /* The model file counts trees in 32 bits. */
    uint64_t trees = (uint64_t)trainer->options.rounds * trainer->loss.outputs;

    if (trees > INT32_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the model would have %" PRIu64 " trees, more than the limit of %d", trees,
                        INT32_MAX);
    return PGW_OK;
}

/* The power of two that brings `bound` just under 2^bits. */
static double scale_for(double bound, int bits)
{
    int exponent;

    frexp(bound, &exponent);
    return ldexp(1, bits - exponent);
}

/* Integer sums, which no order of the rows can change. */
typedef struct study {
    const pgw_trainer *trainer;
    const pgw_dataset *dataset;
    const pgw_info *info;
    const char *name;
    double weight_scale;
    double label_scale;
    pgw_wide_sum weight;
    pgw_wide_sum *sums; /* weighted labels; for softmax, the weight of each class */
    pgw_row_hashes hashes;
} study;

/* NULL for a label that the objective can take, or else what it needs. */
static const char *fault_of(const study *self, float label)
{
    const pgw_loss *loss = &self->trainer->loss;

    if (loss->objective == PGW_LOGISTIC &&
        !(self->info->label_min < 0 ? fabsf(label) == 1 : label >= 0 && label <= 1))
        return "labels from 0 to 1, or else -1 and 1";
    if (loss->objective == PGW_SOFTPROB &&
        !(label >= 0 && label < (float)loss->outputs && label == truncf(label)))
        return "class names, or whole numbers from 0 that are below the number of classes";
    return isfinite(label) ? NULL : "finite labels";
}

static pgw_status refuse_label(const study *self, uint64_t row, float label, pgw_error *error)
{
    char place[PGW_PLACE_BYTES];

    if (!pgw_dataset_locate(self->dataset, row, place, sizeof place))
        snprintf(place, sizeof place, "row %" PRIu64 " of the %s set", row, self->name);
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s has the label %g, but %s needs %s", place, label,
                    pgw_objective_name(self->trainer->loss.objective), fault_of(self, label));
}

static pgw_status study_page(study *self, const pgw_page *page, pgw_error *error)
{
    pgw_objective objective = self->trainer->loss.objective;

    for (uint32_t row = 0; row < page->rows; row++) {
        float label = page->labels[row];
        float given = page->weights ? page->weights[row] : 1;
        double weight = given * self->weight_scale;

        if (!pgw_is_selected(page->selected, row))
            continue;
        if (fault_of(self, label))
            return refuse_label(self, page->base_row + row, label, error);
        self->hashes.labels += pgw_derive(0, pgw_float_key(label));
        self->hashes.weights += pgw_derive(0, pgw_float_key(given));
        self->weight += (int64_t)weight;
        if (objective == PGW_SOFTPROB)
            self->sums[(uint32_t)label] += (int64_t)weight;
        else
            self->sums[0] += (int64_t)(weight * self->label_scale *
                                       (objective == PGW_LOGISTIC ? MAX(label, 0) : label));
    }
    return pgw_progress(self->trainer->engine, "reading labels", page->base_row + page->rows,
                        self->info->table_rows, error);
}

static pgw_status study_dataset(study *self, pgw_dataset *dataset, const char *name,
                                pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .labels = true, .weights = true,
                                .last_pass = true};
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status;

    *self = (study){self->trainer,
                    dataset,
                    info,
                    name,
                    scale_for(info->weight_max, 62),
                    scale_for(fmaxf(fabsf(info->label_min), fabsf(info->label_max)), 0),
                    .sums = self->sums};
    memset(self->sums, 0, self->trainer->loss.outputs * sizeof *self->sums);
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page)
        if ((status = study_page(self, page, error)) != PGW_OK)
            break;
    pgw_iter_close(iter);
    if (status == PGW_OK && self->weight == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "every weight of the %s set is 0", name);
    return status;
}

/* The model file has one base score, so those of classes go into their first trees' leaves. */
static void start_classes(pgw_trainer *trainer, const study *labels)
{
    uint32_t classes = trainer->loss.outputs;
    double mean = 0;

    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < classes; i++) {
            double score = pgw_log((double)labels->sums[i] / (double)labels->weight + 1e-6);

            if (round == 0)
                mean += score / classes;
            else
                trainer->growers[i].base_margin =
                    (float)(isnan(trainer->options.base_score) ? score - mean
                                                               : trainer->options.base_score);
        }
    }
}

static void start_margins(pgw_trainer *trainer, const study *labels)
{
    double score = trainer->options.base_score;
    bool logistic = trainer->loss.objective == PGW_LOGISTIC;

    if (trainer->loss.objective == PGW_SOFTPROB) {
        start_classes(trainer, labels);
        return;
    }
    if (isnan(score))
        score = (double)labels->sums[0] / labels->label_scale / (double)labels->weight;
    trainer->base_score = (float)(logistic ? fmin(fmax(score, 1e-6), 1 - 1e-6) : score);
    trainer->growers[0].base_margin =
        logistic ? pgw_logit(trainer->base_score) : trainer->base_score;
}

pgw_status pgw_study_labels(pgw_trainer *trainer, pgw_error *error)
{
    study labels = {.trainer = trainer};
    pgw_status status = PGW_OK;

    PGW_TRY(pgw_alloc(trainer->engine, &labels.sums, trainer->loss.outputs, sizeof(pgw_wide_sum),
                      "labels", error));
    if (trainer->options.valid)
        status = study_dataset(&labels, trainer->options.valid, "validation", error);
    trainer->valid_hashes = labels.hashes;
    if (status == PGW_OK)
        status = study_dataset(&labels, trainer->dataset, "training", error);
    trainer->hashes = labels.hashes;
    if (status == PGW_OK)
        start_margins(trainer, &labels);
    pgw_free(labels.sums);
    return status;
}

/*
 * The bounds depend only on the objective, the labels, the weights, the trees so far and the row
 * count. A row's pair stays under 2^50, as its rounding needs, and the sum of all under 2^62.
 */
void pgw_choose_scales(pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;
    const pgw_grower *first = &trainer->growers[0];
    int bits = MIN(50, __builtin_clzll(info->rows) - 2);
    double grad = 1;
    double hess = trainer->loss.objective == PGW_SQUARED_ERROR ? 1 : 0.5;

    if (trainer->loss.objective == PGW_SQUARED_ERROR)
        grad = first->reach + fmax(fabs((double)info->label_max - first->base_margin),
                                   fabs((double)info->label_min - first->base_margin));

    /* Gradient-based sampling lifts a row's importance to the threshold at most. */
    grad = fmax(grad * info->weight_max, 2.0 * trainer->threshold);
    hess = fmax(hess * info->weight_max, 4.0 * trainer->threshold);
    trainer->loss.grad_scale = scale_for(grad, bits);
    trainer->loss.hess_scale = scale_for(hess, bits);
    trainer->rules.grad_unit = 1 / trainer->loss.grad_scale;
    trainer->rules.hess_unit = 1 / trainer->loss.hess_scale;
}
