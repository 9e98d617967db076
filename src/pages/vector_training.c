/* The inner loops of the histogram and partition kernels; see vector.h. */
#include "pages/vector.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Each byte becomes a word, in which shifted copies put every code at the foot of its own byte. */
static void unpack(const uint8_t *restrict codes, uint32_t count, uint32_t bits,
                   uint8_t *restrict bytes)
{
    size_t length = (size_t)count / 8 * bits;

    /* The column's next chunk follows. */
    for (size_t i = 0; i < length; i += 64)
        __builtin_prefetch(codes + length + i, 0, 2);
    if (bits == 4) {
        for (size_t i = 0; i < length; i++) {
            uint16_t word = (codes[i] | codes[i] << 4) & 0x0F0F;

            memcpy(bytes + i * sizeof word, &word, sizeof word);
        }
    } else if (bits == 2) {
        for (size_t i = 0; i < length; i++) {
            uint32_t word = codes[i] | (uint32_t)codes[i] << 12;

            word = (word | word << 6) & 0x03030303;
            memcpy(bytes + i * sizeof word, &word, sizeof word);
        }
    } else {
        for (size_t i = 0; i < length; i++) {
            uint64_t word = codes[i] | (uint64_t)codes[i] << 28;

            word |= word << 14;
            word = (word | word << 7) & 0x0101010101010101;
            memcpy(bytes + i * sizeof word, &word, sizeof word);
        }
    }
}

#ifdef __AVX2__

/* The lanes' facts, laid out as the tile's rows are. Three registers then serve all eight lanes. */
typedef struct lane_facts {
    pgw_tile_row null_codes;
    pgw_tile_row null_places; /* this and the next: twice a slot, as in the tile */
    pgw_tile_row first_places;
} lane_facts;

#ifdef __AVX512BW__
#define BYTES 64
#define WIDE(name) _mm512_##name
typedef __m512i vector;

PGW_INLINE vector repeat(const pgw_tile_row *row)
{
    return _mm512_broadcast_i32x4(_mm_load_si128((const void *)row));
}

/* Unpacking works within quarters of the register, so rows are dealt out to them in turn. */
PGW_INLINE vector deal_bytes(const uint8_t *codes)
{
    const __m128i order = _mm_set_epi8(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);

    return _mm512_permutexvar_epi32(
        _mm512_cvtepu8_epi32(order),
        _mm512_shuffle_epi8(_mm512_loadu_si512(codes), _mm512_broadcast_i32x4(order)));
}

PGW_INLINE vector deal_words(const pgw_lane *lane, size_t row)
{
    const vector deal = _mm512_set_epi16(31, 27, 23, 19, 15, 11, 7, 3, 30, 26, 22, 18, 14, 10, 6, 2,
                                         29, 25, 21, 17, 13, 9, 5, 1, 28, 24, 20, 16, 12, 8, 4, 0);

    return _mm512_permutexvar_epi16(deal, lane->wide ? _mm512_loadu_si512(lane->codes + 2 * row)
                                                     : _mm512_cvtepu8_epi16(_mm256_loadu_si256(
                                                           (const void *)(lane->codes + row))));
}

/* `codes` is result number `k` of the `results` of a transposition. */
PGW_INLINE void store_rows(pgw_tile_row *tile, size_t k, size_t results, vector codes,
                           const lane_facts *facts)
{
    __mmask32 present = _mm512_cmpneq_epi16_mask(codes, repeat(&facts->null_codes));

    (void)results;
    _mm512_storeu_si512(tile + 4 * k, _mm512_mask_add_epi16(repeat(&facts->null_places), present,
                                                            _mm512_add_epi16(codes, codes),
                                                            repeat(&facts->first_places)));
}
#else
#define BYTES 32
#define WIDE(name) _mm256_##name
typedef __m256i vector;

PGW_INLINE vector repeat(const pgw_tile_row *row)
{
    return _mm256_broadcastsi128_si256(_mm_load_si128((const void *)row));
}

/* Halves can be stored apart, so rows need no dealing. */
PGW_INLINE vector deal_bytes(const uint8_t *codes)
{
    return _mm256_loadu_si256((const void *)codes);
}

