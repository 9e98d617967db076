/* What a cell means, whichever format it came in. */
#ifndef PGW_INPUT_COLUMNS_VALUES_H
#define PGW_INPUT_COLUMNS_VALUES_H

#include "input/columns/roles.h"
#include "input/number.h"
#include "input/text.h"
#include "pages/schema.h"

#include <math.h>

typedef enum pgw_problem {
    PGW_PROBLEM_NONE,
    PGW_PROBLEM_NOT_NUMBER,
    PGW_PROBLEM_NOT_FINITE,
    PGW_PROBLEM_NOT_WHOLE,
    PGW_PROBLEM_NO_LABEL,
    PGW_PROBLEM_NEW_CLASS,
    PGW_PROBLEM_BAD_WEIGHT,
    PGW_PROBLEM_BAD_MARGIN,
    PGW_PROBLEM_BAD_QID,
    PGW_PROBLEM_NOT_UTF8,
    PGW_PROBLEM_NOT_BOOLEAN,
    PGW_PROBLEM_NOT_DATE,
    PGW_PROBLEM_NOT_TIME,
    PGW_PROBLEM_UNCLEAR_MARK,
    PGW_PROBLEM_OTHER_MARK,
    PGW_PROBLEM_UNCLEAR_ORDER,
    PGW_PROBLEM_OTHER_ORDER,
} pgw_problem;

/* The rest of a sentence that begins with the cell. */
const char *pgw_problem_text(pgw_problem problem);

/* The tokens that the user declared missing. Those that are numbers match however spelled. */
typedef struct pgw_missing {
    const char *const *tokens;
    const char *const *exempt; /* usual tokens that the user declared to be values */
    float *numbers;
    uint32_t number_count;
} pgw_missing;

PGW_CHECKED pgw_status pgw_missing_init(pgw_engine *engine, pgw_missing *missing,
                                        const char *const *tokens, pgw_error *error);
void pgw_missing_clear(pgw_missing *missing);

static inline bool pgw_is_missing_number(const pgw_missing *missing, float value)
{
    for (uint32_t i = 0; i < missing->number_count; i++)
        if (value == missing->numbers[i])
            return true;
    return false;
}

static inline bool pgw_is_number(pgw_span cell, float *value)
{
    return pgw_parse_float(cell.text, span_end(cell), value) == span_end(cell);
}

/* Whether the cell is spelled as one of the user's tokens. */
bool pgw_is_declared_missing(const pgw_missing *missing, pgw_span cell);

/* Whether the cell is missing in a column of any type. */
bool pgw_is_missing(const pgw_missing *missing, pgw_span cell);

/* Whether the cell is a number, or is missing where numbers are expected, which gives NaN. */
bool pgw_read_number(const pgw_missing *missing, pgw_span cell, float *value);

/* Turns a declared missing value into NaN, then checks that `target` can take the value. */
pgw_problem pgw_check_number(const pgw_missing *missing, uint32_t target, float *value);

/* Whether a checked number can stand for a category: float32 has not merged it with another. */
static inline bool pgw_can_name_category(float value)
{
    return isnan(value) || (fabsf(value) < 0x1p24F && value == (float)(int32_t)value);
}

/* The name of the category that such a number, if it is not NaN, stands for. */
pgw_quoted pgw_name_number(float value);

/* Replaces such a number by the code of the category that it names. NaN stays. */
PGW_CHECKED pgw_status pgw_encode_number(pgw_schema *schema, uint32_t target, float *value,
                                         pgw_error *error);

/* Whether the cell is a whole number of 64 bits, signed or not. */
bool pgw_parse_qid(pgw_span cell, uint64_t *qid);

/* "7.0" names the category "7": data frames write integers so once a column has a gap. */
pgw_span pgw_category_name(pgw_span cell);

#endif
