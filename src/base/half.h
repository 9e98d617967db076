/* Floats of 16 bits. Every one of them is exactly a float32. */
#ifndef PGW_BASE_HALF_H
#define PGW_BASE_HALF_H

#include "base/common.h"

PGW_ANYWHERE float pgw_float_of_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

/* IEEE binary16. A NaN keeps only its sign. */
PGW_ANYWHERE float pgw_float_of_half(uint16_t half)
{
    uint32_t exponent = half >> 10 & 31;
    uint32_t fraction = half & 1023;
    uint32_t bits = exponent < 31 ? (exponent + 112) << 23 | fraction << 13
                    : fraction    ? 0x7fc00000
                                  : 0x7f800000;

    if (exponent == 0)
        return (half >> 15 ? -0x1p-24F : 0x1p-24F) * (float)fraction;
    return pgw_float_of_bits(bits | (uint32_t)(half >> 15) << 31);
}

PGW_ANYWHERE float pgw_float_of_bfloat(uint16_t bfloat)
{
    return pgw_float_of_bits((uint32_t)bfloat << 16);
}

#endif
