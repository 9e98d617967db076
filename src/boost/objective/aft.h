/* survival:aft: the logarithm of a time is its margin plus noise, and the time may be censored. */
#ifndef PGW_BOOST_AFT_H
#define PGW_BOOST_AFT_H

#include "objective/objective.h"

#include <float.h>
#include <math.h>

/* XGBoost's limits for survival:aft. */
#define PGW_AFT_DERIVATIVE_MAX 15.0
#define PGW_AFT_HESSIAN_MIN 1e-16
#define PGW_AFT_LIKELIHOOD_MIN 1e-12

#define PGW_AFT_LARGE_TIME 1e6

/* A distribution at one point. Both tails are kept, since neither gives the other's digits. */
typedef struct pgw_noise {
    double density;
    double slope;     /* of the density's logarithm, */
    double curvature; /* and minus the slope of that */
    double below;
    double above;
} pgw_noise;

/* The normal distribution's mass above z, which is not negative and has this density. */
PGW_ANYWHERE double pgw_normal_tail(double z, double density)
{
    double sum = z;

    if (z >= 3) {
        for (int k = 40; k > 0; k--)
            sum = z + k / sum;
        return density / sum;
    }

    double term = z;

    for (int k = 3; term > sum * 0x1p-54; k += 2) {
        term *= z * z / k;
        sum += term;
    }
    return 0.5 - density * sum;
}

/* Without `tails`, those may be left out. */
PGW_ANYWHERE pgw_noise pgw_noise_at(uint32_t distribution, double z, bool tails)
{
    pgw_noise at = {0, -z, 1, 0, 0};
    double tail;

    if (distribution == PGW_EXTREME_NOISE) {
        double w = pgw_exp_double(z);

        at.above = pgw_exp_double(-w);
        at.below = w < 1e-3 ? w * (1 - w / 2 * (1 - w / 3 * (1 - w / 4))) : 1 - at.above;
        at.density = w * at.above;
        at.slope = 1 - w;
        at.curvature = w;
        return at;
    }
    if (distribution == PGW_LOGISTIC_NOISE) {
        double w = pgw_exp_double(-fabs(z));

        tail = w / (1 + w);
        at.density = tail / (1 + w);
        at.slope = z < 0 ? 1 - 2 * tail : 2 * tail - 1;
        at.curvature = 2 * at.density;
    } else {
        at.density = pgw_exp_double(-z * z / 2 - PGW_LOG_ROOT_TWO_PI);
        tail = tails ? pgw_normal_tail(fabs(z), at.density) : 0;
    }
    at.below = z < 0 ? tail : 1 - tail;
    at.above = z < 0 ? 1 - tail : tail;
    return at;
}

/* The noise at the ends of a time's bounds, and its mass between them. */
typedef struct pgw_interval {
    pgw_noise lower;
    pgw_noise upper;
    bool late; /* the whole interval is later than the prediction */
    double mass;
} pgw_interval;

/* A lower bound of 0 censors the time on the left, and an infinite upper one on the right. */
PGW_ANYWHERE pgw_interval pgw_interval_of(pgw_aft aft, float lower, float upper, float margin)
{
    pgw_interval times = {{0, 0, 0, 0, 1}, {0, 0, 0, 1, 0}, false, 0};

    if (lower > 0) {
        double z = (pgw_log(lower) - margin) / aft.scale;

        times.lower = pgw_noise_at(aft.distribution, z, lower != upper);
        times.late = z > 0;
    }
    if (lower == upper)
        times.upper = times.lower;
    else if (upper <= FLT_MAX)
        times.upper = pgw_noise_at(aft.distribution, (pgw_log(upper) - margin) / aft.scale, true);
    times.mass =
        times.late ? times.lower.above - times.upper.above : times.upper.below - times.lower.below;
    return times;
}

