#include "metric/custom.h"

#include "math/exact_sum.h"
#include "objective/row_state.h"

#include <pagewood/plumbing.h>
#include <stdio.h>
#include <sys/param.h>

typedef struct scoring {
    const pgw_custom_metric *metric;
    const pgw_custom_subject *set;
    uint32_t terms;
    pgw_exact_sum *sums; /* of each term, and then of the weights */
    double *page_terms;
    float *predictions;
} scoring;

static uint32_t terms_of(const pgw_custom_metric *metric)
{
    return MAX(1, metric->terms);
}

uint64_t pgw_custom_metric_bytes(const pgw_custom_metric *metric, const pgw_loss *loss,
                                 const pgw_info *data)
{
    return (terms_of(metric) + 1) * sizeof(pgw_exact_sum) +
           data->page_rows_max *
               (terms_of(metric) * sizeof(double) + loss->outputs * sizeof(float));
}

/* Returns how many each row has. Where that is not all outputs, the next row overwrites the rest.
 */
static uint32_t predict(const scoring *self, const pgw_page *page)
{
    const pgw_loss *loss = self->set->loss;
    const float *margins = page->states[PGW_STATE_MARGINS];
    uint32_t width = loss->objective->link == PGW_ARGMAX_LINK ? 1 : loss->outputs;

    for (uint32_t row = 0; row < page->rows; row++) {
        float *values = self->predictions + (size_t)row * width;

        for (size_t output = 0; output < loss->outputs; output++)
            values[output] = pgw_is_selected(page->selected, row)
                                 ? margins[output * pgw_padded(page->rows) + row]
                                 : 0;
        pgw_transform_row(loss->objective->link, values, loss->outputs);
    }
    return width;
}

static pgw_status add_page(scoring *self, const pgw_page *page, pgw_error *error)
{
    const pgw_custom_metric *metric = self->metric;
    uint32_t width = predict(self, page);
    pgw_metric_task task = {page,  self->set->name,   self->set->round,
                            width, self->predictions, self->page_terms};

    memset(task.terms, 0, (size_t)self->terms * page->rows * sizeof *task.terms);
    PGW_TRY(metric->fill_terms(metric->context, &task, error));
    for (uint32_t row = 0; row < page->rows; row++) {
        double weight = page->weights ? page->weights[row] : 1;

        if (!pgw_is_selected(page->selected, row) || weight == 0)
            continue;
        pgw_exact_add(&self->sums[self->terms], weight);
        for (size_t term = 0; term < self->terms; term++) {
            double weighted = weight * task.terms[term * page->rows + row];

            if (!isfinite(weighted))
                return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s has a term that is not finite",
                                metric->name);
            pgw_exact_add(&self->sums[term], weighted);
        }
    }
    return PGW_OK;
}

static pgw_status add_pages(scoring *self, pgw_error *error)
{
    const pgw_custom_subject *set = self->set;
    pgw_iter_options walk = {
        PGW_KIND_METADATA,    .labels = true,       .weights = true,
        .base_margins = true, .label_bounds = true, .groups = true,
        .row_numbers = true,  .last_pass = true,    .states[PGW_STATE_MARGINS] = set->margins};

    PGW_TRY(pgw_iter_restart(set->iter, &walk, error));
    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(set->iter, &page, error));
        if (!page)
            return PGW_OK;
        PGW_TRY(add_page(self, page, error));
    }
}

static pgw_status finish(scoring *self, double *value, pgw_error *error)
{
    const pgw_custom_metric *metric = self->metric;
    pgw_engine *engine = self->set->info->engine;
    double means[PGW_TERMS_MAX] = {0};

    for (uint32_t i = 0; i <= self->terms; i++)
        PGW_TRY(pgw_exact_allreduce(engine, &self->sums[i], metric->name, error));
    for (uint32_t i = 0; i < self->terms; i++)
        means[i] = pgw_exact_value(&self->sums[i]) / pgw_exact_value(&self->sums[self->terms]);
    *value = means[0];
    if (metric->finish)
        PGW_TRY(metric->finish(metric->context, means, value, error));
    if (!isfinite(*value))
        return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s is not finite", metric->name);
    /* Or they would stop at different rounds. */
    return pgw_ranks_compare(engine, value, sizeof *value, metric->name, error);
}

pgw_status pgw_custom_metric_score(const pgw_custom_metric *metric, const pgw_custom_subject *set,
                                   pgw_metric *score, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_exact_sum *memory = NULL;

    PGW_TRY(pgw_alloc(set->info->engine, &memory, 1,
                      pgw_custom_metric_bytes(metric, set->loss, set->info), "metrics", error));

    scoring self = {metric, set, terms_of(metric), .sums = memory};

    self.page_terms = (double *)(self.sums + self.terms + 1);
    self.predictions = (float *)(self.page_terms + (size_t)self.terms * set->info->page_rows_max);
    *score = (pgw_metric){.higher_is_better = metric->higher_is_better};
    snprintf(score->name, sizeof score->name, "%s-%s", set->name, metric->name);
    PGW_TRY(add_pages(&self, error));
    return finish(&self, &score->value, error);
}
