/*
 * The scales of a round's fixed-point sums: one for the gradients, and one for the hessians.
 *
 * As a rule they come from a bound on every row's pair, which takes no look at the rows. An
 * outlier, a few heavy rows or a fit that has left the bound far behind makes that too coarse: over
 * a quarter of the values that are not 0 are left with few digits. Then the scales come from the
 * sums of the values' sizes instead, so that a node's sums are as fine as 64 bits allow.
 *
 * The roots' pass tells whether the bound will do. If not, a pass counts the values by exponent,
 * and the roots are summed again. The next round then begins with that count, which tells it too.
 * Either way the scales follow from the round's pairs alone, so a resumed run finds the same.
 */
#include "train/trainer.h"

#include "objective/gradients.h"

#define ROW_BITS_MAX 50 /* under a bound; few rows gain nothing from more */

/* A value is coarse if it has fewer bits than this, and is further below the bound than rounding
 * to float32 would explain. */
#define COARSE_BITS 16
#define BELOW_BOUND_BITS 22

double pgw_scale_for(double bound, int bits)
{
    int exponent;

    frexp(bound, &exponent);
    return ldexp(1, bits - exponent);
}

double pgw_largest_weight(const pgw_trainer *trainer, const pgw_info *info)
{
    return info->weight_max * fmax(trainer->loss.parameters.scale_pos_weight, 1);
}

/* On the sizes of a row's gradient and hessian, before its weight. */
static pgw_derivatives bound_derivatives(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;
    const pgw_grower *first = &trainer->growers[0];

    if (pgw_stores_gradients(trainer))
        return pgw_bound_stored(trainer);
    if (trainer->loss.formula != PGW_SQUARED_PAIRS)
        return (pgw_derivatives){1, 0.5};
    return (pgw_derivatives){first->reach +
                                 fmax(fabs((double)info->label_max - first->base_margin),
                                      fabs((double)info->label_min - first->base_margin)),
                             1};
}

static void set_scales(pgw_trainer *trainer, double grad_scale, double hess_scale)
{
    trainer->loss.grad_scale = grad_scale;
    trainer->loss.hess_scale = hess_scale;
    trainer->rules.grad_unit = 1 / grad_scale;
    trainer->rules.hess_unit = 1 / hess_scale;
}

/* The bounds depend only on the objective, the metadata, the trees so far and the row count. */
static void scale_by_bounds(pgw_trainer *trainer)
{
    int bits = MIN(ROW_BITS_MAX, __builtin_clzll(trainer->info->all_rows) - 2);
    pgw_derivatives bound = bound_derivatives(trainer);
    double weight = trainer->options.gradients ? 1 : pgw_largest_weight(trainer, trainer->info);

    /* Gradient-based sampling lifts a row's importance to the threshold at most. */
    set_scales(trainer, pgw_scale_for(fmax(bound.grad * weight, 2.0 * trainer->threshold), bits),
               pgw_scale_for(fmax(bound.hess * weight, 4.0 * trainer->threshold), bits));
    trainer->loss.coarse_below = ldexp(1, MIN(COARSE_BITS, bits - BELOW_BOUND_BITS));
}

/* What the counts of one kind of value say. */
typedef struct sizes {
    int64_t votes;
    double sum; /* no less than that of the values' sizes */
} sizes;

static sizes read_counts(const uint64_t *counts, double scale, double coarse_below)
{
    sizes all = {0};

    for (int i = 1; i < PGW_EXPONENTS; i++) {
        double least = ldexp(1, i - PGW_EXPONENTS / 2);

        all.votes += (int64_t)counts[i] * vote(least * scale, coarse_below);
        all.sum += (double)counts[i] * 2 * least;
    }
    return all;
}

/* A bit is left for the rounding of each value. */
static double finest_scale(sizes all, double scale)
{
    return all.sum > 0 ? fmax(scale, pgw_scale_for(all.sum, 62)) : scale;
}

