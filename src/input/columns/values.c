#include "input/columns/values.h"

#include <inttypes.h>
#include <stdio.h>

#define TOKEN_SIZE 9
#define REMEDIES "give the column to --categorical if it holds names, or this text to --missing"

static const char missing_anywhere[][TOKEN_SIZE] = {
    "NA",   "?",    "NaN",  "nan",  "NAN",  "N/A",  "n/a",
    "null", "NULL", "Null", "None", "#N/A", "<NA>", "\\N",
};

/* Among names, these are names: "-" may be a class and "none" a category. */
static const char missing_among_numbers[][TOKEN_SIZE] = {
    "-",    "--",  ".",       "na",  "N/a", "n.a.",   "N.A.",   "none",
    "NONE", "nil", "missing", "NaT", "#NA", "(null)", "\u2013", "\u2014",
};

const char *pgw_problem_text(pgw_problem problem)
{
    static const char *const texts[] = {
        [PGW_PROBLEM_NONE] = "is fine",
        [PGW_PROBLEM_NOT_NUMBER] = "is not a plain number like -1234.5; " REMEDIES,
        [PGW_PROBLEM_NOT_FINITE] = "is not finite as a 32-bit float; give it to --missing if it "
                                   "stands for no value",
        [PGW_PROBLEM_NOT_WHOLE] = "cannot be a category, which takes a whole number below 16777216",
        [PGW_PROBLEM_NO_LABEL] = "is a missing label; --drop-unlabeled skips such rows, and "
                                 "--not-missing makes such a text a class",
        [PGW_PROBLEM_NEW_CLASS] = "is not one of the training set's classes; to skip such rows, "
                                  "give it to --missing and use --drop-unlabeled",
        [PGW_PROBLEM_BAD_WEIGHT] = "cannot be a weight, which takes a number from 0 up",
        [PGW_PROBLEM_BAD_MARGIN] = "cannot be a base margin, which takes a finite number",
        [PGW_PROBLEM_NOT_UTF8] =
            "is not UTF-8 text; name the file's encoding with --encoding, such as windows-1252",
        [PGW_PROBLEM_BAD_QID] = "cannot name a query, which every row must have",
        [PGW_PROBLEM_NOT_BOOLEAN] =
            "is neither true nor false, as the column's other values are; " REMEDIES,
        [PGW_PROBLEM_NOT_DATE] =
            "is not a date, as the column's other values are or were in training; " REMEDIES,
        [PGW_PROBLEM_NOT_TIME] =
            "is not a time of day, as the column's other values are; " REMEDIES,
        [PGW_PROBLEM_UNCLEAR_MARK] = "could be a fraction or have a thousands separator; name the "
                                     "decimal mark with --decimal point or --decimal comma",
        [PGW_PROBLEM_OTHER_MARK] =
            "does not have the decimal mark that the column is read with; name the right one with "
            "--decimal point or --decimal comma, or use --categorical",
        [PGW_PROBLEM_UNCLEAR_ORDER] = "could be more than one date; name the order of day, month "
                                      "and year with --date-order dmy, mdy or ymd",
        [PGW_PROBLEM_OTHER_ORDER] =
            "is not a date in the order that the column is read in; name the right one with "
            "--date-order dmy, mdy or ymd, or use --categorical",
    };

    return texts[problem];
}

pgw_status pgw_missing_init(pgw_engine *engine, pgw_missing *missing, const char *const *tokens,
                            pgw_error *error)
{
    *missing = (pgw_missing){.tokens = tokens};
    for (; tokens && *tokens; tokens++) {
        float number;

        if (!pgw_is_number(span_of(*tokens), &number))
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

static bool is_among(const char *const *tokens, pgw_span cell)
{
    for (; tokens && *tokens; tokens++)
        if (span_equals(pgw_category_name(cell), pgw_category_name(span_of(*tokens))))
            return true;
    return false;
}

bool pgw_is_declared_missing(const pgw_missing *missing, pgw_span cell)
{
    return is_among(missing->tokens, cell);
}

bool pgw_is_missing(const pgw_missing *missing, pgw_span cell)
{
    return cell.length == 0 || pgw_is_declared_missing(missing, cell) ||
           (is_listed(cell, missing_anywhere, LENGTH_OF(missing_anywhere)) &&
            !is_among(missing->exempt, cell));
}

bool pgw_read_number(const pgw_missing *missing, pgw_span cell, float *value)
{
    cell = span_trimmed(cell);
    if (pgw_is_number(cell, value))
        return true;
    *value = NAN;
    return pgw_is_missing(missing, cell) ||
           (is_listed(cell, missing_among_numbers, LENGTH_OF(missing_among_numbers)) &&
            !is_among(missing->exempt, cell));
}

pgw_problem pgw_check_number(const pgw_missing *missing, uint32_t target, float *value)
{
    if (pgw_is_missing_number(missing, *value))
        *value = NAN;
    if (target == PGW_WEIGHT && !(isfinite(*value) && *value >= 0))
        return PGW_PROBLEM_BAD_WEIGHT;
    if (target == PGW_BASE_MARGIN && !isfinite(*value))
        return PGW_PROBLEM_BAD_MARGIN;
    if (target == PGW_LABEL && isnan(*value))
        return PGW_PROBLEM_NO_LABEL;
    if (target == PGW_LOWER_BOUND || target == PGW_UPPER_BOUND)
        return PGW_PROBLEM_NONE;
    return isinf(*value) ? PGW_PROBLEM_NOT_FINITE : PGW_PROBLEM_NONE;
}

pgw_quoted pgw_name_number(float value)
{
    pgw_quoted name;

    snprintf(name.text, sizeof name.text, "%" PRId32, (int32_t)value);
    return name;
}

pgw_status pgw_encode_number(pgw_schema *schema, uint32_t target, float *value, pgw_error *error)
{
    uint32_t code;

    if (isnan(*value))
        return PGW_OK;

    pgw_quoted name = pgw_name_number(*value);

    PGW_TRY(pgw_schema_add_category(schema, target, name.text, strlen(name.text), &code, error));
    *value = (float)code;
    return PGW_OK;
}

bool pgw_parse_qid(pgw_span cell, uint64_t *qid)
{
    bool negative = span_take(&cell, "-");

    *qid = 0;
    for (size_t i = 0; i < cell.length; i++)
        if (!is_digit(cell.text[i]) || __builtin_mul_overflow(*qid, 10, qid) ||
            __builtin_add_overflow(*qid, cell.text[i] - '0', qid))
            return false;
    if (negative && *qid > UINT64_C(1) << 63)
        return false;
    *qid = negative ? 0 - *qid : *qid;
    return cell.length > 0;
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
