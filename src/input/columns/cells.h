/* Values that are written as text: what one looks like, and what it is in a column of a type. */
#ifndef PGW_INPUT_COLUMNS_CELLS_H
#define PGW_INPUT_COLUMNS_CELLS_H

#include "input/columns/dates.h"
#include "input/columns/missing.h"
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
    PGW_LOOK_DURATION,
    PGW_LOOK_WORD,
} pgw_look;

#define PGW_LOOKS (PGW_LOOK_WORD + 1)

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
    PGW_CELLS_DURATIONS,
    PGW_CELLS_NAMES,
} pgw_cell_type;

/* Whether values of the type become seconds. */
static inline bool pgw_is_temporal(pgw_cell_type type)
{
    return type >= PGW_CELLS_DATES && type <= PGW_CELLS_DURATIONS;
}

/* For messages and conventions: "dates". */
const char *pgw_cell_type_name(pgw_cell_type type);

/* The type of a column that has so many cells of each look. */
pgw_cell_type pgw_judge_looks(const uint64_t looks[PGW_LOOKS]);

/* How the values of one column are read. */
typedef struct pgw_reading {
    uint8_t type;        /* a pgw_cell_type */
    uint8_t notation;    /* a pgw_notation */
    uint8_t date_orders; /* that are still possible */
    bool plain;          /* a small number that pgw_parse_float reads is the feature's value */
    bool may_be_names;   /* a typed source has said so, though it had no value to show */
    bool has_strings;    /* a typed source has had text for it */
    uint32_t survey;     /* from 1, if its type is names and nobody said so */
} pgw_reading;

bool pgw_parse_boolean(pgw_span cell, double *value);

/*
 * Reads a cell of a column whose type is known and is not names. What is missing gives NaN. A small
 * number gets its remainder only if `exactly`.
 */
pgw_problem pgw_read_cell(const pgw_missing *missing, const pgw_reading *reading, pgw_span cell,
                          bool exactly, pgw_number *number);

#endif