PGW_INLINE vector deal_words(const pgw_lane *lane, size_t row)
{
    return lane->wide ? _mm256_loadu_si256((const void *)(lane->codes + 2 * row))
                      : _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(lane->codes + row)));
}

PGW_INLINE void store_rows(pgw_tile_row *tile, size_t k, size_t results, vector codes,
                           const lane_facts *facts)
{
    vector null = _mm256_cmpeq_epi16(codes, repeat(&facts->null_codes));
    vector places = _mm256_add_epi16(_mm256_add_epi16(codes, codes), repeat(&facts->first_places));

    _mm256_storeu2_m128i((void *)(tile + results + k), (void *)(tile + k),
                         _mm256_blendv_epi8(places, repeat(&facts->null_places), null));
}
#endif

/* Three rounds of this turn 8 columns into rows, whatever the size of the elements. */
#define RIFFLE(to, from, type)                                                                     \
    for (size_t i = 0; i < 4; i++) {                                                               \
        (to)[2 * i] = WIDE(unpacklo_##type)((from)[i], (from)[i + 4]);                             \
        (to)[2 * i + 1] = WIDE(unpackhi_##type)((from)[i], (from)[i + 4]);                         \
    }

/* Turning the codes before widening them takes half the shuffles. */
PGW_INLINE void interleave_bytes(const pgw_lane *restrict lanes, const lane_facts *facts,
                                 size_t count, pgw_tile_row *restrict tile)
{
    const vector zero = {0};

    for (size_t row = 0; row < count; row += BYTES) {
        vector a[8], b[8];

#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            __builtin_prefetch(lanes[i].ahead + row, 0, 2);
            a[i] = deal_bytes(lanes[i].codes + row);
        }
        RIFFLE(b, a, epi8)
        RIFFLE(a, b, epi8)
        RIFFLE(b, a, epi8)
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            store_rows(tile + row, 2 * i, 16, WIDE(unpacklo_epi8)(b[i], zero), facts);
            store_rows(tile + row, 2 * i + 1, 16, WIDE(unpackhi_epi8)(b[i], zero), facts);
        }
    }
}

PGW_INLINE void interleave_words(const pgw_lane *restrict lanes, const lane_facts *facts,
                                 size_t count, pgw_tile_row *restrict tile)
{
    for (size_t row = 0; row < count; row += BYTES / 2) {
        vector a[8], b[8];

#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            __builtin_prefetch(lanes[i].ahead + (row << lanes[i].wide), 0, 2);
            a[i] = deal_words(&lanes[i], row);
        }
        RIFFLE(b, a, epi16)
        RIFFLE(a, b, epi16)
        RIFFLE(b, a, epi16)
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            store_rows(tile + row, i, 8, b[i], facts);
    }
}

static void interleave(const pgw_lane *restrict lanes, uint32_t count, pgw_tile_row *restrict tile)
{
    lane_facts facts;
    bool wide = false;

    for (size_t i = 0; i < PGW_TILE_LANES; i++) {
        facts.null_codes.lanes[i] = lanes[i].null_code;
        facts.null_places.lanes[i] = (uint16_t)(2 * (lanes[i].first_slot + lanes[i].null_bin));
        facts.first_places.lanes[i] = (uint16_t)(2 * lanes[i].first_slot);
        wide |= lanes[i].wide;
    }
    if (wide)
        interleave_words(lanes, &facts, count, tile);
    else
        interleave_bytes(lanes, &facts, count, tile);
}

#else

static void interleave(const pgw_lane *restrict lanes, uint32_t count, pgw_tile_row *restrict tile)
{
    for (size_t i = 0; i < PGW_TILE_LANES; i++) {
        pgw_lane lane = lanes[i];

        for (size_t row = 0; row < count; row++) {
            uint16_t code = lane.wide ? ((const uint16_t *)lane.codes)[row] : lane.codes[row];
            uint16_t bin = code == lane.null_code ? lane.null_bin : code;

            tile[row].lanes[i] = (uint16_t)(2 * (lane.first_slot + bin));
        }
    }
}

#endif

