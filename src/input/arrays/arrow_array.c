#include "input/arrays/arrow_array.h"

#include "base/half.h"

#include <math.h>
#include <stdlib.h>

#define SECONDS_PER_DAY 86400

/* A string view. Up to VIEW_INLINE_BYTES of text follow the length in place of the rest. */
typedef struct view {
    int32_t length;
    char prefix[4];
    int32_t buffer;
    int32_t offset;
} view;

#define VIEW_INLINE_BYTES 12

/* Views have their texts in the buffers from this one on, and those buffers' sizes in the last. */
#define FIRST_TEXT_BUFFER 2

static const struct {
    const char *format;
    pgw_arrow_layout layout;
    pgw_type number;
} simple_types[] = {
    {"n", PGW_ARROW_NULL, PGW_TYPE_DEFAULT},   {"b", PGW_ARROW_BOOL, PGW_TYPE_DEFAULT},
    {"c", PGW_ARROW_NUMBER, PGW_TYPE_INT8},    {"C", PGW_ARROW_NUMBER, PGW_TYPE_UINT8},
    {"s", PGW_ARROW_NUMBER, PGW_TYPE_INT16},   {"S", PGW_ARROW_NUMBER, PGW_TYPE_UINT16},
    {"i", PGW_ARROW_NUMBER, PGW_TYPE_INT32},   {"I", PGW_ARROW_NUMBER, PGW_TYPE_UINT32},
    {"l", PGW_ARROW_NUMBER, PGW_TYPE_INT64},   {"L", PGW_ARROW_NUMBER, PGW_TYPE_UINT64},
    {"e", PGW_ARROW_HALF, PGW_TYPE_UINT16},    {"f", PGW_ARROW_NUMBER, PGW_TYPE_FLOAT32},
    {"g", PGW_ARROW_NUMBER, PGW_TYPE_FLOAT64}, {"u", PGW_ARROW_TEXT, PGW_TYPE_INT32},
    {"U", PGW_ARROW_TEXT, PGW_TYPE_INT64},     {"vu", PGW_ARROW_TEXT_VIEW, PGW_TYPE_DEFAULT},
};

/* Dates, times of day, timestamps (a zone follows, but they count in UTC) and durations. */
static const struct {
    char format[4];
    uint32_t words;
    double multiplier;
    double divisor;
} time_types[] = {
    {"tdD", 1, SECONDS_PER_DAY, 1},
    {"tdm", 2, 1, 1e3},
    {"tts", 1, 1, 1},
    {"ttm", 1, 1, 1e3},
    {"ttu", 2, 1, 1e6},
    {"ttn", 2, 1, 1e9},
    {"tss", 2, 1, 1},
    {"tsm", 2, 1, 1e3},
    {"tsu", 2, 1, 1e6},
    {"tsn", 2, 1, 1e9},
    {"tDs", 2, 1, 1},
    {"tDm", 2, 1, 1e3},
    {"tDu", 2, 1, 1e6},
    {"tDn", 2, 1, 1e9},
};

