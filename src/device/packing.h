/* From a SparsePage to an Ellpack page on a device: measuring it, and then packing its symbols. */
#ifndef PGW_DEVICE_PACKING_H
#define PGW_DEVICE_PACKING_H

#include "base/common.h"

#include <pagewood/device.h>
#include <pagewood/layouts.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pgw_packed_feature {
    uint32_t first_edge;
    uint32_t count; /* of its thresholds, or of its categories */
    bool categorical;
    bool dense;
} pgw_packed_feature;

/* What all pages of a dataset are packed by. Here and below, every array is on the device. */
typedef struct pgw_packing {
    pgw_packed_feature *features;
    float *edges;
    uint32_t *dense_features;
    uint32_t feature_count;
    uint32_t dense_count;
    pgw_stream stream;
} pgw_packing;

/*
 * A page's measures are words: one of these, two for each dense feature, and then, unless all
 * features are dense, one for each row. That is its length in the last stripe, which the host
 * replaces with its place in the overflow, if there is one.
 */
typedef struct pgw_list_measures {
    uint32_t feature_limit;
    uint32_t highest_bin;
} pgw_list_measures;

typedef struct pgw_column_measures {
    uint32_t bin_limit;
    uint32_t missing;
} pgw_column_measures;

PGW_ANYWHERE pgw_column_measures *pgw_measured_columns(uint32_t *measures)
{
    return (pgw_column_measures *)((pgw_list_measures *)measures + 1);
}

PGW_ANYWHERE uint32_t *pgw_measured_rows(const pgw_packing *packing, uint32_t *measures)
{
    return (uint32_t *)(pgw_measured_columns(measures) + packing->dense_count);
}

static inline uint64_t pgw_measures_words(const pgw_packing *packing, uint32_t rows)
{
    uint64_t bytes = sizeof(pgw_list_measures) + packing->dense_count * sizeof(pgw_column_measures);

    return bytes / sizeof(uint32_t) + (packing->dense_count < packing->feature_count ? rows : 0);
}

/* How a stripe of columns starts, and where in its page. */
typedef struct pgw_stripe_plan {
    pgw_ellpack_header header;
    pgw_ellpack_column columns[PGW_ELLPACK_COLUMNS];
    uint64_t offset;
} pgw_stripe_plan;

/* What these write to must start as zeros. */
typedef struct pgw_packing_table {
    pgw_status (*measure)(const pgw_packing *packing, const pgw_page *page, uint32_t *measures,
                          pgw_error *error);
    pgw_status (*pack_columns)(const pgw_packing *packing, const pgw_page *page,
                               const pgw_stripe_plan *plans, uint8_t *output, pgw_error *error);
    pgw_status (*pack_lists)(const pgw_packing *packing, const pgw_page *page,
                             pgw_ellpack_header header, const uint32_t *overflow_starts,
                             uint8_t *block, pgw_error *error);
} pgw_packing_table;

extern const pgw_packing_table pgw_cuda_packing;

#ifdef __cplusplus
}
#endif

#endif
