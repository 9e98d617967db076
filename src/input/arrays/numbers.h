/* The caller's numbers, of any pgw_type, stride and alignment, and how they become ours. */
#ifndef PGW_INPUT_ARRAYS_NUMBERS_H
#define PGW_INPUT_ARRAYS_NUMBERS_H

#include "base/common.h"
#include "device/arrays.h"
#include "input/columns/numbers.h"

#include <inttypes.h>
#include <pagewood/writer.h>

/* Converted rows are handed on in chunks that stay in the processor's cache. */
#define PGW_CHUNK_BYTES MIB

/* Refuses batch `number`. The format is a literal that goes on from "batch 3". */
#define PGW_FAIL_BATCH(error, number, ...)                                                         \
    (pgw_error_set_batch(error, number, __VA_ARGS__), PGW_ERR_INPUT)
void pgw_error_set_batch(pgw_error *error, uint64_t number, const char *format, ...)
    PGW_PRINTF(3, 4);

/* Borrowed. The type is never PGW_TYPE_DEFAULT. */
typedef struct pgw_array {
    const char *bytes;
    int64_t stride;
    pgw_type type;
} pgw_array;

typedef struct pgw_matrix {
    pgw_array rows; /* of the first column */
    int64_t column_stride;
    uint32_t columns;
} pgw_matrix;

static inline bool pgw_type_is_known(pgw_type type)
{
    return (unsigned)type <= PGW_TYPE_BFLOAT16;
}

static inline bool pgw_type_is_integer(pgw_type type)
{
    return type >= PGW_TYPE_INT8 && type <= PGW_TYPE_UINT64;
}

/* A compact array, of the type `usual` if `type` is the default. */
pgw_array pgw_array_of(const void *values, pgw_type type, pgw_type usual);

/* `strides` is as in pgw_field. */
pgw_matrix pgw_matrix_of(pgw_array compact, uint32_t columns, const int64_t *strides);

static inline pgw_array pgw_array_from(pgw_array array, uint64_t first)
{
    array.bytes += (int64_t)first * array.stride;
    return array;
}

/* Whether the array is compact, aligned and of `type`, and so can be used as it is. */
bool pgw_array_is_plain(pgw_array array, pgw_type type);

#define PGW_INTEGER_TYPES(X)                                                                       \
    X(INT8, int8_t)                                                                                \
    X(INT16, int16_t)                                                                              \
    X(INT32, int32_t)                                                                              \
    X(INT64, int64_t)                                                                              \
    X(UINT8, uint8_t)                                                                              \
    X(UINT16, uint16_t)                                                                            \
    X(UINT32, uint32_t)                                                                            \
    X(UINT64, uint64_t)

/* Of an array of integers. A negative one wraps around, and so lies above INT64_MAX. */
PGW_INLINE uint64_t pgw_integer_at(pgw_array array, uint64_t at)
{
    const char *cell = pgw_array_from(array, at).bytes;

    switch (array.type) {
#define READ_INTEGER(name, type)                                                                   \
    case PGW_TYPE_##name: {                                                                        \
        type value;                                                                                \
                                                                                                   \
        memcpy(&value, cell, sizeof value);                                                        \
        return (uint64_t)value;                                                                    \
    }
        PGW_INTEGER_TYPES(READ_INTEGER)
#undef READ_INTEGER
    default:
        __builtin_unreachable();
    }
}

/*
 * Writes `count` floats, `step` apart. Numbers that equal `missing` (which may be NULL) in their
 * own type become NaN, and those beyond float32 become infinite.
 */
void pgw_array_to_floats(pgw_array array, size_t count, const double *missing, float *floats,
                         size_t step);

/* One number, with all its digits. */
pgw_number pgw_number_at(pgw_array array, uint64_t at);

/* What `missing`, which may be NULL, is in a type. Where it does not exist, `real` is NaN. */
pgw_sentinel pgw_sentinel_of(pgw_type type, const double *missing);

/* Narrows integers. Returns how many come before the first that is not in [0, limit). */
size_t pgw_array_to_indices(pgw_array array, size_t count, uint32_t limit, uint32_t *indices);

/* What is done to values on their way to floats. Any pointer may be NULL. */
typedef struct pgw_conversion {
    const double *missing;
    const uint32_t *order;  /* column c goes to order[c] */
    const pgw_matrix *mask; /* of bytes: 0 makes a value missing */
    bool copies;            /* even floats that would do, so that they can be changed */
} pgw_conversion;

/* Whether the caller's own rows will do as compact rows of floats. */
bool pgw_matrix_is_plain(const pgw_matrix *matrix, pgw_conversion how);

/*
 * Gives `rows` compact rows of floats from `first` on: the caller's own if they will do, or else
 * converted into `*buffer`, which grows.
 */
PGW_CHECKED pgw_status pgw_matrix_floats(pgw_engine *engine, const pgw_matrix *matrix,
                                         uint64_t first, size_t rows, pgw_conversion how,
                                         float **buffer, const float **floats, pgw_error *error);

/* The position of the first infinite value, or `count`. */
size_t pgw_find_infinity(const float *values, size_t count);

#endif
