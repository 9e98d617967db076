/* Metrics on the validation set, whose margins are row state too. One pass a round; a device
 * makes it, and the host then scores the margins. */
#include "trainer.h"

#include "arithmetic.h"

#include <math.h>

typedef struct score {
    double weight;
    double loss;
    double mistakes;
} score;

typedef struct scoring {
    const pgw_trainer *trainer;
    pgw_window window;
    score pages[PGW_WINDOW_PAGES_MAX];
} scoring;

static void add_trees(const pgw_trainer *trainer, const pgw_page *page, void *nodes)
{
    size_t stride = pgw_padded(page->rows);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_grower *grower = &trainer->growers[output];
        float *margins = (float *)page->states[0] + output * stride;

        for (uint32_t row = 0; trainer->round.index == 0 && row < page->rows; row++)
            margins[row] = grower->base_margin;
        memset(nodes, 0, stride * trainer->node_bytes);
        pgw_partition(page, grower->routes.splits, 0, grower->routes.count, nodes,
                      trainer->node_bytes);
        trainer->kernels->add_leaves(nodes, trainer->node_bytes, page->rows, grower->routes.values,
                                     margins);
    }
}

static score score_row(const pgw_loss *loss, const float *margins, size_t stride, float label)
{
    double margin = margins[0];

    if (loss->objective == PGW_SQUARED_ERROR)
        return (score){1, (margin - label) * (margin - label), 0};
    if (loss->objective == PGW_LOGISTIC) {
        double y = MAX(label, 0);

        return (score){1, pgw_log(1.0 + pgw_exp(-fabsf(margins[0]))) + MAX(margin, 0) - y * margin,
                       margin > 0 ? 1 - y : y};
    }

    size_t best = 0;
    double sum = 0;

    for (size_t i = 1; i < loss->outputs; i++)
        best = margins[i * stride] > margins[best * stride] ? i : best;
    for (size_t i = 0; i < loss->outputs; i++)
        sum += pgw_exp(margins[i * stride] - margins[best * stride]);
    return (score){1, pgw_log(sum) + margins[best * stride] - margins[(size_t)label * stride],
                   (size_t)label != best};
}

static void add_score(score *sum, score more, double weight)
{
    sum->weight += more.weight * weight;
    sum->loss += more.loss * weight;
    sum->mistakes += more.mistakes * weight;
}

static pgw_status score_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    scoring *self = context;
    const pgw_page *page = self->window.pages[number];
    const float *margins = page->states[0];
    score sum = {0};

    (void)error;
    if (!self->trainer->device)
        add_trees(self->trainer, page, self->trainer->workspaces[thread].numbers);
    for (uint32_t row = 0; row < page->rows; row++)
        add_score(&sum,
                  score_row(&self->trainer->loss, margins + row, pgw_padded(page->rows),
                            page->labels[row]),
                  page->weights ? page->weights[row] : 1);
    self->pages[number] = sum;
    return PGW_OK;
}

static void report(pgw_trainer *trainer, score sum)
{
    bool logistic = trainer->loss.objective == PGW_LOGISTIC;
    pgw_metric *metrics = trainer->metrics;

    trainer->round.metrics = metrics;
    trainer->round.metric_count = trainer->loss.objective == PGW_SQUARED_ERROR ? 1 : 2;
    if (trainer->loss.objective == PGW_SQUARED_ERROR) {
        metrics[0] = (pgw_metric){"valid-rmse", sqrt(sum.loss / sum.weight)};
        return;
    }
    metrics[0] = (pgw_metric){logistic ? "valid-logloss" : "valid-mlogloss", sum.loss / sum.weight};
    metrics[1] = (pgw_metric){logistic ? "valid-error" : "valid-merror", sum.mistakes / sum.weight};
}

pgw_status pgw_score_valid(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = {trainer->device ? PGW_KIND_METADATA : PGW_KIND_GHIST,
                                .labels = true,
                                .weights = true,
                                .features = trainer->wanted,
                                .states = {trainer->valid_margins},
                                .writes = {!trainer->device},
                                .last_pass = true};
    uint64_t window_rows =
        UINT64_C(2) * trainer->threads * pgw_dataset_info(trainer->options.valid)->page_rows_max;
    scoring self = {.trainer = trainer};
    score sum = {0};

    memset(trainer->wanted, 0, trainer->info->features);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_routes whole = trainer->growers[output].routes;

        whole.first = 0;
        pgw_routes_flag_features(&whole, trainer->wanted);
    }
    if (trainer->device)
        PGW_TRY(pgw_device_update_valid(trainer, error));
    PGW_TRY(pgw_iter_restart(trainer->valid_iter, &options, error));
    do {
        PGW_TRY(pgw_iter_next_window(trainer->valid_iter, window_rows, &self.window, error));
        PGW_TRY(pgw_parallel(trainer->engine, trainer->threads, self.window.count, score_page,
                             &self, error));
        PGW_TRY(pgw_progress(trainer->engine, "training", trainer->round.index,
                             trainer->options.rounds, error));
        for (uint32_t i = 0; i < self.window.count; i++)
            add_score(&sum, self.pages[i], 1);
    } while (self.window.count > 0);
    report(trainer, sum);
    return PGW_OK;
}
