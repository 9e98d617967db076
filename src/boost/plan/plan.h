/*
 * Spending the budget on a group of models that are trained together.
 *
 * A model joins by taking its fixed memory, which no budget changes. Once the group is complete,
 * the rest is shared out: to the kernels, to histograms, to samples, and last to resident pages.
 *
 * Invariants:
 *  1. All large memory is taken before the first round, so a budget that is too small is refused
 *     then, and the refusal names one that is sure to do.
 *  2. A plan decides how many passes a round takes, and never what they find.
 *  3. Each rank plans for its own budget, but all must make the same exchanges in the same order.
 *     So they agree on each arena's size, and nodes are never gathered, since their rows lie apart.
 */
#ifndef PGW_BOOST_PLAN_PLAN_H
#define PGW_BOOST_PLAN_PLAN_H

#include "backend/backend.h"
#include "plan/estimate.h"

/* Starts zeroed. */
typedef struct pgw_memory_plan {
    pgw_group_shape group;
    pgw_backend *backends[PGW_GROUP_MAX];
    /* For each model: with this, it and those before it could grow the largest possible trees. */
    uint64_t sure_bytes[PGW_GROUP_MAX];
    uint64_t fixed_bytes; /* that the last model has yet to take */
    pgw_sharing sharing;
    pgw_histogrammer *histogrammer;
} pgw_memory_plan;

/* Adds a model, which has taken `taken` bytes to open its parts, and has yet to take `fixed`. */
void pgw_plan_add(pgw_memory_plan *self, pgw_backend *backend, uint64_t taken, uint64_t fixed);

/*
 * Before and after the last model takes its fixed memory. PGW_ERR_BUDGET says that it does not fit
 * beside the others, or if there are none, what it needs.
 */
PGW_CHECKED pgw_status pgw_plan_check_least(const pgw_memory_plan *self, pgw_error *error);
PGW_CHECKED pgw_status pgw_plan_check_room(const pgw_memory_plan *self, pgw_error *error);

/* In place of those, for a group of one: finds what it would ask for, and what it could use. */
pgw_budgets pgw_plan_budgets(const pgw_memory_plan *self);

/* Collective. Shares out the rest among the first `count` models, and forgets any other. */
PGW_CHECKED pgw_status pgw_plan_share_out(pgw_memory_plan *self, uint32_t count, pgw_error *error);

/* After its models' parts are closed, while their configurations are still there. */
void pgw_plan_close(pgw_memory_plan *self);

/* Whether a model's round is scored in the next round's first pass, which walks the same pages. */
bool pgw_plan_scores_late(const pgw_memory_plan *self, const pgw_config *config);

/* What one model may still take for scoring, so that the group's together take as much as one. */
uint64_t pgw_plan_bytes_to_spare(const pgw_memory_plan *self);

#endif
