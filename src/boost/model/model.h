/*
 * A model in the making or in use: its trees, names and objective. format.h has what its file's
 * reader and writer agree on, and record.h what it says of its training.
 *
 * 1. Trees lie in a scratch file and come into memory one at a time, so the budget does not limit
 *    how many there are.
 * 2. A round has `parallel_trees` for each output in turn, and a node's children come after it.
 * 3. Loading trusts nothing in a file: prediction walks the trees without checks.
 * 4. The file's bytes depend only on the data and the parameters.
 */
#ifndef PGW_BOOST_MODEL_H
#define PGW_BOOST_MODEL_H

#include "model/record.h"
#include "objective/objective.h"

#include <pagewood/boost.h>
#include <pagewood/plumbing.h>
#include <string.h>

/* A node as the model file has it. */
typedef struct pgw_node {
    uint32_t left; /* 0 at a leaf; the right child is left + 1, and both are above this node */
    uint32_t feature;
    float value;   /* a leaf's output, eta applied; or the threshold: values below it go left */
    float weight;  /* the node's weight before eta */
    float gain;    /* of the split */
    float hessian; /* the sum over the node's rows */
    uint32_t category_start; /* in the tree's categories: the codes that go right, rising */
    uint32_t category_count; /* 0 for a numeric split */
    uint32_t missing_left;   /* 0 or 1 */
} pgw_node;

typedef struct pgw_tree {
    uint32_t output; /* the class that the tree adds to */
    uint32_t node_count;
    uint32_t category_count;
    pgw_node *nodes;      /* from pgw_alloc */
    uint32_t *categories; /* likewise, or NULL */
} pgw_tree;

struct pgw_model {
    pgw_engine *engine;
    pgw_schema *schema;
    const pgw_objective *objective;
    pgw_objective_parameters parameters;
    uint32_t outputs;
    uint32_t parallel_trees; /* 1 unless it is set before the first tree */
    float base_score;        /* as XGBoost stores it: see pgw_margin_of_score */
    bool had_base_margins;   /* in training */
    bool needs_base_margins; /* in prediction; models of format 1 only warn */
    int32_t negative_label;  /* -1 or 0; see pgw_model_negative_label */
    uint64_t tree_count;
    int tree_fd;
    const void *tree_mapping; /* takes the descriptor's place in a sealed model */
    uint64_t tree_bytes;      /* written to the file */
    uint64_t digest;          /* a hash of the trees, as the model file has them */
    pgw_record record;
};

static inline uint32_t pgw_round_trees(const pgw_model *model)
{
    return model->outputs * model->parallel_trees;
}

/* The output that the model's tree of this number adds to. */
static inline uint32_t pgw_tree_output(const pgw_model *model, uint64_t tree)
{
    return (uint32_t)(tree / model->parallel_trees % model->outputs);
}

/* Whether labels are names. The classes false and true are also the numbers 0 and 1. */
static inline bool pgw_has_named_classes(const pgw_schema *schema)
{
    return pgw_schema_category(schema, PGW_LABEL, 0) &&
           !(pgw_schema_categories(schema, PGW_LABEL) == 2 &&
             pgw_schema_find_category(schema, PGW_LABEL, "false", strlen("false")) == 0 &&
             pgw_schema_find_category(schema, PGW_LABEL, "true", strlen("true")) == 1);
}

/* Makes a model without trees, which retains `schema`. */
PGW_CHECKED pgw_status pgw_model_create(pgw_engine *engine, const pgw_schema *schema,
                                        const pgw_objective *objective, uint32_t outputs,
                                        float base_score, pgw_model **model, pgw_error *error);

/*
 * Trades the descriptor for a mapping, since a process may keep thousands of models. The trees can
 * no longer change. Where the host refuses the mapping, the descriptor stays.
 */
void pgw_model_seal(pgw_model *model);

/* Copies a tree to the end of the model. Its output must be pgw_tree_output's. */
PGW_CHECKED pgw_status pgw_model_append(pgw_model *model, const pgw_tree *tree, pgw_error *error);

/*
 * Reads the tree at `*position`, which is 0 for the first, and moves on to the next. `tree` starts
 * zeroed, and its arrays are reused from call to call until pgw_tree_clear frees them.
 */
PGW_CHECKED pgw_status pgw_model_read(const pgw_model *model, uint64_t *position, pgw_tree *tree,
                                      pgw_error *error);
void pgw_tree_clear(pgw_tree *tree);

/* As pgw_model_load, but spends no memory on names, and does not seal the model. */
PGW_CHECKED pgw_status pgw_model_load_nameless(pgw_engine *engine, const char *path,
                                               pgw_model **model, pgw_error *error);

/* Drops the trees after the first `rounds` rounds. */
PGW_CHECKED pgw_status pgw_model_truncate(pgw_model *model, uint32_t rounds, pgw_error *error);

void pgw_model_swap_trees(pgw_model *one, pgw_model *other);

/* Collective. Gives the model of every rank the trees and the record of rank 0's. */
PGW_CHECKED pgw_status pgw_model_broadcast(pgw_model *model, pgw_error *error);

#endif
