/* Prediction gives runs of rows. A walk over the metadata keeps up with it, and collects pages. */
#include "predict/evaluate.h"

#include "metric/metric.h"
#include "objective/metadata.h"
#include "objective/row_state.h"
#include "predict/predict.h"

#include <pagewood/ranks.h>

typedef struct margin_reader {
    const pgw_model *model;
    pgw_dataset *dataset;
    bool no_base_margin;
    pgw_iter *iter;
    const pgw_page *page;
    uint32_t row; /* the next of the page that is to be predicted */

    /* All NULL if the margins go to the row state. */
    const pgw_loss *loss;
    const pgw_metric_list *metrics;
    pgw_scorer *scorer;
    float *margins;
} margin_reader;

pgw_status pgw_check_classes(const pgw_model *model, const pgw_info *data, pgw_error *error)
{
    const char *name;

    if (!pgw_has_named_classes(model->schema) && !pgw_has_named_classes(data->schema))
        return PGW_OK;
    if (data->has_labels && pgw_schema_category(model->schema, PGW_LABEL, 0) &&
        !pgw_schema_category(data->schema, PGW_LABEL, 0))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the model's classes have names, such as \"%s\", but the labels are numbers",
            pgw_schema_category(model->schema, PGW_LABEL, 0));
    for (uint32_t code = 0; (name = pgw_schema_category(data->schema, PGW_LABEL, code)); code++) {
        uint32_t known = pgw_schema_find_category(model->schema, PGW_LABEL, name, strlen(name));

        if (known == PGW_NONE)
            return PGW_FAIL(error, PGW_ERR_INPUT, "the model has no class \"%s\"", name);
        if (known != code)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "\"%s\" is class %u of the model, but class %u of the data: build the "
                            "data with the model's schema, or its training set as reference",
                            name, known, code);
    }
    return PGW_OK;
}

void pgw_warn_of_lost_bounds(const pgw_model *model, const pgw_info *data)
{
    if (model->objective->task == PGW_SURVIVAL && *model->record.facts[PGW_FACT_BOUNDS].text &&
        !pgw_has_bounds(data))
        pgw_report(data->engine, PGW_LEVEL_WARNING,
                   "the model was trained with bounds on its times and these rows have none, so "
                   "no time counts as censored: name the bounds' columns when the rows are read");
}

/* Moves on to a row that is selected, or to the end, and scores each page that it leaves. */
static pgw_status seek_row(margin_reader *self, pgw_error *error)
{
    while (self->page) {
        while (self->row < self->page->rows && !pgw_is_selected(self->page->selected, self->row))
            self->row++;
        if (self->row < self->page->rows)
            break;
        if (self->scorer) {
            PGW_TRY(pgw_check_rows(self->loss, self->dataset, "evaluation", self->page, error));
            PGW_TRY(pgw_metrics_check_rows(self->metrics, self->loss, self->dataset, "evaluation",
                                           self->page, error));
            PGW_TRY(pgw_scorer_add(self->scorer, self->page, self->margins, 0, error));
        }
        self->row = 0;
        PGW_TRY(pgw_iter_next(self->iter, &self->page, error));
    }
    return PGW_OK;
}

static pgw_status take_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                            pgw_error *error)
{
    margin_reader *self = context;

    (void)base_row;
    for (uint32_t i = 0; i < rows; i++) {
        float *margins = self->margins ? self->margins : self->page->states[PGW_STATE_MARGINS];

        for (uint32_t output = 0; output < self->model->outputs; output++)
            margins[output * pgw_padded(self->page->rows) + self->row] = *values++;
        self->row++;
        PGW_TRY(seek_row(self, error));
    }
    return PGW_OK;
}

/* The first page is taken first, so that prediction leaves room for one. */
static pgw_status follow(margin_reader *self, pgw_error *error)
{
    pgw_predict_options options = {.margins = true,
                                   .on_rows = take_rows,
                                   .context = self,
                                   .no_base_margin = self->no_base_margin};

    PGW_TRY(pgw_iter_next(self->iter, &self->page, error));
    PGW_TRY(seek_row(self, error));
    return pgw_predict(self->model, self->dataset, &options, error);
}

pgw_status pgw_predict_into_state(const pgw_model *model, pgw_dataset *dataset, pgw_iter *iter,
                                  pgw_error *error)
{
    return follow(&(margin_reader){model, dataset, .no_base_margin = true, .iter = iter}, error);
}

static pgw_status score(margin_reader *self, pgw_metric *metrics, pgw_error *error)
{
    const pgw_metric_list *list = self->metrics;
    const pgw_loss *loss = self->loss;
    const pgw_info *data = pgw_dataset_info(self->dataset);
    pgw_iter_options walk = pgw_scorer_walk(list);
    uint64_t margins = pgw_padded(data->page_rows_max) * loss->outputs;
    uint64_t least = pgw_scorer_bytes(list, data, 1) + margins * sizeof(float) +
                     data->page_bytes_max[PGW_KIND_METADATA] +
                     pgw_prediction_bytes(self->model, data);

    walk.label_bounds =
        loss->objective->task == PGW_SURVIVAL; /* to be checked, whatever the metrics */
    PGW_TRY(pgw_ranks_compare_models(data->engine, self->model, error));
    PGW_TRY(pgw_check_classes(self->model, data, error));
    PGW_TRY(pgw_metrics_check(list, loss, data, "the data", error));
    pgw_warn_of_lost_bounds(self->model, data);
    PGW_TRY(pgw_require(data->engine, least, "evaluation", error));
    PGW_TRY(pgw_scorer_open(list, loss, data, 1, least, &self->scorer, error));
    PGW_TRY(pgw_alloc(data->engine, &self->margins, margins, sizeof(float), "metrics", error));
    PGW_TRY(pgw_iter_open(self->dataset, &walk, &self->iter, error));
    PGW_TRY(follow(self, error));
    return pgw_scorer_finish(self->scorer, "", metrics, error);
}

pgw_status pgw_evaluate(const pgw_model *model, pgw_dataset *dataset, const char *const *names,
                        pgw_metric metrics[PGW_METRICS_MAX], uint32_t *count, pgw_error *error)
{
    return pgw_evaluate_with(model, dataset, &(pgw_evaluate_options){.names = names}, metrics,
                             count, error);
}

pgw_status pgw_evaluate_with_sized(const pgw_model *model, pgw_dataset *dataset,
                                   const pgw_evaluate_options *options, size_t size,
                                   pgw_metric metrics[PGW_METRICS_MAX], uint32_t *count,
                                   pgw_error *error)
{
    const pgw_info *data = pgw_dataset_info(dataset);
    pgw_loss loss = pgw_loss_of(model->objective, model->parameters, model->outputs, false);
    pgw_metric_list list;
    margin_reader self = {model, dataset, .loss = &loss, .metrics = &list};
    pgw_evaluate_options given;

    *count = 0;
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    self.no_base_margin = given.no_base_margin;
    PGW_TRY(pgw_metrics_parse(given.names, &loss, &list, error));
    pgw_ranks_begin(data->engine);

    pgw_status status = score(&self, metrics, error);

    status = pgw_ranks_end(data->engine, status, "evaluation", error);
    pgw_iter_close(self.iter);
    pgw_free(self.margins);
    pgw_scorer_close(self.scorer);
    if (status == PGW_OK)
        *count = list.count;
    return status;
}
