/* The sizes, in bytes, that a plan is made from. */
#ifndef PGW_BOOST_NEEDS_H
#define PGW_BOOST_NEEDS_H

#include "train/crew.h"

/* Of the host's budget, for a whole crew. */
typedef struct pgw_needs {
    uint64_t least;       /* that it has yet to take, once its members have their outfits */
    uint64_t headroom;    /* the part of that which must stay free while it runs, pages aside */
    uint64_t sweep;       /* that a sweep holds for each page of its windows' length */
    uint64_t deep;        /* more, if trees reach their bounds below PGW_SURE_DEPTH */
    uint64_t arenas;      /* more, so that no level finds its arena too small */
    uint64_t data;        /* of all pages and row state, were they resident */
    uint64_t scratch_row; /* for each row of a window */
} pgw_needs;

pgw_needs pgw_needs_of(const pgw_crew *crew);

/* Likewise of the device's, once every member has opened it. */
typedef struct pgw_device_needs {
    uint64_t least;
    uint64_t deep;
} pgw_device_needs;

pgw_device_needs pgw_device_needs_of(const pgw_crew *crew);

/* The arena that no level would find too small, and whether a level would gather its nodes. */
uint64_t pgw_arena_bytes_wanted(const pgw_trainer *trainer, bool *gathers);
uint64_t pgw_arena_bytes_min(const pgw_trainer *trainer);
uint64_t pgw_arena_bytes_max(const pgw_trainer *trainer);

/* One trainer's part of pgw_needs.deep. */
uint64_t pgw_deep_tree_bytes(const pgw_trainer *trainer);

/* Of a row's state, and of the stored gradients in that. */
uint32_t pgw_state_row_bytes(const pgw_trainer *trainer);
uint32_t pgw_gradient_row_bytes(const pgw_trainer *trainer);

/* The rows that have row state: those of every page that is walked. */
uint64_t pgw_state_rows(const pgw_info *info);

#endif
