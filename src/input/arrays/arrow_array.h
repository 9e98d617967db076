/* The Arrow types that can be read, and the cells of their arrays. Dictionaries are not followed.
 */
#ifndef PGW_INPUT_ARRAYS_ARROW_ARRAY_H
#define PGW_INPUT_ARRAYS_ARROW_ARRAY_H

#include "input/arrays/arrow_abi.h"
#include "input/arrays/numbers.h"
#include "input/columns/cells.h"

typedef enum pgw_arrow_layout {
    PGW_ARROW_NULL,
    PGW_ARROW_BOOL,
    PGW_ARROW_NUMBER,
    PGW_ARROW_SCALED,   /* times and decimals: integers of some unit */
    PGW_ARROW_INTERVAL, /* months, days and a time, or some of those */
    PGW_ARROW_TEXT,     /* this and the next two, whether they are called binary or not */
    PGW_ARROW_TEXT_VIEW,
    PGW_ARROW_FIXED_TEXT,
} pgw_arrow_layout;

typedef struct pgw_arrow_type {
    pgw_arrow_layout layout;
    pgw_cell_type cells; /* what its values are */
    pgw_type number;     /* of a number, or of a text's offsets */

    /* A scaled integer has `words` of 32 bits, and stands for itself * multiplier / divisor. */
    uint32_t words;
    double multiplier;
    double divisor;
    uint32_t bytes; /* of a fixed text */
} pgw_arrow_type;

/* Whether the format string names a type that can be read. */
bool pgw_arrow_parse_type(const char *format, pgw_arrow_type *type);

/* For messages about any other. */
pgw_quoted pgw_arrow_type_name(const char *format);

static inline bool pgw_arrow_is_integer(const pgw_arrow_type *type)
{
    return type->layout == PGW_ARROW_NUMBER && pgw_type_is_integer(type->number);
}

/* Whether the array has `length` cells or more, and the buffers that its type needs. */
bool pgw_arrow_is_whole(const pgw_arrow_type *type, const struct ArrowArray *array, int64_t length);

/* In all of these, a cell's position does not count the array's own offset. */

bool pgw_arrow_is_null(const struct ArrowArray *array, uint64_t at);

/* Makes NaN of those of `count` floats whose cells are null. */
void pgw_arrow_mask(const struct ArrowArray *array, uint64_t first, size_t count, float *floats);

/* As pgw_array_to_floats, for any type but text. Nulls become NaN. */
void pgw_arrow_to_floats(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t first,
                         size_t count, const double *missing, float *floats);

/* The cells of a PGW_ARROW_NUMBER, or the offsets of a PGW_ARROW_TEXT. */
pgw_array pgw_arrow_numbers(const pgw_arrow_type *type, const struct ArrowArray *array);

/* The bytes of a PGW_ARROW_SCALED or a PGW_ARROW_INTERVAL. */
pgw_span pgw_arrow_words(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at);

/* A cell that is neither null nor text. A time is its seconds. */
pgw_number pgw_arrow_number(const pgw_arrow_type *type, const struct ArrowArray *array,
                            uint64_t at);

/* Gives a text that is not null. Returns false if it lies outside the array's buffers. */
bool pgw_arrow_text(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at,
                    pgw_span *text);

#endif
