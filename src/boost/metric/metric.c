/* What a page adds to each metric. Losses come from margins, so no probability is rounded to 0. */
#include "metric/metric.h"

#include "math/exact_sum.h"
#include "math/sort_descending.h"
#include "metric/auc.h"
#include "objective/likelihoods.h"
#include "predict/predict_rows.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#define POINT_BATCH 512 /* that a thread adds under the lock at a time */

/* Each metric but auc is the ratio of these. */
typedef struct tally {
    pgw_exact_sum total;
    pgw_exact_sum weight;
} tally;

struct pgw_scorer {
    pgw_engine *engine;
    const pgw_metric_list *list;
    pgw_loss loss;
    pthread_mutex_t lock;
    pgw_auc auc;
    uint32_t page_rows_max;
    uint64_t *rankings; /* for each thread, to sort a group in */
    tally tallies[];
};

/* A page, with the margins of one of its rows `stride` apart, and its labels `targets` apart. */
typedef struct scored {
    const pgw_loss *loss;
    const pgw_page *page;
    const float *margins;
    size_t stride;
    const float *labels;
    size_t targets;
} scored;

static uint64_t own_bytes(const pgw_metric_list *list)
{
    return sizeof(pgw_scorer) + list->count * sizeof(tally);
}

/* Half of it is never touched, and stands for what the C library takes to sort the other half. */
static uint64_t ranking_bytes(const pgw_metric_list *list, const pgw_info *data, uint32_t threads)
{
    return pgw_metrics_include(list, PGW_NDCG)
               ? 2 * sizeof(uint64_t) * threads * data->page_rows_max
               : 0;
}

uint64_t pgw_scorer_bytes(const pgw_metric_list *list, const pgw_info *data, uint32_t threads)
{
    return own_bytes(list) + ranking_bytes(list, data, threads) +
           (pgw_metrics_include(list, PGW_AUC) ? PGW_AUC_POINTS_MIN * PGW_AUC_POINT_BYTES : 0);
}

pgw_status pgw_scorer_open(const pgw_metric_list *list, const pgw_loss *loss, const pgw_info *data,
                           uint32_t threads, uint64_t keep, pgw_scorer **scorer, pgw_error *error)
{
    uint64_t available = pgw_available(data->engine);
    uint64_t spare = (available - MIN(keep, available)) / 8;
    uint64_t points = MIN(spare / PGW_AUC_POINT_BYTES, data->rows * loss->outputs);

    PGW_TRY(pgw_alloc(data->engine, scorer, 1, own_bytes(list), "metrics", error));

    pgw_scorer *self = *scorer;

    self->engine = data->engine;
    self->list = list;
    self->loss = *loss;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->page_rows_max = data->page_rows_max;
    if (pgw_metrics_include(list, PGW_NDCG))
        PGW_TRY(pgw_alloc(data->engine, &self->rankings, ranking_bytes(list, data, threads), 1,
                          "the metric ndcg", error));
    if (!pgw_metrics_include(list, PGW_AUC))
        return PGW_OK;
    return pgw_auc_open(&self->auc, data->engine, loss->outputs, data->weight_max,
                        (uint32_t)MIN(MAX(points, PGW_AUC_POINTS_MIN), PGW_AUC_POINTS_MAX), error);
}

void pgw_scorer_close(pgw_scorer *self)
{
    if (!self)
        return;
    pgw_auc_close(&self->auc);
    pgw_free(self->rankings);
    pgw_free(self);
}

pgw_iter_options pgw_scorer_walk(const pgw_metric_list *list)
{
    return (pgw_iter_options){PGW_KIND_METADATA,
                              .labels = true,
                              .weights = true,
                              .label_bounds = pgw_metrics_include(list, PGW_AFT_NLOGLIK),
                              .groups = pgw_metrics_include(list, PGW_NDCG),
                              .last_pass = true};
}

static inline float weight_of(const scored *rows, uint32_t row)
{
    return rows->page->weights ? rows->page->weights[row] : 1;
}

/* binary:logistic takes -1 for 0. */
static inline float label_of(const scored *rows, uint32_t row)
{
    float label = rows->labels[row * rows->targets];

    return rows->loss->objective == PGW_LOGISTIC ? MAX(label, 0) : label;
}

static inline float margin_of(const scored *rows, uint32_t row, uint32_t output)
{
    return rows->margins[output * rows->stride + row];
}

static inline float prediction_of(const scored *rows, uint32_t row)
{
    float margin = rows->margins[row];

    if (pgw_has_log_link(rows->loss->objective))
        return pgw_exp(margin);
    return rows->loss->objective == PGW_LOGISTIC ? pgw_sigmoid(margin) : margin;
}

