/* Hashes, which also serve as random numbers: each use of a seed has a number, and needs no state.
 */
#ifndef PGW_BOOST_HASH_H
#define PGW_BOOST_HASH_H

#include <pagewood/engine.h>
#include <string.h>

/* A bijection that spreads every bit of its input over its output. */
PGW_ANYWHERE uint64_t pgw_scramble(uint64_t x)
{
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}

/* The seed whose uses are those of `seed` from number `count` on. */
PGW_ANYWHERE uint64_t pgw_skip(uint64_t seed, uint64_t count)
{
    return seed + count * UINT64_C(0x9e3779b97f4a7c15);
}

/* A random number for one use, `number`, of a seed. */
PGW_ANYWHERE uint64_t pgw_derive(uint64_t seed, uint64_t number)
{
    return pgw_scramble(pgw_skip(seed, number + 1));
}

/* What a float adds to a hash: its bits, with both zeros alike. */
PGW_ANYWHERE uint32_t pgw_float_key(float value)
{
    uint32_t bits;

    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
