#include "input/arrays/numbers.h"

#include "base/half.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Columns become rows through a tile that fits the first-level cache, and fills whole lines. */
#define TILE_ROWS 256
#define TILE_COLUMNS 16

/* Below this, a row is too short to be worth a call. */
#define LONG_ROW_COLUMNS 16

void pgw_error_set_batch(pgw_error *error, uint64_t number, const char *format, ...)
{
    char rest[sizeof error->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    pgw_error_set(error, PGW_ERR_INPUT, "batch %" PRIu64 "%s", number, rest);
}

/* The callers pass constants where they can, which lets the compiler use vectors. */
#define DEFINE_CONVERTER(name, type)                                                               \
    PGW_INLINE void convert_##name(const char *cells, int64_t stride, size_t count, bool drop,     \
                                   type missing, float *floats, size_t step)                       \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type value;                                                                            \
                                                                                                   \
            memcpy(&value, cells + (int64_t)i * stride, sizeof value);                             \
            floats[i * step] = drop && value == missing ? NAN : (float)value;                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void floats_of_##name(pgw_array array, size_t count, const double *missing,             \
                                 float *floats, size_t step)                                       \
    {                                                                                              \
        type sentinel = 0;                                                                         \
        bool drop = missing && sentinel_of_##name(*missing, &sentinel);                            \
                                                                                                   \
        if (array.stride != sizeof(type) || step != 1)                                             \
            convert_##name(array.bytes, array.stride, count, drop, sentinel, floats, step);        \
        else if (drop)                                                                             \
            convert_##name(array.bytes, sizeof(type), count, true, sentinel, floats, 1);           \
        else                                                                                       \
            convert_##name(array.bytes, sizeof(type), count, false, 0, floats, 1);                 \
    }

/* A double cannot hold the largest 64-bit integers, so the nearest one stands for them. */
#define DEFINE_INTEGER(name, number)                                                               \
    static bool sentinel_of_##name(double missing, number sentinel[])                              \
    {                                                                                              \
        double most = (double)name##_MAX;                                                          \
        double least = (double)(number)~name##_MAX;                                                \
                                                                                                   \
        if (!(missing >= least && missing <= most))                                                \
            return false;                                                                          \
        *sentinel = missing == most ? name##_MAX : (number)missing;                                \
        return (double)*sentinel == missing;                                                       \
    }                                                                                              \
                                                                                                   \
    static size_t indices_of_##name(pgw_array array, size_t count, uint32_t limit,                 \
                                    uint32_t *indices)                                             \
    {                                                                                              \
        array.type = PGW_TYPE_##name;                                                              \
        return narrow(array, count, limit, indices);                                               \
    }                                                                                              \
                                                                                                   \
    DEFINE_CONVERTER(name, number)

PGW_INLINE size_t narrow(pgw_array array, size_t count, uint32_t limit, uint32_t *indices)
{
    size_t done = 0;

    for (; done < count && pgw_integer_at(array, done) < limit; done++)
        indices[done] = (uint32_t)pgw_integer_at(array, done);
    return done;
}

/* -999.9 is rounded as the array's own were, but 1e300 is not infinity, nor 1e-300 zero. */
static bool sentinel_of_FLOAT32(double missing, float *sentinel)
{
    *sentinel = (float)missing;
    return *sentinel == missing || (isfinite(*sentinel) && *sentinel != 0);
}

static bool sentinel_of_FLOAT64(double missing, double *sentinel)
{
    *sentinel = missing;
    return !isnan(missing);
}

/* Likewise, for floats of so many digits, with a least exponent as FLT_MIN_EXP counts it. */
static double round_to_short(double missing, int digits, int exponent_min, double most)
{
    int exponent;

    if (!isfinite(missing))
        return missing;
    frexp(missing, &exponent);

    double unit = ldexp(1, MAX(exponent, exponent_min) - digits);
    double rounded = rint(missing / unit) * unit;

    return fabs(rounded) <= most && (rounded != 0 || missing == 0) ? rounded : NAN;
}

