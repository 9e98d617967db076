/*
 * Gradients that are row state. Those of counts, survival times, ranking and the caller's own
 * objective cost too much to make in every pass, or cannot be made row by row. So a round makes
 * them once, in the pass that brings the margins up to date.
 *
 * That is the pass of the roots' histograms, unless a pass must come before it: to find the largest
 * gradients where no bound is known, or to hand a device's margins to the host. Built-in gradients
 * are stored without their rows' weights, which the kernels apply.
 */
#include "train/trainer.h"

#include "objective/gradients.h"
#include "objective/lambdarank.h"

bool pgw_gradients_need_host(const pgw_trainer *trainer)
{
    return trainer->options.gradients || pgw_is_ranking(trainer->loss.objective);
}

/* On the size of every stored gradient and hessian; 0 if they have to be measured. */
static double known_bound(const pgw_trainer *trainer)
{
    if (trainer->options.gradients)
        return trainer->options.gradient_bound;
    if (pgw_is_ranking(trainer->loss.objective))
        return pgw_ranking_bound(trainer->loss.parameters.rank) * trainer->stored.group_factor;
    return trainer->loss.objective == PGW_AFT ? PGW_AFT_DERIVATIVE_MAX : 0;
}

bool pgw_gradients_are_measured(const pgw_trainer *trainer)
{
    return pgw_stores_gradients(trainer) && known_bound(trainer) == 0;
}

pgw_derivatives pgw_bound_stored(const pgw_trainer *trainer)
{
    float largest[2];

    if (!pgw_gradients_are_measured(trainer))
        return (pgw_derivatives){known_bound(trainer), known_bound(trainer)};
    memcpy(largest, trainer->stored.largest, sizeof largest);
    return (pgw_derivatives){largest[0], largest[1]};
}

void pgw_ask_for_gradients(const pgw_trainer *trainer, bool making, pgw_iter_options *options)
{
    bool callers = trainer->options.gradients;

    options->states[PGW_STATE_GRADIENTS] = trainer->stored.state;
    options->writes[PGW_STATE_GRADIENTS] = making;
    if (!trainer->updating && !making)
        options->states[PGW_STATE_MARGINS] = NULL;
    options->labels = making;
    options->weights = making || !callers;
    options->base_margins |= making && callers;
    options->label_bounds = making && (callers || trainer->loss.objective == PGW_AFT);
    options->groups = making && pgw_gradients_need_host(trainer);
}

static void raise_to(uint32_t *largest, uint32_t bits)
{
    uint32_t seen = __atomic_load_n(largest, __ATOMIC_RELAXED);

    while (seen < bits && !__atomic_compare_exchange_n(largest, &seen, bits, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED))
        continue;
}

static void measure(pgw_trainer *trainer, const pgw_rows *rows)
{
    uint32_t grad = 0;
    uint32_t hess = 0;

    for (size_t start = 0; start < trainer->loss.outputs * rows->stride; start += rows->stride) {
        for (uint32_t row = 0; row < rows->page->rows; row++) {
            if (!pgw_is_selected(rows->page->selected, row))
                continue;
            grad = MAX(grad, size_bits(rows->gradients[start + row]));
            hess = MAX(hess, size_bits(rows->hessians[start + row]));
        }
    }
    raise_to(&trainer->stored.largest[0], grad);
    raise_to(&trainer->stored.largest[1], hess);
}

static void rank_page(const pgw_trainer *trainer, const pgw_rows *rows, uint32_t thread)
{
    const pgw_groups *groups = &rows->page->groups;
    pgw_ranking ranking = {trainer->loss.parameters.rank, trainer->stored.discounts,
                           trainer->stored.group_factor, ~pgw_row_seed(trainer)};
    size_t scratch_bytes = (size_t)trainer->stored.group_rows_max * PGW_RANKING_ROW_BYTES;

    for (uint32_t group = 0; group < groups->count; group++)
        if (pgw_is_selected(rows->page->selected, groups->offsets[group]))
            pgw_rank_group(&ranking, rows, group, trainer->stored.scratch + thread * scratch_bytes);
}

