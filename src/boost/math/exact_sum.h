/* A sum of doubles that no order of its terms can change: one integer for each run of exponents. */
#ifndef PGW_BOOST_EXACT_SUM_H
#define PGW_BOOST_EXACT_SUM_H

#include <pagewood/ranks.h>

#include <math.h>
#include <stdint.h>
#include <string.h>

#define PGW_LIMB_BITS 16
#define PGW_LIMBS (2048 / PGW_LIMB_BITS)

__extension__ typedef __int128 pgw_wide_sum;

/* It starts zeroed, and has room for 2^59 terms. */
typedef struct pgw_exact_sum {
    pgw_wide_sum limbs[PGW_LIMBS];
} pgw_exact_sum;

/* A term must be finite. One that is subnormal counts as 0. */
static inline void pgw_exact_add(pgw_exact_sum *sum, double term)
{
    const uint64_t leading = UINT64_C(1) << 52;
    uint64_t bits;

    memcpy(&bits, &term, sizeof bits);

    uint32_t exponent = bits >> 52 & 2047;
    int64_t mantissa = exponent ? (int64_t)(bits % leading + leading) : 0;

    sum->limbs[exponent / PGW_LIMB_BITS] +=
        (pgw_wide_sum)(term < 0 ? -mantissa : mantissa) * (1 << exponent % PGW_LIMB_BITS);
}

static inline void pgw_exact_merge(pgw_exact_sum *sum, const pgw_exact_sum *more)
{
    for (int i = 0; i < PGW_LIMBS; i++)
        sum->limbs[i] += more->limbs[i];
}

/* Adds up the ranks' sums. Each travels in quarters, which leave room for the carries. */
static inline PGW_CHECKED pgw_status pgw_wide_allreduce(pgw_engine *engine, pgw_wide_sum *sums,
                                                        size_t count, const char *what,
                                                        pgw_error *error)
{
    int64_t quarters[4 * PGW_LIMBS];

    for (size_t part; count > 0; sums += part, count -= part) {
        part = count < PGW_LIMBS ? count : PGW_LIMBS;
        for (size_t i = 0; i < 4 * part; i++) {
            pgw_wide_sum rest = sums[i / 4] >> 32 * (i % 4);

            quarters[i] = (int64_t)(i % 4 == 3 ? rest : rest & UINT32_MAX);
        }
        PGW_TRY(pgw_allreduce(engine, quarters, 4 * part, PGW_REDUCE_SUM, what, error));
        memset(sums, 0, part * sizeof *sums);
        for (size_t i = 0; i < 4 * part; i++)
            sums[i / 4] += quarters[i] * ((pgw_wide_sum)1 << 32 * (i % 4));
    }
    return PGW_OK;
}

static inline PGW_CHECKED pgw_status pgw_exact_allreduce(pgw_engine *engine, pgw_exact_sum *sum,
                                                         const char *what, pgw_error *error)
{
    return pgw_wide_allreduce(engine, sum->limbs, PGW_LIMBS, what, error);
}

static inline double pgw_exact_value(const pgw_exact_sum *sum)
{
    double value = 0;

    for (int i = 0; i < PGW_LIMBS; i++)
        value += ldexp((double)sum->limbs[i], i * PGW_LIMB_BITS - 1023 - 52);
    return value;
}

#endif
