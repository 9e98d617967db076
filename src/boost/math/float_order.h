/* Floats as unsigned integers in the same order. NaN becomes 0, which is below all others. */
#ifndef PGW_BOOST_FLOAT_ORDER_H
#define PGW_BOOST_FLOAT_ORDER_H

#include <math.h>
#include <pagewood/engine.h>
#include <string.h>

PGW_ANYWHERE uint32_t pgw_order_key(float value)
{
    uint32_t bits;

    value += 0.0F; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    bits ^= (0 - (bits >> 31)) | UINT32_C(1) << 31;
    return isnan(value) ? 0 : bits;
}

PGW_ANYWHERE float pgw_float_of_key(uint32_t key)
{
    uint32_t bits = key >> 31 ? key ^ UINT32_C(1) << 31 : ~key;
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
