/* auc and aucpr: the points that rows put on their curves. auc.c finds the areas under those. */
#include "math/float_order.h"
#include "metric/type.h"

#define POINT_BATCH 512 /* that a thread adds under the curve's lock at a time */

typedef struct batch {
    pgw_auc *curve;
    uint32_t count;
    pgw_auc_point points[POINT_BATCH];
} batch;

/* `share` of the weight is of the output's class. */
static pgw_status put_score(batch *self, uint32_t output, float score, float share, float weight,
                            pgw_error *error)
{
    uint32_t key = pgw_order_key(self->curve->kind == PGW_ROC_CURVE ? score : -score);

    if (share > 0)
        self->points[self->count++] = (pgw_auc_point){output, key, share * weight};
    if (share < 1)
        self->points[self->count++] = (pgw_auc_point){output, key, (share - 1) * weight};
    if (self->count + 2 <= POINT_BATCH)
        return PGW_OK;
    PGW_TRY(pgw_auc_add(self->curve, self->points, self->count, error));
    self->count = 0;
    return PGW_OK;
}

/* Each class is set against the rest, by its probability. */
static pgw_status put_classes(batch *self, const pgw_scored *rows, uint32_t row, pgw_error *error)
{
    float peak;
    float sum = (float)exp_sum_of(rows, row, &peak);

    for (uint32_t output = 0; output < rows->loss->outputs; output++)
        PGW_TRY(put_score(self, output, pgw_exp(margin_of(rows, row, output) - peak) / sum,
                          label_of(rows, row) == (float)output, weight_of(rows, row), error));
    return PGW_OK;
}

static pgw_status add_points(const pgw_scored *rows, pgw_auc *curve, pgw_error *error)
{
    batch pending = {.curve = curve};

    for (uint32_t row = 0; row < rows->page->rows; row++) {
        if (!pgw_is_selected(rows->page->selected, row))
            continue;
        PGW_TRY(rows->task == PGW_MULTICLASS
                    ? put_classes(&pending, rows, row, error)
                    : put_score(&pending, 0, rows->margins[row], label_of(rows, row),
                                weight_of(rows, row), error));
    }
    return pgw_auc_add(curve, pending.points, pending.count, error);
}

static const char *check_labels(const pgw_loss *loss, const pgw_info *data)
{
    if (data->label_min == data->label_max)
        return "rows of two classes";
    /* These tasks ask no less, and pgw_check_rows can name the row at fault. */
    if (loss->objective->task & (PGW_BINARY | PGW_MULTICLASS))
        return NULL;
    return data->label_min >= 0 && data->label_max <= 1 ? NULL : "labels from 0 to 1";
}

const pgw_metric_type pgw_auc_metric = {
    .name = "auc",
    /* A ranking's margins are not comparable from group to group. */
    .tasks = PGW_REGRESSION | PGW_BINARY | PGW_MULTICLASS,
    .higher_is_better = true,
    .check_labels = check_labels,
    .add_to_curve = add_points,
    .curve = PGW_ROC_CURVE,
};

const pgw_metric_type pgw_aucpr_metric = {
    .name = "aucpr",
    .tasks = PGW_REGRESSION | PGW_BINARY | PGW_MULTICLASS,
    .higher_is_better = true,
    .check_labels = check_labels,
    .add_to_curve = add_points,
    .curve = PGW_PRECISION_CURVE,
};
