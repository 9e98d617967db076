/*
 * Objectives: the labels that each accepts, where its margins start, its gradients, and what a
 * margin means. Code outside this folder goes by the properties in pgw_objective, never by which
 * objective it has. table.h says how to add one.
 *
 * 1. Gradients have the same bits on every processor and device: see math/arithmetic.h.
 * 2. No gradient or hessian is larger than pgw_bound_derivatives says. Fixed-point sums rely on it.
 * 3. An objective sees only labels that pgw_check_rows has passed, except in rows outside a view,
 *    whose gradients are ignored.
 */
#ifndef PGW_BOOST_OBJECTIVE_H
#define PGW_BOOST_OBJECTIVE_H

#include "math/arithmetic.h"

#include <float.h>
#include <math.h>
#include <pagewood/boost.h>

/* What the labels are. Each is a bit, so that a metric can list those that it suits. */
typedef enum pgw_task {
    PGW_REGRESSION = 1 << 0,
    PGW_BINARY = 1 << 1,     /* from 0 to 1; -1 stands for 0 */
    PGW_MULTICLASS = 1 << 2, /* class numbers; each class has an output */
    PGW_RANKING = 1 << 3,    /* relevance within query groups */
    PGW_SURVIVAL = 1 << 4,   /* bounds on a time */
} pgw_task;

/* How predictions follow from margins. */
typedef enum pgw_link {
    PGW_IDENTITY_LINK,
    PGW_LOGIT_LINK,
    PGW_LOG_LINK,
    PGW_SOFTMAX_LINK,
    PGW_ARGMAX_LINK, /* one value: the number of the highest margin */
    PGW_SORTED_LINK, /* the margins in rising order, so that quantiles do not cross */
} pgw_link;

/* Of the noise in the logarithm of a survival time. */
typedef enum pgw_distribution {
    PGW_NORMAL_NOISE,
    PGW_LOGISTIC_NOISE,
    PGW_EXTREME_NOISE,
} pgw_distribution;

typedef struct pgw_aft {
    uint32_t distribution; /* a pgw_distribution */
    float scale;
} pgw_aft;

typedef struct pgw_lambdarank {
    uint32_t pairs; /* the top rows that are paired with all; if `mean`, a row's random partners */
    uint32_t mean;  /* 0 or 1 */
    bool normalization;
    bool score_normalization;
    bool exp_gain;
} pgw_lambdarank;

typedef struct pgw_quantiles {
    uint32_t count;
    float alphas[PGW_QUANTILES_MAX]; /* rising, and then 0. Kernels have theirs in pgw_smoothing */
} pgw_quantiles;

/* The parameters of all objectives, as kernels read them and a model keeps them. */
typedef struct pgw_objective_parameters {
    float scale_pos_weight;
    float max_delta_step;
    float huber_slope;
    float tweedie_power;
    pgw_aft aft;
    pgw_lambdarank rank;
    pgw_quantiles quantiles; /* the median alone, unless the objective takes them */
} pgw_objective_parameters;

/*
 * Ties a line of the parameter table to a member of pgw_objective_parameters. That is a float for
 * a real number, a bool for a switch, and a uint32_t for a count or for the place of a choice.
 */
typedef struct pgw_objective_field {
    const char *name;
    size_t offset;
    bool in_checksum;  /* predictions or metrics depend on it */
    const char *noun;  /* for a choice, as in "... is not a distribution" */
    bool is_quantiles; /* it is a pgw_quantiles instead, and the parameter is a text */
} pgw_objective_field;

#define PGW_FIELD(member) .offset = offsetof(pgw_objective_parameters, member)
#define PGW_OBJECTIVE_FIELDS_MAX 7

typedef struct pgw_loss pgw_loss;

/* Any of the functions may be NULL. */
typedef struct pgw_objective {
    const char *name; /* XGBoost's */
    pgw_task task;
    pgw_link link;
    const char *metrics[3]; /* by default, up to a NULL; the last is XGBoost's */

    /* NULL for a label that it takes, or else what it needs. All labels must be finite besides. */
    const char *(*check_label)(const pgw_loss *loss, const pgw_info *data, float label);
    /* The base score, from the weighted mean label. Without one, margins start from 0. */
    double (*intercept)(const pgw_objective_parameters *parameters, double mean);
    bool starts_at_quantile; /* instead, each output starts at its weighted quantile of them */

    bool smoothed;        /* its gradients need a pgw_smoothing */
    bool by_quantile;     /* it has an output for each quantile of one label */
    bool several_targets; /* the caller's own gradients may give it several outputs */
    bool scalar;          /* its gradients do not vectorise, so rows outside a view are skipped */
    bool discounts;       /* it ranks by NDCG: see pgw_ranking */
    bool precisions;      /* it ranks by average precision */

    /* Its parameters, up to a NULL name. The model file has them in the object `json_key`. */
    pgw_objective_field fields[PGW_OBJECTIVE_FIELDS_MAX + 1];
    const char *json_key;
    const char *json_constant; /* a member before that, which only XGBoost reads */

    /* Fills in the defaults that depend on it, and checks what no range can. */
    pgw_status (*settle)(pgw_train_options *options, pgw_error *error);
    /* Warns of an initial model with other parameters. Without it, real ones are compared. */
    void (*warn_of_changes)(pgw_engine *engine, const pgw_objective_parameters *then,
                            const pgw_objective_parameters *now);
} pgw_objective;

/* How one output's loss is rounded off in one round; rows/smoother.h finds it. */
typedef struct pgw_smoothing {
    float alpha;
    float scale; /* of the gradients */
    float width; /* of the bend in the loss; above 0 */
} pgw_smoothing;

