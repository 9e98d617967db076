/*
 * Metrics of the caller's own. Each takes a pass of its own over a set's metadata and margins, on
 * the caller's thread. The caller gives terms by row, and their sums are exact, as in metric.h.
 */
#ifndef PGW_BOOST_METRIC_CUSTOM_H
#define PGW_BOOST_METRIC_CUSTOM_H

#include "objective/objective.h"

/* A set whose margins are up to date. */
typedef struct pgw_custom_subject {
    const char *name;
    uint32_t round;
    const pgw_loss *loss;
    const pgw_info *info;
    pgw_iter *iter; /* which is between passes */
    pgw_state *margins;
} pgw_custom_subject;

/* What scoring takes while it runs. */
uint64_t pgw_custom_metric_bytes(const pgw_custom_metric *metric, const pgw_loss *loss,
                                 const pgw_info *data);

/* Collective. */
PGW_CHECKED pgw_status pgw_custom_metric_score(const pgw_custom_metric *metric,
                                               const pgw_custom_subject *set, pgw_metric *score,
                                               pgw_error *error);

#endif