/* Whether nearly all values that are not 0 are less than 1 in fixed point. */
static bool most_are_lost(const uint64_t *counts, double scale)
{
    int64_t lead = 0;

    for (int i = 1; i < PGW_EXPONENTS; i++)
        lead += (int64_t)counts[i] * (ldexp(scale, i - PGW_EXPONENTS / 2) < 1 ? 1 : -15);
    return lead > 0;
}

static pgw_status scale_by_counts(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_loss *loss = &trainer->loss;
    pgw_scales *scales = &trainer->scales;
    uint64_t *counts = trainer->census;

    if (trainer->device)
        PGW_TRY(pgw_device_end_census(trainer, PGW_SIZE_COUNTS, error));
    PGW_TRY(pgw_allreduce(trainer->engine, (int64_t *)counts, PGW_SIZE_COUNTS, PGW_REDUCE_SUM,
                          "gradients", error));

    sizes grads = read_counts(counts, loss->grad_scale, loss->coarse_below);
    sizes hessians = read_counts(counts + PGW_EXPONENTS, loss->hess_scale, loss->coarse_below);

    scales->were_coarse = grads.votes > 0 || hessians.votes > 0;
    if (scales->were_coarse)
        set_scales(trainer, finest_scale(grads, loss->grad_scale),
                   finest_scale(hessians, loss->hess_scale));
    scales->lose_rows = most_are_lost(counts, loss->grad_scale) ||
                        most_are_lost(counts + PGW_EXPONENTS, loss->hess_scale);
    pgw_free(counts);
    trainer->census = NULL;
    return pgw_grow_trees(trainer, error);
}

static pgw_status count_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    pgw_trainer *trainer = context;
    uint64_t counts[PGW_SIZE_COUNTS] = {0};

    (void)thread, (void)error;
    pgw_prepare_page(trainer, (uint32_t)page);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        trainer->kernels->count_exponents(&trainer->loss, &trainer->rows[page], output, counts);
    for (uint32_t i = 0; i < PGW_SIZE_COUNTS; i++)
        if (counts[i])
            __atomic_fetch_add(&trainer->census[i], counts[i], __ATOMIC_RELAXED);
    return PGW_OK;
}

pgw_status pgw_count_exponents(pgw_trainer *trainer, pgw_error *error)
{
    trainer->scales.voting = false;
    return pgw_await_census(trainer, PGW_SIZE_COUNTS, count_page, pgw_device_count_exponents,
                            scale_by_counts, error);
}

/*
 * The other objectives' values are a share of their row's weight. One that is small beside that is
 * of a row that has been fitted, and needs no digits.
 */
static bool may_be_coarse(const pgw_trainer *trainer)
{
    return trainer->scales.uneven_start || trainer->options.gradients ||
           trainer->loss.objective == PGW_SQUARED_ERROR || trainer->loss.objective == PGW_POISSON;
}

pgw_status pgw_choose_scales(pgw_trainer *trainer, pgw_error *error)
{
    bool were_coarse = trainer->scales.were_coarse;

    scale_by_bounds(trainer);
    trainer->scales.voting = may_be_coarse(trainer);
    trainer->scales.votes = (pgw_pair){0};
    return (were_coarse ? pgw_count_exponents : pgw_grow_trees)(trainer, error);
}

pgw_status pgw_count_votes(pgw_trainer *trainer, bool *coarse, pgw_error *error)
{
    pgw_scales *scales = &trainer->scales;

    *coarse = false;
    if (!scales->voting)
        return PGW_OK;
    scales->voting = false;
    if (trainer->device)
        PGW_TRY(pgw_device_take_votes(trainer, error));

    int64_t votes[] = {scales->votes.grad, scales->votes.hess};

    PGW_TRY(pgw_allreduce(trainer->engine, votes, 2, PGW_REDUCE_SUM, "gradients", error));
    *coarse = votes[0] > 0 || votes[1] > 0;
    return PGW_OK;
}
