/* The cells of delimited text: what one looks like, and its value in a column of a known type. */
#ifndef PGW_INPUT_COLUMNS_CELLS_H
#define PGW_INPUT_COLUMNS_CELLS_H

#include "input/columns/dates.h"
#include "input/columns/notation.h"

typedef enum pgw_look {
    PGW_LOOK_MISSING,
    PGW_LOOK_FILLER, /* missing among numbers, and a name among names */
    PGW_LOOK_BIT,    /* 0 or 1 */
    PGW_LOOK_INTEGER,
    PGW_LOOK_FRACTION,
    PGW_LOOK_FORMATTED, /* stands for a number but is not read as one: $3, (5) or #DIV/0! */
    PGW_LOOK_BOOLEAN,
    PGW_LOOK_DATE,
    PGW_LOOK_TIME,
    PGW_LOOK_WORD,
} pgw_look;

static inline bool pgw_look_is_value(pgw_look look)
{
    return look > PGW_LOOK_FILLER && look < PGW_LOOK_WORD;
}

/* What one cell tells of its column. */
typedef struct pgw_clue {
    pgw_look look;
    char mark;            /* of a number: the decimal mark if only one fits, or else 0 */
    unsigned date_orders; /* of a date: those that fit */
} pgw_clue;

pgw_clue pgw_examine_cell(const pgw_missing *missing, pgw_span cell);

typedef enum pgw_cell_type {
    PGW_CELLS_UNKNOWN, /* all missing so far, so the first value can still decide */
    PGW_CELLS_NUMBERS,
    PGW_CELLS_BOOLEANS,
    PGW_CELLS_DATES,
    PGW_CELLS_TIMES,
    PGW_CELLS_NAMES,
} pgw_cell_type;

/* How the cells of one column are read. */
typedef struct pgw_reading {
    uint8_t type;        /* a pgw_cell_type */
    uint8_t notation;    /* a pgw_notation */
    uint8_t date_orders; /* that are still possible */
    bool
        plain; /* the type is numbers, and a cell that pgw_parse_float reads whole has that value */
    bool typed_late;     /* after the sample */
    bool inferred_names; /* the type is names, and the user did not say so */
} pgw_reading;

/* Brings `plain` up to date. */
static inline void pgw_reading_update(pgw_reading *reading)
{
    reading->plain =
        reading->type == PGW_CELLS_NUMBERS &&
        (reading->notation == PGW_NOTATION_POINT || reading->notation == PGW_NOTATION_LIKELY_POINT);
}

/* Slots number the features, and then the roles. */
static inline uint32_t pgw_slot(const pgw_schema *schema, uint32_t target)
{
    return target < schema->features ? target : schema->features + pgw_role_number(target);
}

/*
 * Reads a cell of a column whose type is known and is not names. What is missing gives NaN. A value
 * from PGW_LARGE_VALUE on is also given in `large`, in double precision.
 */
pgw_problem pgw_read_cell(const pgw_missing *missing, const pgw_reading *reading, pgw_span cell,
                          float *value, double *large);

#endif
