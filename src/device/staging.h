/* Kernels that check rows of floats on the device, and give them the forms of a SparsePage. */
#ifndef PGW_DEVICE_STAGING_H
#define PGW_DEVICE_STAGING_H

#include <math.h>
#include <pagewood/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As the values of a pgw_plain_batch: dense, or CSR in any order. NaN is missing in both. */
typedef struct pgw_loose_rows {
    uint32_t rows;
    uint32_t features;
    const float *values;
    const uint64_t *offsets;
    const uint32_t *indices;
} pgw_loose_rows;

/* A run of values, dense or CSR, that go to one page. The last three members are results. */
typedef struct pgw_piece {
    uint64_t first;
    uint32_t count;
    uint32_t position; /* of the first, among the page's values */
    unsigned long long hash;
    uint32_t missing;
    uint32_t finite; /* starts at `count`, and falls to how many precede an infinite one */
} pgw_piece;

PGW_ANYWHERE bool pgw_is_code(float value, uint32_t limit)
{
    return value >= 0 && value < (float)limit && value == truncf(value);
}

typedef struct pgw_code_check {
    uint32_t feature;
    uint32_t limit;
    uint32_t count; /* rises above every code that is found */
    uint32_t valid; /* falls to the first row whose value is not a code */
} pgw_code_check;

#define PGW_NO_FAULT (~0ULL)
#define PGW_FAULT_REPEATED 0x80000000U /* or else the value is infinite */

/* What a word at some position adds to the hash of its page, whichever piece it comes in. */
PGW_ANYWHERE uint64_t pgw_hash_term(uint32_t word, uint32_t position)
{
    uint64_t term = ((uint64_t)position << 32 | word) * UINT64_C(0x9e3779b97f4a7c15);

    term = (term ^ term >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return term ^ term >> 32;
}

/* A page has fewer than 2^29 values, so these set the positions of its other words apart. */
#define PGW_INDEX_POSITIONS (1U << 30)
#define PGW_ROW_POSITIONS (1U << 31)

/* Every pointer is to the device. */
typedef struct pgw_staging_kernels {
    /*
     * Fills in the pieces' results; the longest has `count_max` values. Unless `entries` is NULL,
     * it has `rows.width` counts, and each gains its CSR values, or loses its dense ones that are
     * missing.
     */
    pgw_status (*survey)(pgw_sparse rows, pgw_piece *pieces, uint32_t count, uint32_t count_max,
                         unsigned long long *entries, pgw_stream stream, pgw_error *error);

    /* Infinite values are passed over. */
    pgw_status (*check_codes)(pgw_sparse rows, uint32_t row_count, pgw_code_check *checks,
                              uint32_t count, pgw_stream stream, pgw_error *error);

    /* Writes for each row how many values it has, and one more than the last feature of those. */
    pgw_status (*measure)(pgw_loose_rows rows, uint32_t *lengths, uint32_t *widths,
                          pgw_stream stream, pgw_error *error);

    /*
     * Writes the rows' values by rising feature, at offsets made from those lengths. Lowers
     * `*fault` to a row in its upper half, and a feature and PGW_FAULT_REPEATED in the lower.
     */
    pgw_status (*pack)(pgw_loose_rows rows, const uint32_t *offsets, uint32_t *indices,
                       float *values, unsigned long long *fault, pgw_stream stream,
                       pgw_error *error);

    /* Makes CSR rows dense. */
    pgw_status (*spread)(pgw_sparse rows, uint32_t row_count, float *values, pgw_stream stream,
                         pgw_error *error);

    /* Copies words of 32 bits, and adds `shift` to each. */
    pgw_status (*copy)(void *to, const void *from, uint64_t words, uint32_t shift,
                       pgw_stream stream, pgw_error *error);
} pgw_staging_kernels;

extern const pgw_staging_kernels pgw_cuda_staging;

#ifdef __cplusplus
}
#endif

#endif