/* "d:precision,scale", which ",bits" may follow. */
static bool parse_decimal(const char *format, pgw_arrow_type *type)
{
    char *rest = strchr(format, ',');

    if (!rest)
        return false;

    double scale = (double)strtol(rest + 1, &rest, 10);
    long bits = *rest == ',' ? strtol(rest + 1, &rest, 10) : 128;

    *type =
        (pgw_arrow_type){PGW_ARROW_SCALED, .words = (uint32_t)bits / 32,
                         .multiplier = pow(10, MAX(-scale, 0)), .divisor = pow(10, MAX(scale, 0))};
    return *rest == '\0' && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

bool pgw_arrow_parse_type(const char *format, pgw_arrow_type *type)
{
    for (size_t i = 0; i < LENGTH_OF(simple_types); i++) {
        if (strcmp(format, simple_types[i].format) == 0) {
            *type = (pgw_arrow_type){simple_types[i].layout, .number = simple_types[i].number};
            return true;
        }
    }
    for (size_t i = 0; i < LENGTH_OF(time_types); i++) {
        if (span_starts_with(span_of(format), span_of(time_types[i].format))) {
            *type = (pgw_arrow_type){PGW_ARROW_SCALED, PGW_TYPE_DEFAULT, time_types[i].words,
                                     time_types[i].multiplier, time_types[i].divisor};
            return true;
        }
    }
    return span_starts_with(span_of(format), span_of("d:")) && parse_decimal(format, type);
}

bool pgw_arrow_is_whole(const pgw_arrow_type *type, const struct ArrowArray *array, int64_t length)
{
    if (!array || array->offset < 0 || array->length < length)
        return false;
    if (type->layout == PGW_ARROW_NULL || array->length == 0)
        return true;
    return array->n_buffers >= (pgw_arrow_is_text(type) ? 3 : 2) && array->buffers &&
           array->buffers[1];
}

static bool bit_at(const void *bits, uint64_t at)
{
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

/* An unknown count of nulls is -1. */
static bool may_have_nulls(const struct ArrowArray *array)
{
    return array->null_count != 0 && array->n_buffers > 0 && array->buffers[0];
}

bool pgw_arrow_is_null(const struct ArrowArray *array, uint64_t at)
{
    return may_have_nulls(array) && !bit_at(array->buffers[0], (uint64_t)array->offset + at);
}

void pgw_arrow_mask(const struct ArrowArray *array, uint64_t first, size_t count, float *floats,
                    size_t step)
{
    if (!may_have_nulls(array))
        return;
    first += (uint64_t)array->offset;
    for (size_t i = 0; i < count; i++)
        if (!bit_at(array->buffers[0], first + i))
            floats[i * step] = NAN;
}

pgw_array pgw_arrow_numbers(const pgw_arrow_type *type, const struct ArrowArray *array)
{
    return pgw_array_from(pgw_array_of(array->buffers[1], type->number, type->number),
                          (uint64_t)array->offset);
}

/* Taken from the top in words this short, a small negative number is never rounded on the way. */
static double from_scaled(const pgw_arrow_type *type, const char *cell)
{
    pgw_array words = pgw_array_of(cell, PGW_TYPE_DEFAULT, PGW_TYPE_UINT32);
    double value = (int32_t)pgw_integer_at(words, type->words - 1);

    for (uint32_t word = type->words - 1; word-- > 0;)
        value = value * 0x1p32 + (double)pgw_integer_at(words, word);
    return value * type->multiplier / type->divisor;
}

double pgw_arrow_number(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at)
{
    uint64_t position = (uint64_t)array->offset + at;
    double value;
    float single;

    if (type->layout == PGW_ARROW_NULL)
        return NAN;
    if (type->layout == PGW_ARROW_BOOL)
        return bit_at(array->buffers[1], position);
    if (type->layout == PGW_ARROW_SCALED)
        return from_scaled(type, (const char *)array->buffers[1] +
                                     position * type->words * sizeof(uint32_t));

    pgw_array cell = pgw_array_from(pgw_arrow_numbers(type, array), at);

    if (type->layout == PGW_ARROW_HALF)
        return pgw_float_of_half((uint16_t)pgw_integer_at(cell, 0));
    if (type->number == PGW_TYPE_FLOAT64) {
        memcpy(&value, cell.bytes, sizeof value);
        return value;
    }
    pgw_array_to_floats(cell, 1, NULL, &single, 1);
    return single;
}

void pgw_arrow_to_floats(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t first,
                         size_t count, const double *missing, float *floats, size_t step)
{
    if (type->layout == PGW_ARROW_NUMBER) {
        pgw_array_to_floats(pgw_array_from(pgw_arrow_numbers(type, array), first), count, missing,
                            floats, step);
    } else {
        double sentinel = missing ? *missing : NAN;

        if (type->layout == PGW_ARROW_HALF)
            sentinel = pgw_sentinel_of(PGW_TYPE_FLOAT16, &sentinel).real;
        for (size_t i = 0; i < count; i++) {
            double value = pgw_arrow_number(type, array, first + i);

            floats[i * step] = value == sentinel ? NAN : (float)value;
        }
    }
    pgw_arrow_mask(array, first, count, floats, step);
}

static bool text_of_view(const struct ArrowArray *array, uint64_t at, pgw_span *text)
{
    const char *cell =
        (const char *)array->buffers[1] + ((uint64_t)array->offset + at) * sizeof(view);
    int64_t last = array->n_buffers - 1;
    view seen;

    memcpy(&seen, cell, sizeof seen);
    *text = (pgw_span){cell + offsetof(view, prefix), (size_t)seen.length};
    if (seen.length <= VIEW_INLINE_BYTES)
        return seen.length >= 0;
    if (seen.buffer < 0 || seen.buffer >= last - FIRST_TEXT_BUFFER || seen.offset < 0)
        return false;

    pgw_array sizes = pgw_array_of(array->buffers[last], PGW_TYPE_DEFAULT, PGW_TYPE_INT64);

    text->text = (const char *)array->buffers[FIRST_TEXT_BUFFER + seen.buffer] + seen.offset;
    return (uint64_t)seen.offset + text->length <= pgw_integer_at(sizes, (uint64_t)seen.buffer);
}

bool pgw_arrow_text(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at,
                    pgw_span *text)
{
    if (type->layout == PGW_ARROW_TEXT_VIEW)
        return text_of_view(array, at, text);

    pgw_array offsets = pgw_arrow_numbers(type, array);
    uint64_t begin = pgw_integer_at(offsets, at);
    uint64_t end = pgw_integer_at(offsets, at + 1);
    const char *bytes = array->buffers[2];

    *text = span_of("");
    if (begin == end)
        return true;
    if (!bytes || begin > end || end > INT64_MAX ||
        end > pgw_integer_at(offsets, (uint64_t)array->length))
        return false;
    *text = span_between(bytes + begin, bytes + end);
    return true;
}
