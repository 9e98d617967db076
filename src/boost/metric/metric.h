/*
 * Metrics, from pages and their margins. table.c says how to add one.
 *
 * 1. Early stopping lets a metric decide the model, so no order or grouping of the rows may change
 *    a bit of one: every sum is exact.
 * 2. Losses come from margins, so no probability is rounded to 0.
 */
#ifndef PGW_BOOST_METRIC_H
#define PGW_BOOST_METRIC_H

#include "objective/objective.h"

typedef struct pgw_metric_type pgw_metric_type;

typedef struct pgw_metric_spec {
    char name[32];
    const pgw_metric_type *type;
    uint32_t top; /* by group: the places that count, */
    bool minus;   /* and whether a group with no relevant row scores 0 rather than 1 */
    float power;  /* by power: of the variance */
} pgw_metric_spec;

typedef struct pgw_metric_list {
    uint32_t count;
    pgw_metric_spec items[PGW_METRICS_MAX];
} pgw_metric_list;

/* Refuses what does not suit the objective. No names give its defaults. */
PGW_CHECKED pgw_status pgw_metrics_parse(const char *const *names, const pgw_loss *loss,
                                         pgw_metric_list *list, pgw_error *error);

/* Refuses data that the metrics cannot score. `role` is as in "the validation set". */
PGW_CHECKED pgw_status pgw_metrics_check(const pgw_metric_list *list, const pgw_loss *loss,
                                         const pgw_info *data, const char *role, pgw_error *error);

/* Refuses the first row of such data that one cannot score. `role` is as in "validation". */
PGW_CHECKED pgw_status pgw_metrics_check_rows(const pgw_metric_list *list, const pgw_loss *loss,
                                              const pgw_dataset *dataset, const char *role,
                                              const pgw_page *page, pgw_error *error);

/* By place in the table; NULL beyond its end. */
const char *pgw_metric_name_at(size_t place);

/* Adds up pages until it is finished, and then starts again. */
typedef struct pgw_scorer pgw_scorer;

/* The least that one takes. */
uint64_t pgw_scorer_bytes(const pgw_metric_list *list, const pgw_info *data, uint32_t threads);

/* May take a share of what is available beyond `keep` bytes. Close it even after a failure. */
PGW_CHECKED pgw_status pgw_scorer_open(const pgw_metric_list *list, const pgw_loss *loss,
                                       const pgw_info *data, uint32_t threads, uint64_t keep,
                                       pgw_scorer **scorer, pgw_error *error);
void pgw_scorer_close(pgw_scorer *self);

/* Options for an iterator whose pages have the metadata that the metrics read. */
pgw_iter_options pgw_scorer_walk(const pgw_metric_list *list);

/* Each output has its margins in an array of the padded rows. Thread-safe. */
PGW_CHECKED pgw_status pgw_scorer_add(pgw_scorer *self, const pgw_page *page, const float *margins,
                                      uint32_t thread, pgw_error *error);

/* Writes each of the list's metrics, over all ranks, with `prefix` before its name. Collective. */
PGW_CHECKED pgw_status pgw_scorer_finish(pgw_scorer *self, const char *prefix, pgw_metric *metrics,
                                         pgw_error *error);

#endif
