/*
 * Growth policies: which open nodes are split, once they have their totals and their best splits.
 * This does not say how the next ones are summed, or in how many passes.
 *
 * Trees grow a level at a time under either policy. A node's best split does not depend on when it
 * is made, so a limit on leaves only chooses among the splits of the unlimited tree. After each
 * level the policy is played through on the splits that are known, and those that it does not
 * reach are pruned. What is learned later can push a split out, but never bring one back. So the
 * last choice is the exact one, and it takes about as many levels as the tree is deep.
 */
#ifndef PGW_BOOST_TREE_POLICY_H
#define PGW_BOOST_TREE_POLICY_H

#include "tree/grower.h"

/* Leaves open the nodes that are to be searched next. The trees are finished if there are none. */
PGW_CHECKED pgw_status pgw_expand(pgw_grower *grower, pgw_error *error);

#endif
