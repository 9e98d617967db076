/* The sizes, in bytes, that a plan is made from. They follow from configurations alone. */
#ifndef PGW_BOOST_PLAN_ESTIMATE_H
#define PGW_BOOST_PLAN_ESTIMATE_H

#include "common/config.h"

#define PGW_GROUP_MAX 64

/* Models that walk one table together. */
typedef struct pgw_group_shape {
    uint32_t count;
    const pgw_config *configs[PGW_GROUP_MAX];
    bool shares_pages; /* a sweep may have more than one pass */
} pgw_group_shape;

/* Of the host's budget. */
typedef struct pgw_host_estimate {
    uint64_t least;    /* that a group has yet to take, once its models have their fixed memory */
    uint64_t headroom; /* the part of that which must stay free while it runs, pages aside */
    uint64_t sweep;    /* that a sweep holds for each page of its windows' length */
    uint64_t deep;     /* more, if trees reach their bounds below PGW_SURE_DEPTH */
    uint64_t arenas;   /* more, so that no level finds its arena too small */
    uint64_t data;     /* of all pages and row state, were they resident */
    uint64_t scratch_row; /* for each row of a window */
} pgw_host_estimate;

pgw_host_estimate pgw_estimate_host(const pgw_group_shape *group);

/* Likewise of the device's. */
typedef struct pgw_device_estimate {
    uint64_t least;
    uint64_t deep;
} pgw_device_estimate;

pgw_device_estimate pgw_estimate_device(const pgw_group_shape *group);

/* The most descriptors that the group's scratch files take. */
uint64_t pgw_estimate_descriptors(const pgw_group_shape *group);

/* The arena that no level would find too small, and whether a level would gather its nodes. */
uint64_t pgw_arena_bytes_wanted(const pgw_config *config, bool *gathers);
uint64_t pgw_arena_bytes_min(const pgw_config *config);
uint64_t pgw_arena_bytes_max(const pgw_config *config);

/* One model's part of pgw_host_estimate.deep. */
uint64_t pgw_deep_tree_bytes(const pgw_config *config);

/* The most that the trees between two draws take, if they are no deeper than `depth`. */
uint64_t pgw_pending_bytes(const pgw_config *config, uint32_t depth);

/* Of a copy of a share of the rows of the training set or the validation set. */
uint64_t pgw_copy_bytes(const pgw_config *config, const pgw_info *info, double share);

/* What a draw cannot do without, and the part of that which each further thread needs too. */
uint64_t pgw_drawing_bytes(const pgw_config *config);
uint64_t pgw_copier_bytes(const pgw_config *config);

uint32_t pgw_state_row_bytes(const pgw_config *config);

/* The rows that have row state: those of every page that is walked. */
uint64_t pgw_state_rows(const pgw_info *info);

#endif
