/*
 * The likelihoods of counts and of survival times, for gradients and metrics alike. Like
 * arithmetic.h, they give the same bits everywhere.
 */
#ifndef PGW_BOOST_LIKELIHOODS_H
#define PGW_BOOST_LIKELIHOODS_H

#include "math/arithmetic.h"
#include "objective/objective.h"

#include <float.h>
#include <math.h>

/* XGBoost's limits for survival:aft. */
#define PGW_AFT_DERIVATIVE_MAX 15.0
#define PGW_AFT_HESSIAN_MIN 1e-16
#define PGW_AFT_LIKELIHOOD_MIN 1e-12

#define PGW_AFT_LARGE_TIME 1e6

/* Far beyond any count, and low enough for a weighted loss to be finite. */
#define PGW_POISSON_MARGIN_MAX 200.0

#define PGW_LOG_ROOT_TWO_PI 0.9189385332046728

typedef struct pgw_derivatives {
    double grad;
    double hess;
} pgw_derivatives;

/* The logarithm of count!, for any count from 0, by Stirling's series. */
PGW_ANYWHERE double pgw_log_factorial(double count)
{
    double x = count + 1;
    double skipped = 1;

    for (int step = 0; step < 16 && x < 16; step++)
        skipped *= x++;

    double r = 1 / (x * x);
    double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;

    return (x - 0.5) * pgw_log(x) - x + PGW_LOG_ROOT_TWO_PI + series - pgw_log(skipped);
}

/*
 * The negative log-likelihood of a count whose mean is e^margin. Its terms are as large as the
 * count and all but cancel, so each needs a double's digits.
 */
PGW_ANYWHERE double pgw_poisson_loss(float count, float margin)
{
    double log_mean = fmin((double)margin, PGW_POISSON_MARGIN_MAX);

    return pgw_log_factorial(count) + pgw_exp_double(log_mean) - count * log_mean;
}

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
PGW_ANYWHERE pgw_noise pgw_noise_at(pgw_distribution distribution, double z, bool tails)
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
typedef struct pgw_span {
    pgw_noise lower;
    pgw_noise upper;
    bool late; /* the whole span is later than the prediction */
    double mass;
} pgw_span;

/* A lower bound of 0 censors the time on the left, and an infinite upper one on the right. */
PGW_ANYWHERE pgw_span pgw_span_of(pgw_aft aft, float lower, float upper, float margin)
{
    pgw_span span = {{0, 0, 0, 0, 1}, {0, 0, 0, 1, 0}, false, 0};

    if (lower > 0) {
        double z = (pgw_log(lower) - margin) / aft.scale;

        span.lower = pgw_noise_at(aft.distribution, z, lower != upper);
        span.late = z > 0;
    }
    if (lower == upper)
        span.upper = span.lower;
    else if (upper <= FLT_MAX)
        span.upper = pgw_noise_at(aft.distribution, (pgw_log(upper) - margin) / aft.scale, true);
    span.mass =
        span.late ? span.lower.above - span.upper.above : span.upper.below - span.lower.below;
    return span;
}

/* The negative log-likelihood of a time from `lower` to `upper`: aft-nloglik. */
PGW_ANYWHERE double pgw_aft_loss(pgw_aft aft, float lower, float upper, float margin)
{
    pgw_span span = pgw_span_of(aft, lower, upper, margin);

    if (lower != upper)
        return -pgw_log(fmax(span.mass, PGW_AFT_LIKELIHOOD_MIN));
    /* A density falls with the size of the times, so for large ones its floor must too. */
    return -pgw_log(fmax(span.lower.density / ((double)aft.scale * lower),
                         PGW_AFT_LIKELIHOOD_MIN * fmin(1.0, PGW_AFT_LARGE_TIME / lower)));
}

PGW_ANYWHERE pgw_derivatives pgw_aft_derivatives(pgw_aft aft, float lower, float upper,
                                                 float margin)
{
    pgw_span span = pgw_span_of(aft, lower, upper, margin);
    /* An exact time; and in the limit, a span too far out or too thin to have a mass. */
    pgw_noise nearest = span.late ? span.lower : span.upper;
    pgw_derivatives d = {nearest.slope, nearest.curvature};

    if (span.mass > 1e-280) {
        double at_lower = span.lower.density / span.mass;
        double at_upper = span.upper.density / span.mass;

        d.grad = at_upper - at_lower;
        d.hess = d.grad * d.grad - (at_upper * span.upper.slope - at_lower * span.lower.slope);
    }
    d.grad = fmin(fmax(d.grad / aft.scale, -PGW_AFT_DERIVATIVE_MAX), PGW_AFT_DERIVATIVE_MAX);
    d.hess =
        fmin(fmax(d.hess / aft.scale / aft.scale, PGW_AFT_HESSIAN_MIN), PGW_AFT_DERIVATIVE_MAX);
    return d;
}

/* A page's bounds on its times. Where it has none, its labels serve. */
PGW_ANYWHERE const float *pgw_bounds_or_labels(const float *bounds, const float *labels)
{
    return bounds ? bounds : labels;
}

#endif
