/*
 * Growth policies. One is called whenever the open nodes have their totals and their best splits.
 * It splits those that it will, and leaves open the nodes that are to be searched next; the trees
 * are finished when there are none. It does not say how those are summed, or in how many passes.
 */
#ifndef PGW_BOOST_TREE_POLICY_H
#define PGW_BOOST_TREE_POLICY_H

#include "tree/grower.h"

/* Splits every node whose best split is worthwhile, so that the open nodes are a level. */
PGW_CHECKED pgw_status pgw_expand_depthwise(pgw_grower *grower, pgw_error *error);

#endif
