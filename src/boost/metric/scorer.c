/* Adds pages to each metric of a list, and the ranks' sums to each other. */
#include "metric/type.h"
#include "objective/row_state.h"

struct pgw_scorer {
    pgw_engine *engine;
    const pgw_metric_list *list;
    pgw_loss loss;
    pthread_mutex_t lock;
    pgw_auc curves[PGW_CURVES];
    uint32_t page_rows_max;
    uint64_t *rankings; /* for each thread, to sort a group in */
    pgw_mean means[];
};

/* A metric that needs all that any of the list does. */
static pgw_metric_type needs_of(const pgw_metric_list *list)
{
    pgw_metric_type needs = {0};

    for (uint32_t i = 0; i < list->count; i++) {
        const pgw_metric_type *type = list->items[i].type;

        needs.by_group = type->by_group ? type->by_group : needs.by_group;
        needs.by_bounds |= type->by_bounds;
    }
    return needs;
}

/* No two metrics of a list have the same curve. */
static uint64_t count_curves(const pgw_metric_list *list)
{
    uint64_t count = 0;

    for (uint32_t i = 0; i < list->count; i++)
        count += list->items[i].type->add_to_curve != NULL;
    return count;
}

static uint64_t own_bytes(const pgw_metric_list *list)
{
    return sizeof(pgw_scorer) + list->count * sizeof(pgw_mean);
}

/* Half of it is never touched, and stands for what the C library takes to sort the other half. */
static uint64_t ranking_bytes(const pgw_metric_list *list, const pgw_info *data, uint32_t threads)
{
    return needs_of(list).by_group ? 2 * sizeof(uint64_t) * threads * data->page_rows_max : 0;
}

uint64_t pgw_scorer_bytes(const pgw_metric_list *list, const pgw_info *data, uint32_t threads)
{
    return own_bytes(list) + ranking_bytes(list, data, threads) +
           count_curves(list) * PGW_AUC_POINTS_MIN * PGW_AUC_POINT_BYTES;
}

pgw_status pgw_scorer_open(const pgw_metric_list *list, const pgw_loss *loss, const pgw_info *data,
                           uint32_t threads, uint64_t keep, pgw_scorer **scorer, pgw_error *error)
{
    uint64_t available = pgw_available(data->engine);
    uint64_t spare = (available - MIN(keep, available)) / 8 / MAX(1, count_curves(list));
    uint64_t points = MIN(spare / PGW_AUC_POINT_BYTES, data->rows * loss->outputs);

    PGW_TRY(pgw_alloc(data->engine, scorer, 1, own_bytes(list), "metrics", error));

    pgw_scorer *self = *scorer;

    self->engine = data->engine;
    self->list = list;
    self->loss = *loss;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->page_rows_max = data->page_rows_max;
    if (needs_of(list).by_group)
        PGW_TRY(pgw_alloc(data->engine, &self->rankings, ranking_bytes(list, data, threads), 1,
                          "metrics by query group", error));
    points = MIN(MAX(points, PGW_AUC_POINTS_MIN), PGW_AUC_POINTS_MAX);
    for (uint32_t i = 0; i < list->count; i++) {
        const pgw_metric_type *type = list->items[i].type;

        if (type->add_to_curve)
            PGW_TRY(pgw_auc_open(&self->curves[type->curve], data->engine, type->curve,
                                 loss->outputs, data->weight_max, (uint32_t)points, error));
    }
    return PGW_OK;
}

void pgw_scorer_close(pgw_scorer *self)
{
    if (!self)
        return;
    for (pgw_curve curve = 0; curve < PGW_CURVES; curve++)
        pgw_auc_close(&self->curves[curve]);
    pgw_free(self->rankings);
    pgw_free(self);
}

pgw_iter_options pgw_scorer_walk(const pgw_metric_list *list)
{
    return (pgw_iter_options){PGW_KIND_METADATA,
                              .labels = true,
                              .weights = true,
                              .label_bounds = needs_of(list).by_bounds,
                              .groups = needs_of(list).by_group,
                              .last_pass = true};
}

static void add_to_mean(pgw_scorer *self, pgw_scored rows, pgw_mean *mean)
{
    pgw_mean own = {0};

    rows.spec->type->add_to_mean(&rows, &own);
    for (size_t target = 1; target < rows.targets && rows.labels; target++) {
        rows.margins += rows.stride;
        rows.labels++;
        rows.spec->type->add_to_mean(&rows, &own);
    }
    pthread_mutex_lock(&self->lock);
    pgw_exact_merge(&mean->total, &own.total);
    pgw_exact_merge(&mean->weight, &own.weight);
    pthread_mutex_unlock(&self->lock);
}

pgw_status pgw_scorer_add(pgw_scorer *self, const pgw_page *page, const float *margins,
                          uint32_t thread, pgw_error *error)
{
    const pgw_objective *objective = self->loss.objective;
    pgw_scored rows = {
        .loss = &self->loss,
        .page = page,
        .margins = margins,
        .stride = pgw_padded(page->rows),
        .labels = page->labels,
        .targets = pgw_outputs_share_label(&self->loss) ? 1 : self->loss.outputs,
        .sort_keys = self->rankings ? self->rankings + (size_t)thread * self->page_rows_max : NULL,
        .task = objective->task,
        .link = objective->link,
    };

    for (uint32_t i = 0; i < self->list->count; i++) {
        rows.spec = &self->list->items[i];
        if (rows.spec->type->add_to_curve)
            PGW_TRY(
                rows.spec->type->add_to_curve(&rows, &self->curves[rows.spec->type->curve], error));
        else
            add_to_mean(self, rows, &self->means[i]);
    }
    return PGW_OK;
}

static pgw_status take_mean(pgw_engine *engine, pgw_mean *sums, const pgw_metric_spec *spec,
                            double *value, pgw_error *error)
{
    PGW_TRY(pgw_exact_allreduce(engine, &sums->total, spec->name, error));
    PGW_TRY(pgw_exact_allreduce(engine, &sums->weight, spec->name, error));

    double weight = pgw_exact_value(&sums->weight);

    if (weight == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s needs a weight above 0", spec->name);
    *value = pgw_exact_value(&sums->total) / weight;
    if (spec->type->finish)
        *value = spec->type->finish(*value);
    *sums = (pgw_mean){0};
    return PGW_OK;
}

pgw_status pgw_scorer_finish(pgw_scorer *self, const char *prefix, pgw_metric *metrics,
                             pgw_error *error)
{
    for (uint32_t i = 0; i < self->list->count; i++) {
        const pgw_metric_spec *spec = &self->list->items[i];
        pgw_metric *metric = &metrics[i];

        *metric = (pgw_metric){.higher_is_better = spec->type->higher_is_better};
        snprintf(metric->name, sizeof metric->name, "%s%s", prefix, spec->name);
        PGW_TRY(spec->type->add_to_curve
                    ? pgw_auc_finish(&self->curves[spec->type->curve], &metric->value, error)
                    : take_mean(self->engine, &self->means[i], spec, &metric->value, error));
    }
    return PGW_OK;
}