/* An objective in use. Kernels take it by value, and must not follow `objective`. */
struct pgw_loss {
    const pgw_objective *objective;
    pgw_objective_parameters parameters;
    uint32_t outputs;
    uint32_t formula; /* a PGW_FORMULA_ of table.h */
    bool stored;      /* gradients are row state, made once a round */
    bool normalized;  /* they need each row's softmax denominator */
    bool smoothed;    /* they need `smoothing` */

    const pgw_smoothing *smoothing; /* for each output, on the side that runs the kernels */

    /* The powers of two that put the round's gradients in fixed point; see rows/scales.c. */
    double grad_scale;
    double hess_scale;
    double coarse_below;
    double hess_bound;  /* on a row's hessian, with its weight */
    int64_t count_mask; /* the low bits of a hessian that count rows instead */
};

typedef struct pgw_derivatives {
    double grad;
    double hess;
} pgw_derivatives;

#define PGW_HESSIAN_MIN 1e-16F
#define PGW_ROUNDING_ROOM 1.001 /* in a bound that arithmetic in floats may pass */

/* What XGBoost asks of its plain losses before 3.1. */
#define PGW_PLAIN_LOSS_JSON "\"reg_loss_param\":{\"scale_pos_weight\":\"1\"}"

/* The columns that the gradients of one output depend on, for a run of rows. */
typedef struct pgw_gradient_inputs {
    const float *margins;
    const float *labels;
    const float *weights;
    const float *peaks; /* for PGW_MULTICLASS: each row's highest margin, */
    const float *sums;  /* and its sum of exp(margin - peak) */
    float output;
    const float *gradients; /* once they are stored, these two replace all but the weights */
    const float *hessians;
    const float *lower_bounds; /* for PGW_SURVIVAL */
    const float *upper_bounds;
    pgw_smoothing smoothing;
} pgw_gradient_inputs;

/* A row's residual over `unit`, limited so that its square is finite. */
PGW_KERNEL_INLINE float pgw_residual_in(float unit, const pgw_gradient_inputs *in, size_t i)
{
    float x = (in->margins[i] - in->labels[i]) / unit;

    x = x < -0x1p56F ? -0x1p56F : x;
    return x > 0x1p56F ? 0x1p56F : x;
}

/* Limits a size to what a stored gradient can hold. */
PGW_KERNEL_INLINE double pgw_storable(double size)
{
    return size < FLT_MAX ? size : FLT_MAX;
}

/* What is known of the training set without a look at its rows. */
typedef struct pgw_extremes {
    double label_min;
    double label_max;
    double base_margin;    /* of the first output, */
    double margin_bound;   /* and how far from it a margin can be: infinite for stored gradients */
    double group_factor;   /* pgw_ranking.factor */
    double residual_scale; /* the largest pgw_smoothing.scale */
} pgw_extremes;

/* The NAME_bound of stored gradients for which any bound would be far too loose. */
static inline pgw_derivatives pgw_no_bound(const pgw_objective_parameters *parameters,
                                           const pgw_extremes *extremes)
{
    (void)parameters;
    (void)extremes;
    return (pgw_derivatives){0, 0};
}

/* An intercept under PGW_LOG_LINK, for labels in any unit. */
static inline double pgw_positive_mean(const pgw_objective_parameters *parameters, double mean)
{
    (void)parameters;
    return mean > FLT_MIN ? mean : FLT_MIN;
}

/* The nearest to `probability` that is fit to start from. */
static inline double pgw_inner_probability(double probability)
{
    return fmin(fmax(probability, 1e-6), 1 - 1e-6);
}

/* Whether all outputs are of one label, and each then starts from an intercept of its own. */
static inline bool pgw_outputs_share_label(const pgw_loss *loss)
{
    return loss->objective->task == PGW_MULTICLASS ||
           (loss->objective->by_quantile && loss->outputs > 1);
}

/* By place in the table; NULL beyond its end. */
const pgw_objective *pgw_objective_at(size_t place);
const char *pgw_objective_name_at(size_t place);

/* NULL if there is none. */
const pgw_objective *pgw_objective_find(const char *name);

/* `custom`: the caller gives the gradients, and the objective only the link and the metrics. */
pgw_loss pgw_loss_of(const pgw_objective *objective, pgw_objective_parameters parameters,
                     uint32_t outputs, bool custom);

/* On the sizes of a row's derivatives before its weight. See table.h. */
pgw_derivatives pgw_bound_derivatives(const pgw_loss *loss, const pgw_extremes *extremes);

/* The base score of a training that was given `base_score`, which may be NaN. */
float pgw_base_score(const pgw_loss *loss, bool custom, double base_score, double mean_label);

/* A base score is a prediction. NULL if the objective can give this one, or else what it gives. */
const char *pgw_fault_of_score(const pgw_objective *objective, float score);
float pgw_margin_of_score(const pgw_objective *objective, float score);

/* Under the links of a whole row, one margin alone stays as it is. */
PGW_ANYWHERE float pgw_inverse_link(pgw_link link, float margin)
{
    if (link == PGW_LOGIT_LINK)
        return pgw_sigmoid(margin);
    return link == PGW_LOG_LINK ? pgw_exp(margin) : margin;
}

/* Turns a row's margins into its predictions, which under PGW_ARGMAX_LINK are only the first. */
void pgw_transform_row(pgw_link link, float *values, uint32_t outputs);

/* A page's bounds on its times. Where it has none, its labels serve. */
PGW_ANYWHERE const float *pgw_bounds_or_labels(const float *bounds, const float *labels)
{
    return bounds ? bounds : labels;
}

#endif
