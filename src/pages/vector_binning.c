/* The inner loops of building a cache; see vector.h. */
#include "pages/vector.h"

#include <math.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Few enough that they stay in cache while all their columns are written. */
#define TRANSPOSE_ROWS 128

/* Turns 4 rows of 4 values into 4 columns. */
PGW_INLINE void transpose_square(const float *in, size_t in_stride, float *out, size_t out_stride)
{
#ifdef __AVX2__
    __m128 a = _mm_loadu_ps(in), b = _mm_loadu_ps(in + in_stride);
    __m128 c = _mm_loadu_ps(in + 2 * in_stride), d = _mm_loadu_ps(in + 3 * in_stride);

    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(out, a);
    _mm_storeu_ps(out + out_stride, b);
    _mm_storeu_ps(out + 2 * out_stride, c);
    _mm_storeu_ps(out + 3 * out_stride, d);
#else
    for (size_t column = 0; column < 4; column++)
        for (size_t row = 0; row < 4; row++)
            out[column * out_stride + row] = in[row * in_stride + column];
#endif
}

static void transpose(const float *values, uint32_t rows, uint32_t stride, uint32_t columns,
                      float *output)
{
    size_t square_columns = columns & ~3U;

    for (size_t begin = 0; begin < rows; begin += TRANSPOSE_ROWS) {
        size_t end = MIN(begin + TRANSPOSE_ROWS, rows);
        size_t square_end = end & ~(size_t)3;

        for (size_t column = 0; column < square_columns; column += 4) {
            for (size_t row = begin; row < square_end; row += 4) {
                size_t turn = row / 4 % 4;

                /* A square moves a cache line's worth, so it fetches one of the next rows' on each
                 * side. */
                __builtin_prefetch(values + (row + TRANSPOSE_ROWS + column / 4 % 4) * stride +
                                       column / 16 * 16,
                                   0, 2);
                __builtin_prefetch(
                    output + (column + turn) * rows + row + TRANSPOSE_ROWS - 4 * turn, 1, 2);
                transpose_square(values + row * stride + column, stride,
                                 output + column * rows + row, rows);
            }
        }
        for (size_t column = 0; column < columns; column++)
            for (size_t row = column < square_columns ? square_end : begin; row < end; row++)
                output[column * rows + row] = values[row * stride + column];
    }
}

/* Binary searches without branches, several abreast to hide the latency of their loads. */
PGW_INLINE void search_abreast(const float *values, uint32_t abreast, const float *thresholds,
                               uint32_t threshold_count, uint32_t *bins)
{
    uint32_t at[8] = {0};

    for (uint32_t left = threshold_count; left > 0; left /= 2) {
        uint32_t step = (left + 1) / 2;

        for (uint32_t i = 0; i < abreast; i++)
            at[i] += step & -(uint32_t)(thresholds[at[i] + step - 1] <= values[i]);
    }
    for (uint32_t i = 0; i < abreast; i++)
        bins[i] = isnan(values[i]) ? PGW_NONE : at[i];
}

#if defined(__AVX512F__)

/* One step down the search tree: the path so far gains a bit. */
PGW_INLINE __m512i descend(__m512i path, __m512 threshold, __m512 value)
{
    __m512i doubled = _mm512_add_epi32(path, path);

    return _mm512_mask_add_epi32(doubled, _mm512_cmp_ps_mask(threshold, value, _CMP_LE_OQ), doubled,
                                 _mm512_set1_epi32(1));
}

PGW_INLINE __m512 pick_of_32(const float *level, __m512i path)
{
    return _mm512_permutex2var_ps(_mm512_load_ps(level), path, _mm512_load_ps(level + 16));
}

PGW_INLINE __m512 pick_of_64(const float *level, __m512i path)
{
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask(path, _mm512_set1_epi32(32)),
                                pick_of_32(level, path), pick_of_32(level + 32, path));
}

/* The thresholds as a complete tree, level by level, which permutes walk without any gather. */
static uint32_t find_byte_bins(const float *values, uint32_t count, const float *padded,
                               uint32_t *bins)
{
    _Alignas(64) float tree[256] = {0};

    for (uint32_t level = 1; level < 256; level *= 2)
        for (uint32_t i = 0; i < level; i++)
            tree[level + i] = padded[(2 * i + 1) * (128 / level) - 1];

    for (uint32_t i = 0; i + 16 <= count; i += 16) {
        __m512 value = _mm512_loadu_ps(values + i);
        __m512i path = _mm512_set1_epi32(1);

        for (int level = 0; level < 5; level++)
            path = descend(path, pick_of_32(tree, path), value);
        path = descend(path, pick_of_32(tree + 32, path), value);
        path = descend(path, pick_of_64(tree + 64, path), value);
        path = descend(path,
                       _mm512_mask_blend_ps(_mm512_test_epi32_mask(path, _mm512_set1_epi32(64)),
                                            pick_of_64(tree + 128, path),
                                            pick_of_64(tree + 192, path)),
                       value);
        _mm512_storeu_si512(bins + i,
                            _mm512_mask_sub_epi32(_mm512_set1_epi32(-1),
                                                  _mm512_cmp_ps_mask(value, value, _CMP_ORD_Q),
                                                  path, _mm512_set1_epi32(256)));
    }
    return count & ~15U;
}

#elif defined(__AVX2__)

