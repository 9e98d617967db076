/* See leaves.h. */
#include "sketch/leaves.h"

#include "pages/vector.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define RUN_VALUES 512
#define AHEAD 24 /* with a hundred columns' leaves in turn, most are out of cache */

/* `extremes` has the key above its inverse, as a leaf of that key alone would. */
PGW_INLINE void add_one(pgw_leaf *leaf, const uint64_t *extremes)
{
#ifdef __AVX2__
    __m128i counted = _mm_add_epi64(_mm_loadu_si128((void *)leaf), _mm_set_epi64x(0, 1));
    __m128 alone = _mm_loadh_pi(_mm_setzero_ps(), (const void *)extremes);

    _mm_storeu_si128((void *)leaf, _mm_max_epu32(counted, _mm_castps_si128(alone)));
#else
    pgw_leaf_add(leaf, (uint32_t)(*extremes >> 32), 1);
#endif
}

void PGW_FOR_ISA(pgw_count_)(const uint32_t *shapes, const float *values, size_t count,
                             pgw_leaf *leaves)
{
    _Alignas(64) uint32_t keys[RUN_VALUES];
    _Alignas(64) uint32_t places[RUN_VALUES + AHEAD];
    _Alignas(64) uint64_t extremes[RUN_VALUES];

    for (size_t done = 0; done < count; done += RUN_VALUES) {
        size_t run = MIN(count - done, RUN_VALUES);

        for (size_t i = 0; i < run; i++)
            keys[i] = pgw_key_or_zero(values[done + i]);
        for (size_t i = 0; i < run; i++) {
            places[i] = pgw_leaf_in_shape(shapes[keys[i] >> PGW_SUFFIX_BITS], keys[i]);
            extremes[i] = (uint64_t)keys[i] << 32 | ~keys[i];
        }
        memset(places + run, 0, AHEAD * sizeof *places);
        for (size_t i = 0; i < run; i++) {
            __builtin_prefetch(&leaves[places[i + AHEAD]]);
            add_one(&leaves[places[i]], &extremes[i]);
        }
    }
}
