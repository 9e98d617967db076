/* A number as a source had it, which float32 alone may not hold. */
#ifndef PGW_INPUT_COLUMNS_NUMBERS_H
#define PGW_INPUT_COLUMNS_NUMBERS_H

#include "input/source/number.h"
#include "input/source/text.h"

#include <math.h>

/* From here on float32 lacks whole numbers. */
#define PGW_LARGE_VALUE 0x1p24F

/* float32 keeps apart any two smaller numbers that are written as briefly as this. */
#define PGW_BRIEF_NUMBER_LENGTH 7

/* The sum of `value` and `remainder` is exact for doubles and for integers of 64 bits. */
typedef struct pgw_number {
    float value;
    bool is_single; /* the source has float32 or less, and may have rounded it already */
    double remainder;
} pgw_number;

static inline pgw_number pgw_number_of(long double exact)
{
    float value = (float)exact;

    return (pgw_number){value, .remainder = isfinite(value) ? (double)(exact - value) : 0};
}

/* The same without the slow arithmetic of long doubles. */
static inline pgw_number pgw_number_of_double(double exact)
{
    float value = (float)exact;

    return (pgw_number){value, .remainder = isfinite(value) ? exact - value : 0};
}

static inline long double pgw_exact(pgw_number number)
{
    return (long double)number.value + number.remainder;
}

/* Whether float32 may have merged the value with a neighbour that an origin could set apart. */
static inline bool pgw_is_large(float value)
{
    return fabsf(value) >= PGW_LARGE_VALUE && fabsf(value) <= 0x1p64F;
}

/* The same for any of `count`, infinite ones too. It cannot end early, and so runs on vectors. */
static inline bool pgw_has_large(const float *values, size_t count)
{
    int found = 0;

    for (size_t i = 0; i < count; i++)
        found |= fabsf(values[i]) >= PGW_LARGE_VALUE;
    return found;
}

/* The one way in which a feature's origin is taken off its values. */
static inline float pgw_less_origin(pgw_number number, double origin)
{
    return (float)(number.value - origin + number.remainder);
}

static inline bool pgw_is_number(pgw_span text, float *value)
{
    return pgw_parse_float(text.text, span_end(text), value) == span_end(text);
}

/* Whether the text is a whole number of 64 bits, signed or not. A negative one wraps around. */
bool pgw_parse_integer(pgw_span text, uint64_t *bits);

/* The same for a number. */
bool pgw_is_integer(pgw_number number, uint64_t *bits);

/* Gives `value`, which pgw_is_number has read from `text`, its remainder. */
pgw_number pgw_number_in(pgw_span text, float value);

/* The shortest text that reads as the same number in the source's type. Integers have no point. */
pgw_quoted pgw_spell_number(pgw_number number);

#endif
