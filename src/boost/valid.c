/*
 * Metrics on the validation set, whose margins are row state too. One pass a round; a device makes
 * it, and the host then scores the margins. Early stopping lets a metric decide the model, so its
 * sums are exact: no order or grouping of the rows can change them.
 */
#include "trainer.h"

#include "arithmetic.h"

#include <math.h>

#define LIMB_BITS 16
#define LIMBS (2048 / LIMB_BITS)

/* A sum of doubles, as one integer for each run of exponents. It has room for 2^59 terms. */
typedef struct exact_sum {
    pgw_wide_sum limbs[LIMBS];
} exact_sum;

typedef struct score {
    double loss;
    double mistakes;
} score;

typedef struct totals {
    exact_sum weight;
    exact_sum loss;
    exact_sum mistakes;
} totals;

typedef struct pgw_scorer {
    pgw_trainer *trainer;
    pgw_window window;
    totals sums;
} scoring;

/* A term is finite, and not subnormal: it is a product of a few float32 values. */
static inline void add_term(exact_sum *sum, double term)
{
    const uint64_t leading = UINT64_C(1) << 52;
    uint64_t bits;

    memcpy(&bits, &term, sizeof bits);

    uint32_t exponent = bits >> 52 & 2047;
    int64_t mantissa = exponent ? (int64_t)(bits % leading + leading) : 0;

    sum->limbs[exponent / LIMB_BITS] +=
        (pgw_wide_sum)(term < 0 ? -mantissa : mantissa) * (1 << exponent % LIMB_BITS);
}

static void add_sum(exact_sum *sum, const exact_sum *more)
{
    for (int i = 0; i < LIMBS; i++)
        sum->limbs[i] += more->limbs[i];
}

static double value_of(const exact_sum *sum)
{
    double value = 0;

    for (int i = 0; i < LIMBS; i++)
        value += ldexp((double)sum->limbs[i], i * LIMB_BITS - 1023 - 52);
    return value;
}

void pgw_add_trees(const pgw_trainer *trainer, const pgw_page *page, bool first, uint32_t thread)
{
    void *nodes = trainer->workspaces[thread].numbers;
    size_t stride = pgw_padded(page->rows);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_grower *grower = &trainer->growers[output];
        float *margins = (float *)page->states[PGW_STATE_MARGINS] + output * stride;

        for (uint32_t row = 0; first && row < page->rows; row++)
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
        return (score){(margin - label) * (margin - label), 0};
    if (loss->objective == PGW_LOGISTIC) {
        double y = MAX(label, 0);

        return (score){pgw_log(1.0 + pgw_exp(-fabsf(margins[0]))) + MAX(margin, 0) - y * margin,
                       margin > 0 ? 1 - y : y};
    }

    size_t best = 0;
    double sum = 0;

    for (size_t i = 1; i < loss->outputs; i++)
        best = margins[i * stride] > margins[best * stride] ? i : best;
    for (size_t i = 0; i < loss->outputs; i++)
        sum += pgw_exp(margins[i * stride] - margins[best * stride]);
    return (score){pgw_log(sum) + margins[best * stride] - margins[(size_t)label * stride],
                   (size_t)label != best};
}

static pgw_status score_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    scoring *self = context;
    pgw_trainer *trainer = self->trainer;
    const pgw_page *page = self->window.pages[number];
    const float *margins = page->states[PGW_STATE_MARGINS];
    totals own = {0};

    (void)error;
    if (!trainer->device)
        pgw_add_trees(trainer, page, trainer->round.index == 0, thread);
    for (uint32_t row = 0; row < page->rows; row++) {
        if (!pgw_is_selected(page->selected, row))
            continue;

        score one =
            score_row(&trainer->loss, margins + row, pgw_padded(page->rows), page->labels[row]);
        double weight = page->weights ? page->weights[row] : 1;

        add_term(&own.weight, weight);
        add_term(&own.loss, one.loss * weight);
        add_term(&own.mistakes, one.mistakes * weight);
    }
    pthread_mutex_lock(&trainer->lock);
    add_sum(&self->sums.weight, &own.weight);
    add_sum(&self->sums.loss, &own.loss);
    add_sum(&self->sums.mistakes, &own.mistakes);
    pthread_mutex_unlock(&trainer->lock);
    return PGW_OK;
}

static void report(pgw_trainer *trainer, const totals *sums)
{
    bool logistic = trainer->loss.objective == PGW_LOGISTIC;
    double loss = value_of(&sums->loss) / value_of(&sums->weight);
    double mistakes = value_of(&sums->mistakes) / value_of(&sums->weight);
    pgw_metric *metrics = trainer->metrics;

    trainer->round.metrics = metrics;
    trainer->round.metric_count = trainer->loss.objective == PGW_SQUARED_ERROR ? 1 : 2;
    if (trainer->loss.objective == PGW_SQUARED_ERROR) {
        metrics[0] = (pgw_metric){"valid-rmse", false, sqrt(loss)};
        return;
    }
    metrics[0] = logistic ? (pgw_metric){"valid-error", false, mistakes}
                          : (pgw_metric){"valid-merror", false, mistakes};
    metrics[1] = logistic ? (pgw_metric){"valid-logloss", false, loss}
                          : (pgw_metric){"valid-mlogloss", false, loss};
}

pgw_status pgw_begin_scoring(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = {trainer->device ? PGW_KIND_METADATA : PGW_KIND_GHIST,
                                .labels = true,
                                .weights = true,
                                .features = trainer->wanted,
                                .states = {trainer->valid_margins},
                                .writes = {!trainer->device},
                                .last_pass = true};

    PGW_TRY(pgw_grow(trainer->engine, &trainer->scorer, 1, sizeof(scoring), "metrics", error));
    *trainer->scorer = (scoring){.trainer = trainer};
    memset(trainer->wanted, 0, trainer->info->features);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_routes whole = trainer->growers[output].routes;

        whole.first = 0;
        pgw_routes_flag_features(&whole, trainer->wanted);
    }
    if (trainer->device)
        PGW_TRY(pgw_device_update_valid(trainer, error));
    return pgw_iter_restart(trainer->valid_iter, &options, error);
}

uint64_t pgw_scoring_rows(const pgw_trainer *trainer)
{
    return UINT64_C(2) * trainer->threads * pgw_dataset_info(trainer->options.valid)->page_rows_max;
}

pgw_status pgw_score_window(pgw_trainer *trainer, const pgw_window *window, pgw_error *error)
{
    trainer->scorer->window = *window;
    PGW_TRY(pgw_parallel(trainer->engine, trainer->threads, window->count, score_page,
                         trainer->scorer, error));
    return pgw_training_progress(trainer, error);
}

pgw_status pgw_end_scoring(pgw_trainer *trainer, pgw_error *error)
{
    (void)error;
    report(trainer, &trainer->scorer->sums);
    return PGW_OK;
}

void pgw_close_scoring(pgw_trainer *trainer)
{
    pgw_free(trainer->scorer);
}

pgw_status pgw_score_valid(pgw_trainer *trainer, pgw_error *error)
{
    pgw_window window;

    PGW_TRY(pgw_begin_scoring(trainer, error));
    do {
        PGW_TRY(
            pgw_iter_next_window(trainer->valid_iter, pgw_scoring_rows(trainer), &window, error));
        PGW_TRY(pgw_score_window(trainer, &window, error));
    } while (window.count > 0);
    return pgw_end_scoring(trainer, error);
}
