/*
 * Telling of a training that could not fit its rows.
 *
 * To find what forbade every split, the first round's roots are searched again with each parameter
 * lifted in turn. That takes no pass, and is done only while no root has a split.
 */
#ifndef PGW_BOOST_TRAIN_SHORTFALLS_H
#define PGW_BOOST_TRAIN_SHORTFALLS_H

#include "backend/backend.h"

/* What the first round's roots say, in case no tree gets a split. */
typedef struct pgw_root_study {
    bool studied;
    uint32_t remedy; /* the fewest parameters without which there is a split, a bit for each */
    double hessian;  /* of the heaviest root */
} pgw_root_study;

/* Follows each search of roots. */
PGW_CHECKED pgw_status pgw_study_roots(pgw_root_study *self, pgw_backend *backend,
                                       const pgw_node_batch *roots, pgw_error *error);

/* Follows a training that ended well. `prefix` names the model, if there are several. */
void pgw_report_shortfalls(const pgw_root_study *self, const pgw_config *config, bool any_split,
                           bool lost_rows, const char *prefix);

#endif