/* The negative log-likelihood of a time from `lower` to `upper`: aft-nloglik. */
PGW_ANYWHERE double pgw_aft_loss(pgw_aft aft, float lower, float upper, float margin)
{
    pgw_interval times = pgw_interval_of(aft, lower, upper, margin);

    if (lower != upper)
        return -pgw_log(fmax(times.mass, PGW_AFT_LIKELIHOOD_MIN));
    /* A density falls with the size of the times, so for large ones its floor must too. */
    return -pgw_log(fmax(times.lower.density / ((double)aft.scale * lower),
                         PGW_AFT_LIKELIHOOD_MIN * fmin(1.0, PGW_AFT_LARGE_TIME / lower)));
}

PGW_ANYWHERE pgw_derivatives pgw_aft_derivatives(pgw_aft aft, float lower, float upper,
                                                 float margin)
{
    pgw_interval times = pgw_interval_of(aft, lower, upper, margin);
    /* An exact time; and in the limit, an interval too far out or too thin to have a mass. */
    pgw_noise nearest = times.late ? times.lower : times.upper;
    pgw_derivatives d = {nearest.slope, nearest.curvature};

    if (times.mass > 1e-280) {
        double at_lower = times.lower.density / times.mass;
        double at_upper = times.upper.density / times.mass;

        d.grad = at_upper - at_lower;
        d.hess = d.grad * d.grad - (at_upper * times.upper.slope - at_lower * times.lower.slope);
    }
    d.grad = fmin(fmax(d.grad / aft.scale, -PGW_AFT_DERIVATIVE_MAX), PGW_AFT_DERIVATIVE_MAX);
    d.hess =
        fmin(fmax(d.hess / aft.scale / aft.scale, PGW_AFT_HESSIAN_MIN), PGW_AFT_DERIVATIVE_MAX);
    return d;
}

PGW_KERNEL_INLINE pgw_derivatives aft_derive(const pgw_objective_parameters *parameters,
                                             const pgw_gradient_inputs *in, size_t i)
{
    return pgw_aft_derivatives(parameters->aft, in->lower_bounds[i], in->upper_bounds[i],
                               in->margins[i]);
}

#ifndef __cplusplus
/* By pgw_distribution. */
static inline const char *pgw_distribution_name(size_t place)
{
    static const char *const names[] = {"normal", "logistic", "extreme"};

    return place < sizeof names / sizeof *names ? names[place] : NULL;
}

static inline pgw_derivatives aft_bound(const pgw_objective_parameters *parameters,
                                        const pgw_extremes *extremes)
{
    (void)parameters;
    (void)extremes;
    return (pgw_derivatives){PGW_AFT_DERIVATIVE_MAX, PGW_AFT_DERIVATIVE_MAX};
}

static inline double aft_intercept(const pgw_objective_parameters *parameters, double mean)
{
    (void)parameters;
    (void)mean;
    return 0.5;
}

static inline void aft_warn(pgw_engine *engine, const pgw_objective_parameters *then,
                            const pgw_objective_parameters *now)
{
    if (then->aft.distribution != now->aft.distribution || then->aft.scale != now->aft.scale)
        pgw_report(engine, PGW_LEVEL_WARNING,
                   "the initial model has the %s distribution with scale %g, and this run has the "
                   "%s with %g",
                   pgw_distribution_name(then->aft.distribution), then->aft.scale,
                   pgw_distribution_name(now->aft.distribution), now->aft.scale);
}

static const pgw_objective aft_objective = {
    .name = "survival:aft",
    .task = PGW_SURVIVAL,
    .link = PGW_LOG_LINK,
    .metrics = {"aft-nloglik"},
    .intercept = aft_intercept,
    .scalar = true,
    .fields = {{"aft_loss_distribution", PGW_FIELD(aft.distribution), .in_checksum = true,
                .noun = "a distribution"},
               {"aft_loss_distribution_scale", PGW_FIELD(aft.scale), .in_checksum = true}},
    .json_key = "aft_loss_param",
    .warn_of_changes = aft_warn,
};
#endif

#endif