PGW_INLINE uint32_t count_not_above(const float *sixteen, __m256 value)
{
    __m256 low = _mm256_cmp_ps(_mm256_load_ps(sixteen), value, _CMP_LE_OQ);
    __m256 high = _mm256_cmp_ps(_mm256_load_ps(sixteen + 8), value, _CMP_LE_OQ);
    __m256i both = _mm256_packs_epi32(_mm256_castps_si256(low), _mm256_castps_si256(high));

    return (uint32_t)__builtin_popcount((uint32_t)_mm256_movemask_epi8(both)) / 2;
}

/* Two steps of 16 ways, since gathers are too slow for a binary search. */
static uint32_t find_byte_bins(const float *values, uint32_t count, const float *padded,
                               uint32_t *bins)
{
    _Alignas(32) float tops[16];

    for (uint32_t i = 0; i < 16; i++)
        tops[i] = padded[16 * i + 15];
    for (uint32_t i = 0; i < count; i++) {
        __m256 value = _mm256_set1_ps(values[i]);
        uint32_t base = 16 * count_not_above(tops, value);

        bins[i] = (base + count_not_above(padded + base, value)) | -(uint32_t) !!isnan(values[i]);
    }
    return count;
}

#endif

static void find_bins(const float *values, uint32_t count, const float *thresholds,
                      uint32_t threshold_count, uint32_t *bins)
{
    uint32_t done = 0;

#ifdef __AVX2__
    if (threshold_count < 256 && count >= 128) {
        _Alignas(64) float padded[256];

        memcpy(padded, thresholds, threshold_count * sizeof *padded);
        for (uint32_t i = threshold_count; i < 256; i++)
            padded[i] = NAN; /* no value reaches it */
        done = find_byte_bins(values, count, padded, bins);
    }
#endif
    for (; done + 8 <= count; done += 8)
        search_abreast(values + done, 8, thresholds, threshold_count, bins + done);
    for (; done < count; done++)
        search_abreast(values + done, 1, thresholds, threshold_count, bins + done);
}

static uint32_t count_equal(const uint32_t *bins, uint32_t count, uint32_t bin)
{
    uint32_t equal = 0;

    for (size_t i = 0; i < count; i++)
        equal += bins[i] == bin;
    return equal;
}

static uint32_t bin_limit(const uint32_t *bins, uint32_t count)
{
    uint32_t limit = 0;

    for (size_t i = 0; i < count; i++)
        limit = MAX(limit, bins[i] + 1); /* PGW_NONE wraps to 0 */
    return limit;
}

PGW_INLINE void pack_narrow(const uint32_t *restrict bins, size_t count, uint32_t bits,
                            uint32_t code_max, uint8_t *restrict codes)
{
    size_t per_byte = 8 / bits;

    for (size_t i = 0; i < count / per_byte; i++) {
        uint32_t byte = 0;

        for (size_t j = 0; j < per_byte; j++)
            byte |= MIN(bins[i * per_byte + j], code_max) << (j * bits);
        codes[i] = (uint8_t)byte;
    }
}

static void pack(const uint32_t *bins, uint32_t count, uint32_t bits, uint32_t code_max,
                 uint8_t *codes)
{
    if (bits == 1)
        pack_narrow(bins, count, 1, code_max, codes);
    else if (bits == 2)
        pack_narrow(bins, count, 2, code_max, codes);
    else if (bits == 4)
        pack_narrow(bins, count, 4, code_max, codes);
    else if (bits == 8)
        pack_narrow(bins, count, 8, code_max, codes);
    else if (bits == 16)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)codes)[i] = (uint16_t)MIN(bins[i], code_max);
    else
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)codes)[i] = MIN(bins[i], code_max);
}

static uint32_t highest_code(const uint8_t *codes, uint32_t count, uint32_t bits)
{
    uint32_t highest = 0;

    for (size_t i = 0; bits == 32 && i < count; i++)
        highest = MAX(highest, ((const uint32_t *)codes)[i]);
    for (size_t i = 0; bits == 16 && i < count; i++)
        highest = MAX(highest, ((const uint16_t *)codes)[i]);
    for (uint32_t shift = 0; bits <= 8 && shift < 8; shift += bits) {
        uint8_t mask = (uint8_t)(((1U << bits) - 1) << shift);
        uint8_t field = 0;

        for (size_t i = 0; i < (size_t)count / 8 * bits; i++) {
            uint8_t masked = codes[i] & mask;

            field = MAX(field, masked);
        }
        highest = MAX(highest, (uint32_t)field >> shift);
    }
    return highest;
}

static uint64_t count_missing(const float *values, uint64_t count)
{
    uint64_t missing = 0;

    /* In runs, so that the sums are as narrow as the values. */
    for (uint64_t begin = 0; begin < count; begin += MIB) {
        uint64_t end = MIN(begin + MIB, count);
        uint32_t nans = 0;
        uint32_t infinities = 0;

        for (uint64_t i = begin; i < end; i++) {
            nans += isnan(values[i]) != 0;
            infinities += fabsf(values[i]) == INFINITY;
        }
        if (infinities)
            return UINT64_MAX;
        missing += nans;
    }
    return missing;
}

static bool all_within(const float *values, size_t count, float low, float high)
{
    uint32_t passed = 0;

    for (size_t i = 0; i < count; i++)
        passed += (values[i] >= low ? 1 : 0) + (values[i] <= high ? 1 : 0);
    return passed == 2 * count;
}

const pgw_binning_kernels PGW_FOR_ISA(pgw_binning_) = {
    transpose, find_bins, count_equal, bin_limit, pack, highest_code, count_missing, all_within,
};
