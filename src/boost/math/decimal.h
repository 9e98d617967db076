/* Floats as text, with a decimal point in any locale. */
#ifndef PGW_BOOST_DECIMAL_H
#define PGW_BOOST_DECIMAL_H

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define PGW_DECIMAL_BYTES 16

/* It is a constant of the C library, and is never freed. */
static inline locale_t pgw_c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* The shortest decimal that gives `value` back. Returns `text`. */
static inline const char *pgw_print_decimal(float value, char text[PGW_DECIMAL_BYTES])
{
    locale_t host_locale = uselocale(pgw_c_locale());

    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++)
        if (snprintf(text, PGW_DECIMAL_BYTES, "%.*g", digits, value) > 0 &&
            strtof(text, NULL) == value)
            break;
    uselocale(host_locale);
    return text;
}

#endif
