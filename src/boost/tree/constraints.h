/*
 * Monotone and interaction constraints, with XGBoost's meanings: reading them, and what they make
 * of a node's children. splits.h applies them.
 *
 * A split on a monotone feature must have its children's weights in order, and their mean then
 * bounds every weight below them: from above on one side, and from below on the other.
 *
 * The features on the way to a node must be one feature, or all be in one list.
 */
#ifndef PGW_BOOST_TREE_CONSTRAINTS_H
#define PGW_BOOST_TREE_CONSTRAINTS_H

#include "tree/splits.h"

/*
 * Fills in the zeroed arrays, each of which has an item for each feature if its option is given.
 * With no `table`, it only checks the options' syntax.
 */
PGW_CHECKED pgw_status pgw_read_constraints(const pgw_train_options *options, const pgw_info *table,
                                            int8_t *directions, pgw_list_set *lists,
                                            pgw_error *error);

pgw_node_limits pgw_root_limits(void);

/* Of the left or right child that `split` gives a node whose sums are `total`. */
pgw_node_limits pgw_child_limits(const pgw_split_rules *rules, const pgw_node_limits *parent,
                                 pgw_pair total, const pgw_candidate *split, bool right);

#endif
