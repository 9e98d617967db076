/* The spellings and numbers that stand for no value. */
#ifndef PGW_INPUT_COLUMNS_MISSING_H
#define PGW_INPUT_COLUMNS_MISSING_H

#include "base/names.h"
#include "input/columns/numbers.h"

/* Zeroed has only the usual tokens. */
typedef struct pgw_missing {
    pgw_names tokens;    /* that the user declared missing */
    pgw_names exempt;    /* usual tokens that the user declared to be values */
    pgw_number *numbers; /* those of `tokens` that are numbers, which match however spelled */
    uint32_t number_count;
} pgw_missing;

PGW_CHECKED pgw_status pgw_missing_add(pgw_engine *engine, pgw_missing *missing, pgw_span token,
                                       pgw_error *error);
void pgw_missing_clear(pgw_missing *missing);

/* The quick half of pgw_is_missing_number. */
static inline bool pgw_may_be_missing_number(const pgw_missing *missing, float value)
{
    for (uint32_t i = 0; i < missing->number_count; i++)
        if (value == missing->numbers[i].value)
            return true;
    return false;
}

/* Numbers match as float32, but for large ones of which the source has more digits. */
bool pgw_is_missing_number(const pgw_missing *missing, pgw_number number);

/* Whether the text is spelled as one of the user's tokens. */
bool pgw_is_declared_missing(const pgw_missing *missing, pgw_span text);

/* Whether a cell of a text file is missing in a column of any type. */
bool pgw_is_missing(const pgw_missing *missing, pgw_span cell);

/* Whether the cell is a number, or is missing where numbers are expected, which gives NaN. */
bool pgw_read_number(const pgw_missing *missing, pgw_span cell, float *value);

/* "7.0" is "7": data frames write integers so once a column has a gap. */
pgw_span pgw_without_point_zero(pgw_span text);

#endif
