#include "input/values.h"

#include "input/number.h"

#include <inttypes.h>
#include <stdio.h>

#define TOKEN_SIZE 9

static const char missing_anywhere[][TOKEN_SIZE] = {
    "",     "NA",   "?",    "NaN",  "nan",  "NAN",  "N/A", "n/a",
    "null", "NULL", "Null", "None", "#N/A", "<NA>", "\\N",
};

/* Among names, these are names: "-" may be a class and "none" a category. */
static const char missing_among_numbers[][TOKEN_SIZE] = {
    "-", "--", ".", "na", "N/a", "n.a.", "N.A.", "none", "NONE", "nil", "missing",
};

const char *pgw_problem_text(pgw_problem problem)
{
    static const char *const texts[] = {
        [PGW_PROBLEM_NONE] = "is fine",
        [PGW_PROBLEM_NOT_NUMBER] = "is not a plain number like -1234.5; give the column to "
                                   "--categorical if it holds names, or this text to --missing",
        [PGW_PROBLEM_NOT_FINITE] = "is not finite as a 32-bit float; give it to --missing if it "
                                   "stands for no value",
        [PGW_PROBLEM_NOT_WHOLE] = "cannot be a category, which takes a whole number below 16777216",
        [PGW_PROBLEM_NO_LABEL] = "is a missing label; --drop-unlabeled skips such rows",
        [PGW_PROBLEM_BAD_WEIGHT] = "cannot be a weight, which takes a number from 0 up",
        [PGW_PROBLEM_NOT_UTF8] = "is not UTF-8 text; convert the file, with iconv for example",
    };

    return texts[problem];
}

static bool is_number(pgw_span cell, float *value)
{
    return pgw_parse_float(cell.text, span_end(cell), value) == span_end(cell);
}

pgw_status pgw_missing_init(pgw_engine *engine, pgw_missing *missing, const char *const *tokens,
                            pgw_error *error)
{
    *missing = (pgw_missing){.tokens = tokens};
    for (; tokens && *tokens; tokens++) {
        float number;

        if (!is_number(span_of(*tokens), &number))
            continue;
        PGW_TRY(pgw_grow(engine, &missing->numbers, missing->number_count + 1, sizeof number,
                         "missing values", error));
        missing->numbers[missing->number_count++] = number;
    }
    return PGW_OK;
}

void pgw_missing_clear(pgw_missing *missing)
{
    pgw_free(missing->numbers);
    *missing = (pgw_missing){0};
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

bool pgw_is_missing(const pgw_missing *missing, pgw_span cell)
{
    for (const char *const *token = missing->tokens; token && *token; token++)
        if (span_equals(pgw_category_name(cell), pgw_category_name(span_of(*token))))
            return true;
    return is_listed(cell, missing_anywhere, LENGTH_OF(missing_anywhere));
}

bool pgw_read_number(const pgw_missing *missing, pgw_span cell, float *value)
{
    while (cell.length && is_space_or_tab(cell.text[0]))
        cell = span_between(cell.text + 1, span_end(cell));
    while (cell.length && is_space_or_tab(cell.text[cell.length - 1]))
        cell.length--;
    if (is_number(cell, value))
        return true;
    *value = NAN;
    return pgw_is_missing(missing, cell) ||
           is_listed(cell, missing_among_numbers, LENGTH_OF(missing_among_numbers));
}

pgw_problem pgw_check_number(const pgw_missing *missing, uint32_t target, float *value)
{
    if (pgw_is_missing_number(missing, *value))
        *value = NAN;
    if (target == PGW_WEIGHT && !(isfinite(*value) && *value >= 0))
        return PGW_PROBLEM_BAD_WEIGHT;
    if (target == PGW_LABEL && isnan(*value))
        return PGW_PROBLEM_NO_LABEL;
    return isinf(*value) ? PGW_PROBLEM_NOT_FINITE : PGW_PROBLEM_NONE;
}

pgw_status pgw_encode_number(pgw_schema *schema, uint32_t target, float *value, pgw_error *error)
{
    char name[16];
    uint32_t code;

    if (isnan(*value))
        return PGW_OK;

    int length = snprintf(name, sizeof name, "%" PRId32, (int32_t)*value);

    PGW_TRY(pgw_schema_add_category(schema, target, name, (size_t)length, &code, error));
    *value = (float)code;
    return PGW_OK;
}

pgw_span pgw_category_name(pgw_span cell)
{
    uint64_t ignored;

    if (cell.length < 3 || memcmp(span_end(cell) - 2, ".0", 2) != 0)
        return cell;

    const char *point = span_end(cell) - 2;

    if (pgw_parse_digits(cell.text + (cell.text[0] == '-'), point, &ignored) != point)
        return cell;
    return span_between(cell.text, point);
}
