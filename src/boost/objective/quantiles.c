#include "objective/quantiles.h"

_Static_assert(PGW_QUANTILES_MAX == 100, "as pgw_parse_quantiles says");

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

const char *pgw_parse_quantiles(const char *text, pgw_quantiles *quantiles)
{
    static const char syntax[] = "a number or a list of them, as in 0.1,0.9 or [0.1, 0.9]";
    const char *at = skip_spaces(text ? text : "0.5");
    bool bracketed = *at == '[';

    *quantiles = (pgw_quantiles){0};
    for (at += bracketed;; at++) {
        char *end;
        /* By way of a double, as Python's numbers come. */
        float alpha = (float)strtod_l(at, &end, pgw_c_locale());

        if (end == at)
            return syntax;
        if (!(alpha > 0 && alpha < 1))
            return "above 0 and below 1";
        if (quantiles->count == PGW_QUANTILES_MAX)
            return "at most 100 numbers";
        if (quantiles->count > 0 && alpha <= quantiles->alphas[quantiles->count - 1])
            return "in rising order";
        quantiles->alphas[quantiles->count++] = alpha;
        at = skip_spaces(end);
        if (*at != ',')
            break;
    }
    return (bracketed && *at != ']') || *skip_spaces(at + bracketed) ? syntax : NULL;
}

const char *pgw_print_quantiles(const pgw_quantiles *quantiles, char text[PGW_QUANTILES_BYTES])
{
    char *end = text;

    *end = '\0';
    for (uint32_t i = 0; i < quantiles->count; i++) {
        if (i > 0)
            *end++ = ',';
        end += strlen(pgw_print_decimal(quantiles->alphas[i], end));
    }
    return text;
}
