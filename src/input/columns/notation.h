/* Numbers as people write them: with a decimal comma, or with their thousands set apart. */
#ifndef PGW_INPUT_COLUMNS_NOTATION_H
#define PGW_INPUT_COLUMNS_NOTATION_H

#include "input/columns/numbers.h"
#include "input/columns/problems.h"

/* What is known of a column's decimal mark. It matters for 1,234 and 1.234, which fit both. */
typedef enum pgw_notation {
    PGW_NOTATION_POINT,
    PGW_NOTATION_COMMA,
    PGW_NOTATION_LIKELY_POINT, /* 1.234 is a fraction, but 1,234 is a question */
    PGW_NOTATION_UNKNOWN,      /* both are questions */
} pgw_notation;

/* Whether a number that pgw_parse_float reads has that value. */
static inline bool pgw_has_point(pgw_notation notation)
{
    return notation == PGW_NOTATION_POINT || notation == PGW_NOTATION_LIKELY_POINT;
}

/* A number as pgw_parse_float reads it. */
typedef struct pgw_spelling {
    size_t length;
    char text[120];
} pgw_spelling;

static inline pgw_span pgw_spelled(const pgw_spelling *spelling)
{
    return (pgw_span){spelling->text, spelling->length};
}

/* Whether the cell is a number whose decimal mark, if it has one, is `mark`. */
bool pgw_respell(pgw_span cell, char mark, pgw_spelling *plain);

/* Respells a number, unless the notation forbids it or leaves its value open. */
pgw_problem pgw_respell_in(pgw_span cell, pgw_notation notation, pgw_spelling *plain);

#endif