static pgw_status make_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    pgw_trainer *trainer = context;
    const pgw_page *page = trainer->window.pages[number];
    pgw_rows rows = pgw_rows_of_page(trainer, page);

    (void)error;
    if (trainer->updating)
        pgw_update_margins(trainer, (uint32_t)number);
    if (trainer->options.gradients)
        return PGW_OK;
    if (pgw_is_ranking(trainer->loss.objective))
        rank_page(trainer, &rows, thread);
    else
        trainer->kernels->store(&trainer->loss, &rows);
    if (pgw_gradients_are_measured(trainer))
        measure(trainer, &rows);
    return PGW_OK;
}

/* NULL, or what the caller's objective must give instead. */
static const char *fault_of_pair(float grad, float hess, double bound)
{
    if (!isfinite(grad) || !isfinite(hess))
        return "both must be finite";
    if (hess < 0)
        return "a hessian must not be negative";
    return bound > 0 && fmaxf(fabsf(grad), hess) > (float)bound
               ? "neither may be larger than gradient_bound"
               : NULL;
}

static pgw_status check_answers(const pgw_trainer *trainer, const pgw_rows *rows, uint32_t output,
                                pgw_error *error)
{
    const pgw_page *page = rows->page;
    float *grads = rows->gradients + output * rows->stride;
    float *hessians = rows->hessians + output * rows->stride;
    char place[PGW_PLACE_BYTES];

    for (uint32_t row = 0; row < page->rows; row++) {
        /* The kernels go over these rows too. */
        if (!pgw_is_selected(page->selected, row))
            grads[row] = hessians[row] = 0;

        const char *fault =
            fault_of_pair(grads[row], hessians[row], trainer->options.gradient_bound);

        if (fault)
            return PGW_FAIL(
                error, PGW_ERR_INPUT,
                "the objective gave %s the gradient %g and the hessian %g (round %u, "
                "output %u), but %s",
                pgw_place_row(trainer->dataset, "training", page->base_row + row, place),
                grads[row], hessians[row], trainer->round.index, output, fault);
    }
    return PGW_OK;
}

static pgw_status ask_caller(pgw_trainer *trainer, const pgw_page *page, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    uint32_t outputs = trainer->loss.outputs;
    pgw_rows rows = pgw_rows_of_page(trainer, page);
    pgw_gradient_task task = {page,         trainer->round.index, outputs,      rows.stride,
                              rows.margins, rows.gradients,       rows.hessians};
    pgw_error own = {.message = "the caller's objective failed"};

    /* What it leaves unset must not be the last round's, which a resumed run lacks. */
    memset(rows.gradients, 0, 2 * sizeof(float) * outputs * rows.stride);

    pgw_status status = options->gradients(options->gradients_context, &task, &own);

    if (status != PGW_OK)
        return PGW_FAIL(error, status, "%s", own.message);
    for (uint32_t output = 0; output < outputs; output++)
        PGW_TRY(check_answers(trainer, &rows, output, error));
    if (pgw_gradients_are_measured(trainer))
        measure(trainer, &rows);
    return PGW_OK;
}

pgw_status pgw_make_gradients(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_window *window = &trainer->window;

    PGW_TRY(
        pgw_parallel(trainer->engine, trainer->threads, window->count, make_page, trainer, error));
    for (uint32_t i = 0; trainer->options.gradients && i < window->count; i++)
        PGW_TRY(ask_caller(trainer, window->pages[i], error));
    return PGW_OK;
}

static pgw_status find_largest_group(pgw_trainer *trainer, pgw_iter *iter, pgw_error *error)
{
    uint32_t *largest = &trainer->stored.group_rows_max;

    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(iter, &page, error));
        if (!page)
            return PGW_OK;
        for (const uint32_t *at = page->groups.offsets;
             at < page->groups.offsets + page->groups.count; at++)
            if (pgw_is_selected(page->selected, at[0]))
                *largest = MAX(*largest, at[1] - at[0]);
        PGW_TRY(pgw_progress(trainer->engine, "reading groups", page->base_row + page->rows,
                             trainer->info->table_rows, error));
    }
}

pgw_status pgw_measure_groups(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .groups = true, .last_pass = true};
    pgw_iter *iter = NULL;
    pgw_status status = pgw_iter_open(trainer->dataset, &options, &iter, error);

    if (status == PGW_OK)
        status = find_largest_group(trainer, iter, error);
    pgw_iter_close(iter);
    if (status != PGW_ERR_BUDGET)
        return status;
    /* The plan will refuse this budget too, and name one that is sure to do. */
    trainer->stored.group_rows_max = trainer->info->page_rows_max;
    return PGW_OK;
}
