/*
 * Fitting the search of the open nodes into passes, whichever nodes a policy has opened.
 *
 * If their histograms fit the arena, one pass sums the smaller child of every split, and the larger
 * is its parent less that. If not, every node is summed, a batch of features or nodes to a pass;
 * such a pass reads only its own features' blocks. Nodes that are screened are worked in that way
 * twice, each time for a shortlist of features.
 *
 *     GATHER --> PREPARE --> SUM <--> SEARCH            for each batch
 *                   |        | ^
 *                   |        | +------------------+
 *                   |        +--> SCREEN --> SHORTLIST  once, after the common features
 *                   +--------+--> DONE
 */
#ifndef PGW_BOOST_TRAIN_SCHEDULER_H
#define PGW_BOOST_TRAIN_SCHEDULER_H

#include "train/screen.h"
#include "train/shortfalls.h"

typedef enum pgw_schedule_stage {
    PGW_SCHEDULE_DONE,
    PGW_SCHEDULE_GATHER,
    PGW_SCHEDULE_PREPARE,
    PGW_SCHEDULE_SUM,
    PGW_SCHEDULE_SEARCH,
    PGW_SCHEDULE_SCREEN,
    PGW_SCHEDULE_SHORTLIST,
} pgw_schedule_stage;

/* Starts zeroed, but for `backend`. */
typedef struct pgw_scheduler {
    pgw_backend *backend;
    pgw_exchange *exchange; /* NULL for a process that is alone */
    pgw_screen screen;
    pgw_root_study roots;
    pgw_schedule_stage stage; /* the next, once the last one's passes are finished */
    pgw_node_batch batch;
    bool parents_kept; /* the arena has the whole histograms of the nodes that were searched last */
    bool screened;     /* the rare features have been shortlisted */
} pgw_scheduler;

/* The start is collective, and follows the plan. */
void pgw_scheduler_reserve(pgw_scheduler *self, pgw_fixed_memory *memory);
PGW_CHECKED pgw_status pgw_scheduler_start(pgw_scheduler *self, pgw_error *error);
void pgw_scheduler_close(pgw_scheduler *self);

/* Takes on the grower's open nodes, of which there is at least one. */
void pgw_scheduler_begin(pgw_scheduler *self);

/* Takes one stage, which may begin a pass. Once it is DONE, each node that is still open has its
 * total and its best split. */
PGW_CHECKED pgw_status pgw_scheduler_step(pgw_scheduler *self, pgw_error *error);

#endif