/* Of the classes that tie, the first. */
static uint32_t likeliest_of(const scored *rows, uint32_t row)
{
    uint32_t best = 0;

    for (uint32_t output = 1; output < rows->loss->outputs; output++)
        best = margin_of(rows, row, output) > margin_of(rows, row, best) ? output : best;
    return best;
}

/* Softmax's denominator, for margins less the highest, which is `*peak`. */
static double exp_sum_of(const scored *rows, uint32_t row, float *peak)
{
    double sum = 0;

    *peak = margin_of(rows, row, likeliest_of(rows, row));
    for (uint32_t output = 0; output < rows->loss->outputs; output++)
        sum += pgw_exp(margin_of(rows, row, output) - *peak);
    return sum;
}

static inline double loss_of(const scored *rows, uint32_t row, pgw_measure measure)
{
    float margin = rows->margins[row];

    if (measure == PGW_AFT_NLOGLIK)
        return pgw_aft_loss(rows->loss->parameters.aft,
                            pgw_bounds_or_labels(rows->page->lower_bounds, rows->labels)[row],
                            pgw_bounds_or_labels(rows->page->upper_bounds, rows->labels)[row],
                            margin);

    double label = label_of(rows, row);

    switch (measure) {
    case PGW_RMSE: {
        double miss = prediction_of(rows, row) - label;

        return miss * miss;
    }
    case PGW_MAE:
        return fabs(prediction_of(rows, row) - label);
    case PGW_LOGLOSS:
        return pgw_log(1.0 + pgw_exp(-fabsf(margin))) + MAX(margin, 0) - label * margin;
    case PGW_ERROR:
        return margin > 0 ? 1 - label : label;
    case PGW_MLOGLOSS: {
        float peak;
        double sum = exp_sum_of(rows, row, &peak);

        return pgw_log(sum) + peak - margin_of(rows, row, (uint32_t)label);
    }
    case PGW_MERROR:
        return (uint32_t)label != likeliest_of(rows, row);
    default:
        return pgw_poisson_loss((float)label, margin);
    }
}

static void tally_target(const scored *rows, pgw_measure measure, tally *sums)
{
    const pgw_page *page = rows->page;
    uint32_t count = 0;

    for (uint32_t row = 0; row < page->rows; row++) {
        if (!pgw_is_selected(page->selected, row))
            continue;
        count++;
        pgw_exact_add(&sums->total, loss_of(rows, row, measure) * weight_of(rows, row));
        if (page->weights)
            pgw_exact_add(&sums->weight, page->weights[row]);
    }
    /* Whole numbers below 2^53 give one value, whichever limbs they lie in. */
    if (!page->weights)
        pgw_exact_add(&sums->weight, count);
}

static void tally_rows(scored rows, pgw_measure measure, tally *sums)
{
    tally_target(&rows, measure, sums);
    for (size_t target = 1; target < rows.targets && rows.labels; target++) {
        rows.margins += rows.stride;
        rows.labels++;
        tally_target(&rows, measure, sums);
    }
}

static double gain_of(const scored *rows, double label)
{
    double whole = floor(label);

    if (!rows->loss->parameters.rank.exp_gain)
        return label;
    return ldexp(pgw_exp_double((label - whole) * M_LN2), (int)whole) - 1;
}

/* The discounted gain of a group in falling order of `values`. Rows that tie keep their order. */
static double gain_by(const scored *rows, const float *values, const uint32_t *group, uint32_t top,
                      uint64_t *ranking)
{
    uint32_t count = group[1] - group[0];
    double gain = 0;

    for (uint32_t row = group[0]; row < group[1]; row++)
        ranking[row - group[0]] = pgw_falling_key(values[row], row);
    pgw_sort_keys(ranking, count);
    for (uint32_t place = 0; place < MIN(count, top); place++) {
        float label = label_of(rows, (uint32_t)ranking[place]);

        if (label > 0)
            gain += gain_of(rows, label) / pgw_log(place + 2.0);
    }
    return gain;
}

static void tally_groups(const scored *rows, const pgw_metric_spec *spec, uint64_t *ranking,
                         tally *sums)
{
    const pgw_groups *groups = &rows->page->groups;

    for (const uint32_t *group = groups->offsets; group < groups->offsets + groups->count;
         group++) {
        if (group[0] == group[1] || !pgw_is_selected(rows->page->selected, group[0]))
            continue;

        double ideal = gain_by(rows, rows->page->labels, group, spec->top, ranking);
        double score = ideal > 0 ? gain_by(rows, rows->margins, group, spec->top, ranking) / ideal
                                 : !spec->minus;

        pgw_exact_add(&sums->total, score * weight_of(rows, group[0]));
        pgw_exact_add(&sums->weight, weight_of(rows, group[0]));
    }
}

