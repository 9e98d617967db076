/* What the writer and the reader of model files agree on. docs/model-file.md has the layout. */
#ifndef PGW_BOOST_MODEL_FORMAT_H
#define PGW_BOOST_MODEL_FORMAT_H

#include "model/model.h"

#define PGW_MODEL_FORMAT 2        /* of the "pagewood" object */
#define PGW_ROOT_PARENT INT32_MAX /* stands for the parent that a root lacks */

/* A tree's arrays, in the order of the file. */
typedef enum pgw_tree_array {
    /* For each node. */
    PGW_LEFT_CHILDREN,
    PGW_RIGHT_CHILDREN,
    PGW_PARENTS,
    PGW_SPLIT_INDICES,
    PGW_DEFAULT_LEFT,
    PGW_SPLIT_TYPE,
    PGW_SPLIT_CONDITIONS,
    PGW_BASE_WEIGHTS,
    PGW_LOSS_CHANGES,
    PGW_SUM_HESSIAN,
    /* For each categorical split. */
    PGW_CATEGORIES_NODES,
    PGW_CATEGORIES_SEGMENTS,
    PGW_CATEGORIES_SIZES,
    /* The codes of all those splits. */
    PGW_CATEGORIES,
    PGW_TREE_ARRAYS,
} pgw_tree_array;

static const char *const pgw_tree_array_keys[PGW_TREE_ARRAYS] = {
    [PGW_LEFT_CHILDREN] = "left_children",
    [PGW_RIGHT_CHILDREN] = "right_children",
    [PGW_PARENTS] = "parents",
    [PGW_SPLIT_INDICES] = "split_indices",
    [PGW_DEFAULT_LEFT] = "default_left",
    [PGW_SPLIT_TYPE] = "split_type",
    [PGW_SPLIT_CONDITIONS] = "split_conditions",
    [PGW_BASE_WEIGHTS] = "base_weights",
    [PGW_LOSS_CHANGES] = "loss_changes",
    [PGW_SUM_HESSIAN] = "sum_hessian",
    [PGW_CATEGORIES_NODES] = "categories_nodes",
    [PGW_CATEGORIES_SEGMENTS] = "categories_segments",
    [PGW_CATEGORIES_SIZES] = "categories_sizes",
    [PGW_CATEGORIES] = "categories",
};

/* A hash of all that predictions and scores depend on. It is part of the format. */
uint64_t pgw_model_checksum(const pgw_model *model);

/* Appends to `model` the array at which `json` stands: of `count` trees, or any if PGW_NONE. */
PGW_CHECKED pgw_status pgw_model_load_trees(pgw_model *model, pgw_json *json, uint32_t count);

#endif