static void floats_of_shorts(pgw_array array, size_t count, const double *missing, float *floats,
                             size_t step)
{
    float sentinel = (float)pgw_sentinel_of(array.type, missing).real;

    for (size_t i = 0; i < count; i++) {
        uint16_t bits;

        memcpy(&bits, pgw_array_from(array, i).bytes, sizeof bits);

        float value =
            array.type == PGW_TYPE_FLOAT16 ? pgw_float_of_half(bits) : pgw_float_of_bfloat(bits);

        floats[i * step] = value == sentinel ? NAN : value;
    }
}

DEFINE_CONVERTER(FLOAT32, float)
DEFINE_CONVERTER(FLOAT64, double)
PGW_INTEGER_TYPES(DEFINE_INTEGER)

#define INTEGER_ENTRY(name, type)                                                                  \
    [PGW_TYPE_##name] = {sizeof(type), floats_of_##name, indices_of_##name},

static const struct {
    int64_t bytes;
    void (*to_floats)(pgw_array, size_t, const double *, float *, size_t);
    size_t (*to_indices)(pgw_array, size_t, uint32_t, uint32_t *);
} types[] = {[PGW_TYPE_FLOAT32] = {sizeof(float), floats_of_FLOAT32, NULL},
             [PGW_TYPE_FLOAT64] = {sizeof(double), floats_of_FLOAT64, NULL},
             [PGW_TYPE_FLOAT16] = {sizeof(uint16_t), floats_of_shorts, NULL},
             [PGW_TYPE_BFLOAT16] = {sizeof(uint16_t), floats_of_shorts, NULL},
             PGW_INTEGER_TYPES(INTEGER_ENTRY)};

pgw_sentinel pgw_sentinel_of(pgw_type type, const double *missing)
{
    double real = missing ? *missing : NAN;
    float single;

    switch (type) {
#define INTEGER_SENTINEL(name, number)                                                             \
    case PGW_TYPE_##name: {                                                                        \
        number integer = 0;                                                                        \
        bool exists = sentinel_of_##name(real, &integer);                                          \
                                                                                                   \
        return (pgw_sentinel){exists, NAN, (uint64_t)integer};                                     \
    }
        PGW_INTEGER_TYPES(INTEGER_SENTINEL)
#undef INTEGER_SENTINEL
    case PGW_TYPE_FLOAT16:
        real = round_to_short(real, 11, -13, 65504);
        break;
    case PGW_TYPE_BFLOAT16:
        real = round_to_short(real, 8, FLT_MIN_EXP, FLT_MAX);
        break;
    case PGW_TYPE_FLOAT32:
        real = sentinel_of_FLOAT32(real, &single) ? single : NAN;
        break;
    default:
        break;
    }
    return (pgw_sentinel){!isnan(real), real, 0};
}

pgw_array pgw_array_of(const void *values, pgw_type type, pgw_type usual)
{
    if (type == PGW_TYPE_DEFAULT)
        type = usual;
    return (pgw_array){values, types[type].bytes, type};
}

pgw_matrix pgw_matrix_of(pgw_array compact, uint32_t columns, const int64_t *strides)
{
    pgw_matrix matrix = {compact, compact.stride, columns};

    matrix.rows.stride = strides ? strides[0] : compact.stride * columns;
    if (strides && columns > 1)
        matrix.column_stride = strides[1];
    return matrix;
}

bool pgw_array_is_plain(pgw_array array, pgw_type type)
{
    return array.type == type && array.stride == types[type].bytes &&
           (uintptr_t)array.bytes % (uintptr_t)array.stride == 0;
}

void pgw_array_to_floats(pgw_array array, size_t count, const double *missing, float *floats,
                         size_t step)
{
    types[array.type].to_floats(array, count, missing, floats, step);
}

pgw_number pgw_number_at(pgw_array array, uint64_t at)
{
    pgw_number number = {.is_single = true};
    double real;

    if (array.type == PGW_TYPE_UINT64)
        return pgw_number_of((long double)pgw_integer_at(array, at));
    if (pgw_type_is_integer(array.type))
        return pgw_number_of((long double)(int64_t)pgw_integer_at(array, at));
    if (array.type == PGW_TYPE_FLOAT64) {
        memcpy(&real, pgw_array_from(array, at).bytes, sizeof real);
        return pgw_number_of_double(real);
    }
    pgw_array_to_floats(pgw_array_from(array, at), 1, NULL, &number.value, 1);
    return number;
}

