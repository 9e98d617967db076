/* The gradients of the ranking objectives, which a query group's rows decide together. */
#ifndef PGW_BOOST_LAMBDARANK_H
#define PGW_BOOST_LAMBDARANK_H

#include "objective/objective.h"
#include "objective/row_state.h"

/* What all groups of a round share. */
typedef struct pgw_ranking {
    pgw_lambdarank parameters;
    const double *discounts; /* by place, for rank:ndcg; otherwise NULL */
    double factor;           /* of every gradient and hessian */
    uint64_t seed;
    bool precisions; /* for rank:map */
} pgw_ranking;

/* The scratch that one thread needs for each row of a group. */
#define PGW_RANKING_ROW_BYTES 56

void pgw_fill_discounts(double *discounts, uint32_t count);

/* Fills in the gradients of one of the page's groups, without its weight. */
void pgw_rank_group(const pgw_ranking *ranking, const pgw_rows *rows, uint32_t group,
                    void *scratch);

#endif
