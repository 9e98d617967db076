#include "rows/stored.h"

#include "objective/lambdarank.h"
#include "objective/metadata.h"
#include "rows/row_math.h"

#include <pagewood/ranks.h>

void pgw_stored_reserve(pgw_stored *self, pgw_fixed_memory *memory)
{
    const pgw_config *config = self->config;
    uint64_t group_rows = config->group_rows_max;

    if (group_rows)
        pgw_reserve(memory, &self->scratch, config->threads * group_rows, PGW_RANKING_ROW_BYTES);
    if (group_rows && config->loss.objective->discounts)
        pgw_reserve(memory, &self->discounts, group_rows, sizeof(double));
}

void pgw_stored_start(pgw_stored *self, double group_factor)
{
    self->group_factor = group_factor;
    if (self->discounts)
        pgw_fill_discounts(self->discounts, self->config->group_rows_max);
}

void pgw_stored_close(pgw_stored *self)
{
    pgw_free(self->discounts);
    pgw_free(self->scratch);
}

/* It must hold before the round's margins are known, so it cannot rest on those. */
static pgw_derivatives known_bound(const pgw_stored *self)
{
    const pgw_config *config = self->config;
    pgw_extremes extremes = {config->info->label_min, config->info->label_max,
                             .margin_bound = INFINITY, .group_factor = self->group_factor};

    if (config->options.gradients)
        return (pgw_derivatives){config->options.gradient_bound, config->options.gradient_bound};
    return pgw_bound_derivatives(&config->loss, &extremes);
}

bool pgw_stored_is_measured(const pgw_stored *self)
{
    pgw_derivatives bound = known_bound(self);

    return self->config->loss.stored && (bound.grad == 0 || !isfinite(bound.grad + bound.hess));
}

pgw_status pgw_stored_agree(pgw_stored *self, pgw_error *error)
{
    int64_t all[] = {self->largest[0], self->largest[1]};

    if (!pgw_stored_is_measured(self))
        return PGW_OK;
    PGW_TRY(pgw_allreduce(self->config->engine, all, 2, PGW_REDUCE_MAX, "gradients", error));
    self->largest[0] = (uint32_t)all[0];
    self->largest[1] = (uint32_t)all[1];
    return PGW_OK;
}

pgw_derivatives pgw_stored_bound(const pgw_stored *self)
{
    float largest[2];

    if (!pgw_stored_is_measured(self))
        return known_bound(self);
    memcpy(largest, self->largest, sizeof largest);
    return (pgw_derivatives){largest[0], largest[1]};
}

void pgw_stored_fit_options(const pgw_row_set *set, bool making, pgw_iter_options *options)
{
    bool callers = set->config->options.gradients;

    options->states[PGW_STATE_GRADIENTS] = set->gradients;
    options->states[PGW_STATE_WEIGHTS] = set->weights;
    options->writes[PGW_STATE_GRADIENTS] = making;
    options->labels = making;
    options->weights = making || !callers;
    options->base_margins |= making && callers;
    options->label_bounds =
        making && (callers || set->config->loss.objective->task == PGW_SURVIVAL);
    options->groups = making && pgw_gradients_need_host(set->config);
    options->row_numbers = making && callers;
}

static void raise_to(uint32_t *largest, uint32_t bits)
{
    uint32_t seen = __atomic_load_n(largest, __ATOMIC_RELAXED);

    while (seen < bits && !__atomic_compare_exchange_n(largest, &seen, bits, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED))
        continue;
}

static void measure(pgw_stored *self, const pgw_rows *rows)
{
    const float *weights = rows->page->states[PGW_STATE_WEIGHTS]; /* to leave out the surplus */
    uint32_t grad = 0;
    uint32_t hess = 0;

    for (size_t start = 0; start < self->config->loss.outputs * rows->stride;
         start += rows->stride) {
        for (uint32_t row = 0; row < rows->page->rows; row++) {
            if (!pgw_is_selected(rows->page->selected, row) || (weights && weights[row] == 0))
                continue;
            grad = MAX(grad, size_bits(rows->gradients[start + row]));
            hess = MAX(hess, size_bits(rows->hessians[start + row]));
        }
    }
    raise_to(&self->largest[0], grad);
    raise_to(&self->largest[1], hess);
}

static void rank_page(const pgw_stored *self, const pgw_rows *rows, uint32_t round, uint32_t thread)
{
    const pgw_groups *groups = &rows->page->groups;
    pgw_ranking ranking = {self->config->loss.parameters.rank, self->discounts, self->group_factor,
                           ~pgw_round_seed(self->config, round),
                           self->config->loss.objective->precisions};
    size_t scratch_bytes = (size_t)self->config->group_rows_max * PGW_RANKING_ROW_BYTES;

    for (uint32_t group = 0; group < groups->count; group++)
        if (pgw_is_selected(rows->page->selected, groups->offsets[group]))
            pgw_rank_group(&ranking, rows, group, self->scratch + thread * scratch_bytes);
}

void pgw_stored_make(pgw_stored *self, const pgw_rows *rows, uint32_t round, uint32_t thread)
{
    if (self->config->loss.objective->task == PGW_RANKING)
        rank_page(self, rows, round, thread);
    else
        self->kernels->store(&self->config->loss, rows);
    if (pgw_stored_is_measured(self))
        measure(self, rows);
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

static pgw_status check_answers(const pgw_stored *self, const pgw_rows *rows, uint32_t round,
                                uint32_t output, pgw_error *error)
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
            fault_of_pair(grads[row], hessians[row], self->config->options.gradient_bound);

        if (fault)
            return PGW_FAIL(
                error, PGW_ERR_INPUT,
                "the objective gave %s the gradient %g and the hessian %g (round %u, "
                "output %u), but %s",
                pgw_place_row(self->config->dataset, "training",
                              page->row_numbers ? page->row_numbers[row] : page->base_row + row,
                              place),
                grads[row], hessians[row], round, output, fault);
    }
    return PGW_OK;
}

pgw_status pgw_stored_ask_caller(pgw_stored *self, const pgw_rows *rows, uint32_t round,
                                 pgw_error *error)
{
    const pgw_train_options *options = &self->config->options;
    uint32_t outputs = self->config->loss.outputs;
    pgw_gradient_task task = {rows->page,    round,           outputs,       rows->stride,
                              rows->margins, rows->gradients, rows->hessians};
    pgw_error own = {.message = "the caller's objective failed"};

    /* What it leaves unset must not be the last round's, which a resumed run lacks. */
    memset(rows->gradients, 0, 2 * sizeof(float) * outputs * rows->stride);

    pgw_status status = options->gradients(options->gradients_context, &task, &own);

    if (status != PGW_OK)
        return PGW_FAIL(error, status, "%s", own.message);
    for (uint32_t output = 0; output < outputs; output++)
        PGW_TRY(check_answers(self, rows, round, output, error));
    if (pgw_stored_is_measured(self))
        measure(self, rows);
    return PGW_OK;
}