size_t pgw_array_to_indices(pgw_array array, size_t count, uint32_t limit, uint32_t *indices)
{
    return types[array.type].to_indices(array, count, limit, indices);
}

static pgw_array row_of(const pgw_matrix *matrix, uint64_t row)
{
    pgw_array cells = pgw_array_from(matrix->rows, row);

    cells.stride = matrix->column_stride;
    return cells;
}

/* Converts at most TILE_ROWS rows, a few columns at a time. */
static void convert_by_column(const pgw_matrix *matrix, uint64_t first, size_t rows,
                              const double *missing, const uint32_t *order, float *floats)
{
    pgw_array column = pgw_array_from(matrix->rows, first);
    const char *start = column.bytes;
    float tile[TILE_COLUMNS][TILE_ROWS];

    for (uint32_t done = 0; done < matrix->columns; done += TILE_COLUMNS) {
        uint32_t count = MIN(TILE_COLUMNS, matrix->columns - done);

        for (uint32_t i = 0; i < count; i++) {
            column.bytes = start + (done + i) * matrix->column_stride;
            pgw_array_to_floats(column, rows, missing, tile[i], 1);
        }
        for (size_t row = 0; row < rows; row++)
            for (uint32_t i = 0; i < count; i++)
                floats[row * matrix->columns + (order ? order[done + i] : done + i)] = tile[i][row];
    }
}

static void apply_mask(pgw_conversion how, uint64_t first, size_t rows, float *floats)
{
    for (size_t row = 0; row < rows; row++, floats += how.mask->columns) {
        pgw_array valid = row_of(how.mask, first + row);

        for (uint32_t column = 0; column < how.mask->columns; column++)
            if (!*pgw_array_from(valid, column).bytes)
                floats[how.order ? how.order[column] : column] = NAN;
    }
}

static bool is_one_run(const pgw_matrix *matrix, const uint32_t *order)
{
    return !order && matrix->rows.stride == matrix->column_stride * (int64_t)matrix->columns;
}

bool pgw_matrix_is_plain(const pgw_matrix *matrix, pgw_conversion how)
{
    return is_one_run(matrix, how.order) &&
           pgw_array_is_plain(row_of(matrix, 0), PGW_TYPE_FLOAT32) && !how.mask && !how.copies &&
           (!how.missing || isnan(*how.missing));
}

pgw_status pgw_matrix_floats(pgw_engine *engine, const pgw_matrix *matrix, uint64_t first,
                             size_t rows, pgw_conversion how, float **buffer, const float **floats,
                             pgw_error *error)
{
    size_t columns = matrix->columns;
    const double *missing = how.missing;
    const uint32_t *order = how.order;
    pgw_array cells = row_of(matrix, first);

    if (pgw_matrix_is_plain(matrix, how)) {
        *floats = (const float *)cells.bytes;
        return PGW_OK;
    }
    PGW_TRY(pgw_grow(engine, buffer, rows * columns, sizeof(float), "converting a batch", error));
    *floats = *buffer;
    if (is_one_run(matrix, order))
        pgw_array_to_floats(cells, rows * columns, missing, *buffer, 1);
    else if (order || columns < LONG_ROW_COLUMNS ||
             llabs(matrix->rows.stride) < llabs(matrix->column_stride))
        for (size_t row = 0; row < rows; row += TILE_ROWS)
            convert_by_column(matrix, first + row, MIN(TILE_ROWS, rows - row), missing, order,
                              *buffer + row * columns);
    else
        for (size_t row = 0; row < rows; row++)
            pgw_array_to_floats(row_of(matrix, first + row), columns, missing,
                                *buffer + row * columns, 1);
    if (how.mask)
        apply_mask(how, first, rows, *buffer);
    return PGW_OK;
}

size_t pgw_find_infinity(const float *values, size_t count)
{
    int found = 0;
    size_t at = 0;

    /* A loop that cannot end early runs on vectors. */
    for (size_t i = 0; i < count; i++)
        found |= fabsf(values[i]) == INFINITY;
    if (!found)
        return count;
    while (!isinf(values[at]))
        at++;
    return at;
}
