#include "input/columns/numbers.h"

#include <inttypes.h>
#include <stdio.h>

bool pgw_parse_integer(pgw_span text, uint64_t *bits)
{
    bool negative = span_take(&text, "-");

    *bits = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!is_digit(text.text[i]) || __builtin_mul_overflow(*bits, 10, bits) ||
            __builtin_add_overflow(*bits, text.text[i] - '0', bits))
            return false;
    if (negative && *bits > UINT64_C(1) << 63)
        return false;
    *bits = negative ? 0 - *bits : *bits;
    return text.length > 0;
}

bool pgw_is_integer(pgw_number number, uint64_t *bits)
{
    long double exact = pgw_exact(number);

    if (!(exact >= -0x1p63L && exact < 0x1p64L))
        return false;
    *bits = exact < 0 ? (uint64_t)(int64_t)exact : (uint64_t)exact;
    return exact == (exact < 0 ? (long double)(int64_t)*bits : (long double)*bits);
}

pgw_number pgw_number_in(pgw_span text, float value)
{
    long double exact;
    uint64_t bits;

    if (!isfinite(value))
        return (pgw_number){.value = value};
    if (pgw_parse_integer(text, &bits))
        exact = value < 0 ? (long double)(int64_t)bits : (long double)bits;
    else
        exact = pgw_parse_double(text.text, span_end(text));
    return (pgw_number){value, .remainder = (double)(exact - value)};
}

pgw_quoted pgw_spell_number(pgw_number number)
{
    pgw_quoted spelling;
    uint64_t bits;

    if (!pgw_is_integer(number, &bits))
        return number.is_single ? pgw_format_float(number.value)
                                : pgw_format_number((double)pgw_exact(number));
    if (number.value < 0)
        snprintf(spelling.text, sizeof spelling.text, "%" PRId64, (int64_t)bits);
    else
        snprintf(spelling.text, sizeof spelling.text, "%" PRIu64, bits);
    return spelling;
}
