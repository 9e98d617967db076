/*
 * This folder has headers without state, whose results are the same on every machine.
 *
 * The objectives' arithmetic uses only operations that IEEE 754 defines exactly, and is built
 * without contraction, so every processor, GPU, vector width and C library gives the same bits.
 */
#ifndef PGW_BOOST_ARITHMETIC_H
#define PGW_BOOST_ARITHMETIC_H

#include <pagewood/engine.h>
#include <string.h>

#define PGW_LOG_ROOT_TWO_PI 0.9189385332046728

/* For the body of a loop that must be specialised and vectorised. */
#define PGW_KERNEL_INLINE PGW_ANYWHERE __attribute__((always_inline))

/* e^x within 2 units in the last place, for x clamped to [-87, 87]. */
PGW_ANYWHERE float pgw_exp(float x)
{
    const float shifter = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    uint32_t bits;
    float power;

    x = x < -87.0F ? -87.0F : x;
    x = x > 87.0F ? 87.0F : x;

    /* x = n ln 2 + r. The first part of ln 2 is short enough for its product to be exact. */
    float shifted = x * 1.44269504F + shifter;
    float n = shifted - shifter;
    float r = (x - n * 0x1.62ep-1F) - n * 0x1.0bfbe8p-15F;
    float series = 1.0F / 720 + r * (1.0F / 5040);

    series = 1.0F / 120 + r * series;
    series = 1.0F / 24 + r * series;
    series = 1.0F / 6 + r * series;
    series = 0.5F + r * series;
    series = 1.0F + (r + r * r * series);

    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

/* e^x to about 15 digits, for x up to 700; 0 below -700. */
PGW_ANYWHERE double pgw_exp_double(double x)
{
    const double shifter = 0x1.8p52;
    uint64_t bits;
    double power;

    if (x < -700)
        return 0;
    x = x > 700 ? 700 : x;

    double shifted = x * 1.4426950408889634 + shifter;
    double n = shifted - shifter;
    double r = (x - n * 0x1.62e42feep-1) - n * 0x1.a39ef35793c76p-33;
    double series = 1;

#ifndef __CUDACC__
#pragma GCC unroll 13
#endif
    for (int k = 13; k > 0; k--)
        series = 1 + series * (r * (1.0 / k));
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

/* The natural logarithm of a positive, normal x, to about 15 digits. */
PGW_ANYWHERE double pgw_log(double x)
{
    const uint64_t root_half = UINT64_C(0x3fe6a09e667f3bcd);
    uint64_t bits;
    double m;

    /* x = m 2^n with m in [sqrt 1/2, sqrt 2), and log m = 2 atanh((m - 1) / (m + 1)). */
    memcpy(&bits, &x, sizeof bits);
    int64_t n = (int64_t)(bits - root_half) >> 52;
    bits -= (uint64_t)n << 52;
    memcpy(&m, &bits, sizeof m);

    double s = (m - 1) / (m + 1);
    double series = 0;

#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
    for (int k = 19; k > 0; k -= 2)
        series = series * (s * s) + 1.0 / k;
    return (double)n * 0.6931471805599453 + 2 * s * series;
}

PGW_ANYWHERE float pgw_sigmoid(float margin)
{
    return 1.0F / (1.0F + pgw_exp(-margin));
}

/* The margin whose sigmoid is `probability`, in float32 steps as XGBoost takes them. */
PGW_ANYWHERE float pgw_logit(float probability)
{
    return (float)-pgw_log(1.0F / probability - 1.0F);
}

#endif