/* Four rows at a time, which is the widest register's worth. */
static void append_digits(const pgw_tile_row *restrict digits, pgw_tile_row radices, uint32_t count,
                          pgw_tile_row *restrict tile)
{
    typedef uint16_t rows_vector __attribute__((vector_size(64), aligned(16), may_alias));
    rows_vector factors;

    for (size_t i = 0; i < sizeof factors / sizeof factors[0]; i++)
        factors[i] = radices.lanes[i % PGW_TILE_LANES];
    for (size_t row = 0; row < count; row += 4) {
        rows_vector *rows = (rows_vector *)(tile + row);

        *rows = *rows * factors + *(const rows_vector *)(digits + row);
    }
}

typedef int64_t pair_vector __attribute__((vector_size(16), may_alias));

PGW_INLINE void add_row(const pgw_tile_row *row, const pgw_pair *pair, uint32_t lanes,
                        pgw_pair *sums)
{
    pair_vector addend = *(const pair_vector *)pair;
    size_t slots[PGW_TILE_LANES];

    /* All are loaded first, so that none waits on the stores to the sums before it. */
#pragma GCC unroll 8
    for (uint32_t i = 0; i < PGW_TILE_LANES; i++)
        slots[i] = row->lanes[i];
#pragma GCC unroll 8
    for (uint32_t i = 0; i < lanes; i++) {
        pair_vector sum = *(pair_vector *)((char *)sums + slots[i] * 8) + addend;

        /* Hidden from the compiler, which would spend an instruction on the shared address. */
        __asm__("" : "+r"(slots[i]));
        *(pair_vector *)((char *)sums + slots[i] * 8) = sum;
    }
}

PGW_INLINE void accumulate_lanes(const pgw_tile_row *tile, const pgw_pair *pairs, size_t count,
                                 uint32_t lanes, pgw_pair *sums, const char *ahead, size_t step)
{
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(ahead + step * row, 0, 2);
        add_row(&tile[row], &pairs[row], lanes, sums);
    }
}

static void accumulate(const pgw_tile_row *tile, const pgw_pair *pairs, uint32_t count,
                       uint32_t lanes, pgw_pair *sums, const void *ahead, uint32_t step)
{
    if (lanes == 8)
        accumulate_lanes(tile, pairs, count, 8, sums, ahead, step);
    else if (lanes == 4)
        accumulate_lanes(tile, pairs, count, 4, sums, ahead, step);
    else
        accumulate_lanes(tile, pairs, count, MIN(lanes, 7), sums, ahead, step);
}

static uint32_t compact(const uint32_t *targets, uint32_t count, uint32_t *rows)
{
    uint32_t kept = 0;
    uint32_t row = 0;

#ifdef __AVX512F__
    __m512i numbers = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);

    for (; row + 16 <= count; row += 16) {
        __mmask16 keep =
            _mm512_cmpneq_epi32_mask(_mm512_loadu_si512(targets + row), _mm512_set1_epi32(-1));

        _mm512_storeu_si512(rows + kept, _mm512_maskz_compress_epi32(keep, numbers));
        kept += (uint32_t)__builtin_popcount(keep);
        numbers = _mm512_add_epi32(numbers, _mm512_set1_epi32(16));
    }
#endif
    for (; row < count; row++) {
        bool keep = targets[row] != PGW_NONE;

        rows[kept] = row;
        kept += keep;
    }
    return kept;
}

static void route(const uint8_t *restrict codes, uint32_t count, pgw_byte_split split,
                  uint8_t *restrict nodes)
{
    for (size_t row = 0; row < count; row++) {
        uint8_t code = (uint8_t)(codes[row] + split.shift);
        uint8_t child = code <= split.last_below ? split.below_child : split.above_child;

        nodes[row] = nodes[row] == split.node ? child : nodes[row];
    }
}

static uint64_t match(const uint8_t *nodes, uint8_t node)
{
#if defined(__AVX512BW__)
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(nodes), _mm512_set1_epi8((char)node));
#elif defined(__AVX2__)
    __m256i wanted = _mm256_set1_epi8((char)node);
    __m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)nodes), wanted);
    __m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(nodes + 32)), wanted);

    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
                                                     << 32;
#else
    uint64_t rows = 0;

    for (uint32_t row = 0; row < 64; row++)
        rows |= (uint64_t)(nodes[row] == node) << row;
    return rows;
#endif
}

const pgw_training_kernels PGW_FOR_ISA(pgw_training_) = {
    unpack, interleave, append_digits, accumulate, compact, route, match,
};
