/* What a metric's file defines, and what it is given to score. */
#ifndef PGW_BOOST_TYPE_H
#define PGW_BOOST_TYPE_H

#include "math/exact_sum.h"
#include "math/sort_descending.h"
#include "metric/auc.h"
#include "metric/metric.h"

#include <sys/param.h>

typedef struct pgw_mean {
    pgw_exact_sum total;
    pgw_exact_sum weight;
} pgw_mean;

/* A page, with the margins of one of its rows `stride` apart, and its labels `targets` apart. */
typedef struct pgw_scored {
    const pgw_loss *loss;
    const pgw_metric_spec *spec;
    const pgw_page *page;
    const float *margins;
    size_t stride;
    const float *labels;
    size_t targets;
    uint64_t *sort_keys; /* by group: room for one for each row */
    pgw_task task;       /* these two are the objective's */
    pgw_link link;
} pgw_scored;

struct pgw_metric_type {
    const char *name; /* XGBoost's */
    unsigned tasks;   /* that it suits. It also suits any objective that has it by default. */
    bool higher_is_better;
    bool several_targets;   /* it is then the mean over those too */
    bool several_quantiles; /* it reads all their outputs itself */
    bool of_log_mean;       /* it suits every regression whose margin is the logarithm of a mean */
    bool by_bounds;         /* it reads the bounds of labels */

    /* "NAME@K" if it scores query groups. Its name may then end in "@K" and "-". */
    const char *by_group;
    const char *by_power; /* likewise "NAME@P", for the power of a variance */

    /* Unless NULL: NULL if it can score these labels, or else what it needs. */
    const char *(*check_labels)(const pgw_loss *loss, const pgw_info *data);
    const char *(*check_label)(float label); /* likewise for each row */

    /* It has one of these two: it is a weighted mean, or the area under a curve. */
    void (*add_to_mean)(const pgw_scored *rows, pgw_mean *mean);
    pgw_status (*add_to_curve)(const pgw_scored *rows, pgw_auc *curve, pgw_error *error);

    pgw_curve curve;               /* that the points are of */
    double (*finish)(double mean); /* unless NULL */
};

#define PGW_ANY_TASK (~0U)

static inline float weight_of(const pgw_scored *rows, uint32_t row)
{
    return rows->page->weights ? rows->page->weights[row] : 1;
}

static inline float label_of(const pgw_scored *rows, uint32_t row)
{
    float label = rows->labels[row * rows->targets];

    return rows->task == PGW_BINARY ? MAX(label, 0) : label;
}

static inline float margin_of(const pgw_scored *rows, uint32_t row, uint32_t output)
{
    return rows->margins[output * rows->stride + row];
}

static inline float prediction_of(const pgw_scored *rows, uint32_t row)
{
    return pgw_inverse_link(rows->link, rows->margins[row]);
}

static inline double residual_of(const pgw_scored *rows, uint32_t row)
{
    return (double)prediction_of(rows, row) - label_of(rows, row);
}

/* Limited to far beyond any label, and to where a weighted loss is still finite. */
static inline double log_mean_of(const pgw_scored *rows, uint32_t row)
{
    return fmin(fmax((double)rows->margins[row], -200), 200);
}

/* Of the classes that tie, the first. */
static inline uint32_t likeliest_of(const pgw_scored *rows, uint32_t row)
{
    uint32_t best = 0;

    for (uint32_t output = 1; output < rows->loss->outputs; output++)
        best = margin_of(rows, row, output) > margin_of(rows, row, best) ? output : best;
    return best;
}

/* Softmax's denominator, for margins less the highest, which is `*peak`. */
static inline double exp_sum_of(const pgw_scored *rows, uint32_t row, float *peak)
{
    double sum = 0;

    *peak = margin_of(rows, row, likeliest_of(rows, row));
    for (uint32_t output = 0; output < rows->loss->outputs; output++)
        sum += pgw_exp(margin_of(rows, row, output) - *peak);
    return sum;
}

/* Adds the loss of each selected row, by its weight. Being inline, it inlines `loss_of` too. */
PGW_KERNEL_INLINE void pgw_add_row_losses(const pgw_scored *rows,
                                          double (*loss_of)(const pgw_scored *rows, uint32_t row),
                                          pgw_mean *mean)
{
    const pgw_page *page = rows->page;
    uint32_t count = 0;

    for (uint32_t row = 0; row < page->rows; row++) {
        if (!pgw_is_selected(page->selected, row))
            continue;
        count++;
        pgw_exact_add(&mean->total, loss_of(rows, row) * weight_of(rows, row));
        if (page->weights)
            pgw_exact_add(&mean->weight, page->weights[row]);
    }
    /* Whole numbers below 2^53 give one value, whichever limbs they lie in. */
    if (!page->weights)
        pgw_exact_add(&mean->weight, count);
}

/* Keys whose low halves are a group's rows, by falling `values`. Rows that tie keep their order. */
static inline const uint64_t *rank_group(const pgw_scored *rows, const float *values,
                                         const uint32_t *group)
{
    for (uint32_t row = group[0]; row < group[1]; row++)
        rows->sort_keys[row - group[0]] = pgw_falling_key(values[row], row);
    pgw_sort_keys(rows->sort_keys, group[1] - group[0]);
    return rows->sort_keys;
}

/* Adds the score of each selected group, whose rows are from group[0] to below group[1]. */
static inline void pgw_add_group_scores(const pgw_scored *rows,
                                        double (*score_of)(const pgw_scored *rows,
                                                           const uint32_t *group),
                                        pgw_mean *mean)
{
    const pgw_groups *groups = &rows->page->groups;

    for (const uint32_t *group = groups->offsets; group < groups->offsets + groups->count;
         group++) {
        if (group[0] == group[1] || !pgw_is_selected(rows->page->selected, group[0]))
            continue;
        pgw_exact_add(&mean->total, score_of(rows, group) * weight_of(rows, group[0]));
        pgw_exact_add(&mean->weight, weight_of(rows, group[0]));
    }
}

/* Defines `name` as the add_to_mean of a metric that is a mean of each row's loss. */
#define PGW_DEFINE_MEAN(name, loss_of)                                                             \
    static void name(const pgw_scored *rows, pgw_mean *mean)                                       \
    {                                                                                              \
        pgw_add_row_losses(rows, loss_of, mean);                                                   \
    }

#endif
