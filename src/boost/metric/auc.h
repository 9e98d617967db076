/* The exact area under a curve of any number of rows, in memory of a given size. */
#ifndef PGW_BOOST_METRIC_AUC_H
#define PGW_BOOST_METRIC_AUC_H

#include <pagewood/plumbing.h>
#include <pthread.h>

typedef enum pgw_curve {
    PGW_ROC_CURVE,
    PGW_PRECISION_CURVE, /* against recall */
    PGW_CURVES,
} pgw_curve;

/* Each output has a curve of its own. */
typedef struct pgw_auc_point {
    uint32_t output;
    uint32_t key; /* rises with the score; for precision, falls */
    float weight; /* above 0 for a row of the class, and below for any other */
} pgw_auc_point;

#define PGW_AUC_POINTS_MIN 4096
#define PGW_AUC_POINTS_MAX (UINT64_C(1) << 22) /* which are sorted in a tenth of a second */
#define PGW_AUC_POINT_BYTES (2 * sizeof(pgw_auc_point))

typedef struct pgw_auc {
    pgw_engine *engine;
    pgw_curve kind;
    pthread_mutex_t lock;
    uint32_t outputs;
    float weight_max;
    uint32_t capacity;
    uint32_t count;
    pgw_auc_point *points;
    pgw_auc_point *spare; /* as many again */
    int fd;               /* of the sorted runs; -1 until there is one */
    uint64_t spilled;     /* points in it */
} pgw_auc;

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_auc_open(pgw_auc *self, pgw_engine *engine, pgw_curve kind,
                                    uint32_t outputs, float weight_max, uint32_t capacity,
                                    pgw_error *error);
void pgw_auc_close(pgw_auc *self);

/* Thread-safe. */
PGW_CHECKED pgw_status pgw_auc_add(pgw_auc *self, const pgw_auc_point *points, uint32_t count,
                                   pgw_error *error);

/* The curves' mean area; for ROC, by their classes' weights. Collective; it uses the points up. */
PGW_CHECKED pgw_status pgw_auc_finish(pgw_auc *self, double *area, pgw_error *error);

#endif
