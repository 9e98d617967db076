#include "input/columns/missing.h"

#include "input/columns/caseless.h"

#define TOKEN_SIZE 9

static const char missing_anywhere[][TOKEN_SIZE] = {
    "NA",   "?",    "NaN",  "nan",  "NAN",  "N/A",  "n/a",
    "null", "NULL", "Null", "None", "#N/A", "<NA>", "\\N",
};

/* Among names, these are names: "-" may be a class and "none" a category. */
static const char missing_among_numbers[][TOKEN_SIZE] = {
    "-",    "--",  ".",       "na",  "N/a", "n.a.",   "N.A.",   "none",
    "NONE", "nil", "missing", "NaT", "#NA", "(null)", "\u2013", "\u2014",
};

pgw_status pgw_missing_add(pgw_engine *engine, pgw_missing *missing, pgw_span token,
                           pgw_error *error)
{
    uint32_t number;
    float value;

    PGW_TRY(pgw_names_add(engine, &missing->tokens, token.text, token.length, &number, error));
    if (!pgw_is_number(token, &value))
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &missing->numbers, missing->number_count + 1, sizeof(pgw_number),
                     "missing values", error));
    missing->numbers[missing->number_count++] = pgw_number_in(token, value);
    return PGW_OK;
}

void pgw_missing_clear(pgw_missing *missing)
{
    pgw_names_clear(&missing->tokens);
    pgw_names_clear(&missing->exempt);
    pgw_free(missing->numbers);
    *missing = (pgw_missing){0};
}

bool pgw_is_missing_number(const pgw_missing *missing, pgw_number number)
{
    bool is_rough = number.is_single || !pgw_is_large(number.value);

    /* As doubles, because a column of those may hold the greatest integer as a sentinel. */
    for (uint32_t i = 0; i < missing->number_count; i++)
        if (number.value == missing->numbers[i].value &&
            (is_rough || (double)pgw_exact(number) == (double)pgw_exact(missing->numbers[i])))
            return true;
    return false;
}

pgw_span pgw_without_point_zero(pgw_span text)
{
    uint64_t ignored;

    if (text.length < 3 || memcmp(span_end(text) - 2, ".0", 2) != 0)
        return text;

    const char *point = span_end(text) - 2;

    if (pgw_parse_digits(text.text + (text.text[0] == '-'), point, &ignored) != point)
        return text;
    return span_between(text.text, point);
}

static bool is_listed(pgw_span cell, const char (*tokens)[TOKEN_SIZE], size_t count)
{
    char padded[TOKEN_SIZE] = {0};

    if (cell.length >= TOKEN_SIZE || memchr(cell.text, '\0', cell.length))
        return false;
    memcpy(padded, cell.text, cell.length);
    for (size_t i = 0; i < count; i++)
        if (memcmp(padded, tokens[i], TOKEN_SIZE) == 0)
            return true;
    return false;
}

static bool is_among(const pgw_names *tokens, pgw_span text)
{
    for (uint32_t i = 0; i < tokens->count; i++)
        if (span_equals(pgw_without_point_zero(text),
                        pgw_without_point_zero(pgw_name_span(tokens, i))))
            return true;
    return false;
}

bool pgw_is_declared_missing(const pgw_missing *missing, pgw_span text)
{
    return is_among(&missing->tokens, text);
}

bool pgw_is_missing(const pgw_missing *missing, pgw_span cell)
{
    return cell.length == 0 || pgw_is_declared_missing(missing, cell) ||
           (is_listed(cell, missing_anywhere, LENGTH_OF(missing_anywhere)) &&
            !is_among(&missing->exempt, cell));
}

bool pgw_read_number(const pgw_missing *missing, pgw_span cell, float *value)
{
    cell = span_trimmed(cell);
    if (pgw_is_number(cell, value))
        return true;
    *value = NAN;
    return pgw_is_missing(missing, cell) ||
           (is_listed(cell, missing_among_numbers, LENGTH_OF(missing_among_numbers)) &&
            !is_among(&missing->exempt, cell));
}
