/*
 * Column sampling. Every feature gets a random key, smaller on the whole for a larger weight, and
 * the smallest keys win: a weighted draw without replacement that one number describes.
 */
#ifndef PGW_BOOST_TREE_COLUMN_SAMPLING_H
#define PGW_BOOST_TREE_COLUMN_SAMPLING_H

#include "common/config.h"
#include "tree/choice.h"

/* One tree's draws. */
typedef struct pgw_column_sample {
    uint64_t seed;
    pgw_choice tree;
    bool *features; /* that `tree` and a view come to; NULL for all */
    pgw_choice levels[PGW_DEPTH_MAX];
} pgw_column_sample;

/* Draws for the tree and for each of its levels. */
void pgw_sample_columns(pgw_column_sample *self, const pgw_config *config, uint64_t seed);

/* The levels of a very deep tree take the draws in turn. */
static inline pgw_choice pgw_level_choice(const pgw_column_sample *self, uint32_t depth)
{
    return self->levels[depth % PGW_DEPTH_MAX];
}

/* Draws among a level's features for the node at `path`. */
pgw_choice pgw_sample_node_columns(const pgw_column_sample *self, const pgw_config *config,
                                   uint32_t depth, uint32_t path);

static inline bool pgw_tree_has_feature(const pgw_column_sample *self, uint32_t feature)
{
    return !self->features || self->features[feature];
}

#endif
