/*
 * Screening rare features. In a wide sparse table they have nearly all the bins, yet few of them
 * have enough rows to beat the best split on a common feature. So a level searches the common
 * features first, and then gives histograms only to the rare ones that a bound cannot rule out.
 *
 * The bounds are the back end's, and exact, so screening never changes a tree.
 */
#ifndef PGW_BOOST_TRAIN_SCREEN_H
#define PGW_BOOST_TRAIN_SCREEN_H

#include "backend/exchange.h"

typedef struct pgw_screen {
    pgw_backend *backend;
    pgw_exchange *exchange; /* NULL for a process that is alone */
    bool *common;           /* for each feature; NULL unless the table suits screening */
    bool *shortlist;
    bool usable;
    uint64_t window_rows;  /* the most that any rank has */
    uint64_t listed_slots; /* on the last level's shortlists; all, if it was not screened */
    uint32_t next_rounds[PGW_DEPTH_MAX]; /* by depth: the first in which to try it again */
} pgw_screen;

/* The start is collective. If any rank's back end bounds no gains, no rank screens. */
void pgw_screen_reserve(pgw_screen *self, pgw_backend *backend, pgw_fixed_memory *memory);
PGW_CHECKED pgw_status pgw_screen_start(pgw_screen *self, pgw_exchange *exchange, pgw_error *error);
void pgw_screen_close(pgw_screen *self);

/* Whether the open nodes are likely to cost less screened than gathered. */
bool pgw_screening_beats_gathering(const pgw_screen *self);

/* The shortlist of the common features, or NULL if the open nodes are not to be screened. */
const bool *pgw_shortlist_common(pgw_screen *self);

/* Begins the pass that bounds the others' gains. It overwrites the arena. */
PGW_CHECKED pgw_status pgw_screen_rare(pgw_screen *self, pgw_error *error);
/* Collective, after that pass. The shortlist becomes those that may beat a node's best split. */
PGW_CHECKED pgw_status pgw_shortlist_rare(pgw_screen *self, pgw_error *error);

#endif