typedef struct batch {
    pgw_scorer *scorer;
    uint32_t count;
    pgw_auc_point points[POINT_BATCH];
} batch;

static pgw_status flush_points(batch *self, pgw_error *error)
{
    pthread_mutex_lock(&self->scorer->lock);

    pgw_status status = pgw_auc_add(&self->scorer->auc, self->points, self->count, error);

    pthread_mutex_unlock(&self->scorer->lock);
    self->count = 0;
    return status;
}

/* `share` of the weight is of the output's class. */
static pgw_status put_score(batch *self, uint32_t output, float score, float share, float weight,
                            pgw_error *error)
{
    uint32_t key = pgw_predict_key(score);

    if (share > 0)
        self->points[self->count++] = (pgw_auc_point){output, key, share * weight};
    if (share < 1)
        self->points[self->count++] = (pgw_auc_point){output, key, (share - 1) * weight};
    return self->count + 2 > POINT_BATCH ? flush_points(self, error) : PGW_OK;
}

/* Each class is set against the rest, by its probability. */
static pgw_status put_classes(batch *self, const scored *rows, uint32_t row, pgw_error *error)
{
    float peak;
    float sum = (float)exp_sum_of(rows, row, &peak);

    for (uint32_t output = 0; output < rows->loss->outputs; output++)
        PGW_TRY(put_score(self, output, pgw_exp(margin_of(rows, row, output) - peak) / sum,
                          label_of(rows, row) == (float)output, weight_of(rows, row), error));
    return PGW_OK;
}

static pgw_status add_points(pgw_scorer *self, const scored *rows, pgw_error *error)
{
    batch pending = {.scorer = self};

    for (uint32_t row = 0; row < rows->page->rows; row++) {
        if (!pgw_is_selected(rows->page->selected, row))
            continue;
        PGW_TRY(self->loss.objective == PGW_SOFTPROB
                    ? put_classes(&pending, rows, row, error)
                    : put_score(&pending, 0, rows->margins[row], label_of(rows, row),
                                weight_of(rows, row), error));
    }
    return flush_points(&pending, error);
}

pgw_status pgw_scorer_add(pgw_scorer *self, const pgw_page *page, const float *margins,
                          uint32_t thread, pgw_error *error)
{
    scored rows = {&self->loss,  page,
                   margins,      pgw_padded(page->rows),
                   page->labels, self->loss.objective == PGW_SOFTPROB ? 1 : self->loss.outputs};

    for (uint32_t i = 0; i < self->list->count; i++) {
        const pgw_metric_spec *spec = &self->list->items[i];
        tally own = {0};

        if (spec->measure == PGW_AUC)
            PGW_TRY(add_points(self, &rows, error));
        else if (spec->measure == PGW_NDCG)
            tally_groups(&rows, spec, self->rankings + (size_t)thread * self->page_rows_max, &own);
        else
            tally_rows(rows, spec->measure, &own);
        pthread_mutex_lock(&self->lock);
        pgw_exact_merge(&self->tallies[i].total, &own.total);
        pgw_exact_merge(&self->tallies[i].weight, &own.weight);
        pthread_mutex_unlock(&self->lock);
    }
    return PGW_OK;
}

static pgw_status take_mean(pgw_engine *engine, tally *sums, const pgw_metric_spec *spec,
                            double *value, pgw_error *error)
{
    PGW_TRY(pgw_exact_allreduce(engine, &sums->total, spec->name, error));
    PGW_TRY(pgw_exact_allreduce(engine, &sums->weight, spec->name, error));

    double weight = pgw_exact_value(&sums->weight);

    if (weight == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s needs a weight above 0", spec->name);
    *value = pgw_exact_value(&sums->total) / weight;
    if (spec->measure == PGW_RMSE)
        *value = sqrt(*value);
    *sums = (tally){0};
    return PGW_OK;
}

pgw_status pgw_scorer_finish(pgw_scorer *self, const char *prefix, pgw_metric *metrics,
                             pgw_error *error)
{
    for (uint32_t i = 0; i < self->list->count; i++) {
        const pgw_metric_spec *spec = &self->list->items[i];
        pgw_metric *metric = &metrics[i];

        *metric =
            (pgw_metric){.higher_is_better = spec->measure == PGW_AUC || spec->measure == PGW_NDCG};
        snprintf(metric->name, sizeof metric->name, "%s%s", prefix, spec->name);
        PGW_TRY(spec->measure == PGW_AUC
                    ? pgw_auc_finish(&self->auc, &metric->value, error)
                    : take_mean(self->engine, &self->tallies[i], spec, &metric->value, error));
    }
    return PGW_OK;
}
