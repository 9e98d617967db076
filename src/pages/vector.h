/*
 * The inner loops, as a table with one version for each instruction set. The files vector_*.c are
 * compiled once for each; their plain C is the specification, and intrinsics replace it only where
 * the compiler's own vectors lose.
 */
#ifndef PGW_PAGES_VECTOR_H
#define PGW_PAGES_VECTOR_H

#include "base/common.h"

#include <pagewood/kernels.h>
#include <pagewood/plumbing.h>

/* Histograms are summed this many features at a time: 8 x 256 bins x 16 bytes fit in L1. */
#define PGW_TILE_LANES 8
#define PGW_TILE_SLOTS_MAX 32768

/* A row of a tile: for each lane, twice the slot to add to, which x86 addressing scales by 8. */
typedef struct pgw_tile_row {
    _Alignas(16) uint16_t lanes[PGW_TILE_LANES];
} pgw_tile_row;

/* Where one lane of a tile comes from. */
typedef struct pgw_lane {
    const uint8_t *codes;
    const uint8_t *ahead; /* as many bytes, to prefetch */
    bool wide;            /* 16 bits a code, rather than 8 */
    uint16_t null_code;   /* UINT16_MAX for none */
    uint16_t null_bin;    /* the feature's scratch slot, counted like a bin */
    uint16_t first_slot;  /* counted from the tile's */
} pgw_lane;

/* A numeric split in a tree whose nodes fit a byte. Adding `shift` wraps the null code around to 0
 * if missing values go left, so that one comparison decides. */
typedef struct pgw_byte_split {
    uint8_t node;
    uint8_t shift;
    uint8_t last_below;
    uint8_t below_child; /* where shifted codes up to last_below go */
    uint8_t above_child;
} pgw_byte_split;

typedef struct pgw_binning_kernels {
    /* Writes `columns` values of each of `rows` rows, `stride` apart, as columns of `rows`. */
    void (*transpose)(const float *values, uint32_t rows, uint32_t stride, uint32_t columns,
                      float *output);
    /* A value's bin is how many of the rising thresholds are not above it; NaN gives PGW_NONE. */
    void (*find_bins)(const float *values, uint32_t count, const float *thresholds,
                      uint32_t threshold_count, uint32_t *bins);
    uint32_t (*count_equal)(const uint32_t *bins, uint32_t count, uint32_t bin);
    /* One more than the highest bin that is not PGW_NONE, or 0. */
    uint32_t (*bin_limit)(const uint32_t *bins, uint32_t count);
    /* Stores min(bin, code_max) in `bits`, for a `count` that is a multiple of 64. */
    void (*pack)(const uint32_t *bins, uint32_t count, uint32_t bits, uint32_t code_max,
                 uint8_t *codes);
    /* The highest code. `count` is a multiple of 64. */
    uint32_t (*highest_code)(const uint8_t *codes, uint32_t count, uint32_t bits);
    /* Counts the values that are NaN, or else returns UINT64_MAX if one is infinite. */
    uint64_t (*count_missing)(const float *values, uint64_t count);
    bool (*all_within)(const float *values, size_t count, float low, float high);
} pgw_binning_kernels;

/* Counts of rows are multiples of 64 here, but for `compact` and `accumulate`. */
typedef struct pgw_training_kernels {
    /* Widens codes of 1, 2 or 4 bits to bytes. */
    void (*unpack)(const uint8_t *codes, uint32_t count, uint32_t bits, uint8_t *bytes);
    void (*interleave)(const pgw_lane *lanes, uint32_t count, pgw_tile_row *tile);
    /* In each lane, multiplies the tile's number by the radix and adds the digit. */
    void (*append_digits)(const pgw_tile_row *digits, pgw_tile_row radices, uint32_t count,
                          pgw_tile_row *tile);
    /* Adds each pair to its row's slots in the first `lanes` lanes. Meanwhile it prefetches from
     * `ahead` on, `step` bytes for each row. */
    void (*accumulate)(const pgw_tile_row *tile, const pgw_pair *pairs, uint32_t count,
                       uint32_t lanes, pgw_pair *sums, const void *ahead, uint32_t step);
    /* Lists the rows whose target is not PGW_NONE. May write 16 past the end of the list, which may
     * be `targets`. */
    uint32_t (*compact)(const uint32_t *targets, uint32_t count, uint32_t *rows);
    void (*route)(const uint8_t *codes, uint32_t count, pgw_byte_split split, uint8_t *nodes);
    /* A bit for each of 64 rows that is at `node`. */
    uint64_t (*match)(const uint8_t *nodes, uint8_t node);
} pgw_training_kernels;

typedef struct pgw_kernels {
    const pgw_binning_kernels *binning;
    const pgw_training_kernels *training;
} pgw_kernels;

pgw_kernels pgw_kernels_for(pgw_isa isa);

extern const pgw_binning_kernels pgw_binning_plain, pgw_binning_avx2, pgw_binning_avx512;
extern const pgw_training_kernels pgw_training_plain, pgw_training_avx2, pgw_training_avx512;

#endif
