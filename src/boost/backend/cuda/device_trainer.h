/*
 * Training on the device. Trees, buds and the choice among ways stay on the host, in the code that
 * the CPU uses; passes and searches are queued on one stream, and a level waits for it twice.
 *
 *     device_plan.c    what the device's budget is spent on
 *     device_passes.c  margins, routing, sampling and histograms
 *     device_splits.c  searching the histograms
 */
#ifndef PGW_BOOST_DEVICE_TRAINER_H
#define PGW_BOOST_DEVICE_TRAINER_H

#include "backend/cuda/launches.h"
#include "train/trainer.h"

/* Arrays that change from level to level: put together on the host, and sent in one piece. */
typedef struct pgw_parcel {
    uint8_t *host;
    uint8_t *device;
    uint64_t size;
} pgw_parcel;

/* Where one grower's arrays are on the device. */
typedef struct pgw_device_grower {
    const pgw_split *splits;
    const float *values;
    const uint32_t *targets;
} pgw_device_grower;

/* The rules of a search with the structs that they point to, as the device has them. */
typedef struct pgw_device_rules {
    pgw_split_rules rules;
    pgw_train_options options;
    pgw_cuts cuts;
} pgw_device_rules;

typedef struct pgw_device_trainer {
    pgw_device_kernels *kernels;
    pgw_device_kernels *valid_kernels;
    pgw_device_grower *growers;
    pgw_parcel routes;
    pgw_parcel targets;
    pgw_pair *const *sums; /* the group's, among those */
    pgw_query *queries;    /* these three are the host's side of a search */
    pgw_candidate *results;
    uint32_t *result_categories;
    uint32_t queries_max;
    uint32_t searchers_max;
    uint64_t least_bytes; /* of `memory` */

    /* One reservation, which all that follows and the trainer's arena lie in. */
    uint8_t *memory;
    pgw_device_rows rows;
    pgw_device_search search;
    pgw_device_rules *rules;
    uint32_t *offsets;
    bool *categorical;
    pgw_pair *totals; /* for each output */
    pgw_pair *votes;  /* as in pgw_scales; zero between rounds */
    uint64_t *census;
    uint32_t *largest; /* as in pgw_stored; zero between rounds */
} pgw_device_trainer;

#endif
