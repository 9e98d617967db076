#include "input/arrays/arrow_array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS_PER_DAY 86400
#define DAYS_PER_MONTH 30 /* in an interval, as PostgreSQL and DuckDB count them */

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
    {"n", PGW_ARROW_NULL, PGW_TYPE_DEFAULT},       {"b", PGW_ARROW_BOOL, PGW_TYPE_DEFAULT},
    {"c", PGW_ARROW_NUMBER, PGW_TYPE_INT8},        {"C", PGW_ARROW_NUMBER, PGW_TYPE_UINT8},
    {"s", PGW_ARROW_NUMBER, PGW_TYPE_INT16},       {"S", PGW_ARROW_NUMBER, PGW_TYPE_UINT16},
    {"i", PGW_ARROW_NUMBER, PGW_TYPE_INT32},       {"I", PGW_ARROW_NUMBER, PGW_TYPE_UINT32},
    {"l", PGW_ARROW_NUMBER, PGW_TYPE_INT64},       {"L", PGW_ARROW_NUMBER, PGW_TYPE_UINT64},
    {"e", PGW_ARROW_NUMBER, PGW_TYPE_FLOAT16},     {"f", PGW_ARROW_NUMBER, PGW_TYPE_FLOAT32},
    {"g", PGW_ARROW_NUMBER, PGW_TYPE_FLOAT64},     {"u", PGW_ARROW_TEXT, PGW_TYPE_INT32},
    {"U", PGW_ARROW_TEXT, PGW_TYPE_INT64},         {"vu", PGW_ARROW_TEXT_VIEW, PGW_TYPE_DEFAULT},
    {"z", PGW_ARROW_TEXT, PGW_TYPE_INT32},         {"Z", PGW_ARROW_TEXT, PGW_TYPE_INT64},
    {"vz", PGW_ARROW_TEXT_VIEW, PGW_TYPE_DEFAULT},
};

/* Dates, times of day, timestamps (a zone follows, but they count in UTC), durations, intervals. */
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
    {"tiM", 1, DAYS_PER_MONTH *SECONDS_PER_DAY, 1},
    {"tiD", 2, 1, 1e3},
    {"tin", 4, 1, 1e9},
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
        (pgw_arrow_type){PGW_ARROW_SCALED, PGW_CELLS_NUMBERS, .words = (uint32_t)bits / 32,
                         .multiplier = pow(10, MAX(-scale, 0)), .divisor = pow(10, MAX(scale, 0))};
    return *rest == '\0' && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

static pgw_cell_type cells_of_layout(pgw_arrow_layout layout)
{
    if (layout >= PGW_ARROW_TEXT)
        return PGW_CELLS_NAMES;
    if (layout == PGW_ARROW_BOOL)
        return PGW_CELLS_BOOLEANS;
    return layout == PGW_ARROW_NULL ? PGW_CELLS_UNKNOWN : PGW_CELLS_NUMBERS;
}

/* By the second letter of its format. */
static pgw_cell_type cells_of_time(char letter)
{
    if (letter == 'd' || letter == 's')
        return PGW_CELLS_DATES;
    return letter == 't' ? PGW_CELLS_TIMES : PGW_CELLS_DURATIONS;
}

bool pgw_arrow_parse_type(const char *format, pgw_arrow_type *type)
{
    pgw_span rest = span_of(format);
    uint64_t bytes;

    for (size_t i = 0; i < LENGTH_OF(simple_types); i++) {
        if (strcmp(format, simple_types[i].format) == 0) {
            *type =
                (pgw_arrow_type){simple_types[i].layout, cells_of_layout(simple_types[i].layout),
                                 .number = simple_types[i].number};
            return true;
        }
    }
    for (size_t i = 0; i < LENGTH_OF(time_types); i++) {
        if (span_starts_with(rest, span_of(time_types[i].format))) {
            bool has_parts = format[1] == 'i' && time_types[i].words > 1;

            *type = (pgw_arrow_type){has_parts ? PGW_ARROW_INTERVAL : PGW_ARROW_SCALED,
                                     cells_of_time(format[1]),
                                     PGW_TYPE_DEFAULT,
                                     time_types[i].words,
                                     time_types[i].multiplier,
                                     .divisor = time_types[i].divisor};
            return true;
        }
    }
    if (strcmp(format, "_pli128") == 0) /* the Int128 of Polars */
        return parse_decimal("d:38,0", type);
    if (span_take(&rest, "w:")) {
        bool is_whole = pgw_parse_digits(rest.text, span_end(rest), &bytes) == span_end(rest);

        *type = (pgw_arrow_type){PGW_ARROW_FIXED_TEXT, PGW_CELLS_NAMES, .bytes = (uint32_t)bytes};
        return is_whole && bytes > 0 && bytes <= INT32_MAX;
    }
    return span_take(&rest, "d:") && parse_decimal(format, type);
}

pgw_quoted pgw_arrow_type_name(const char *format)
{
    static const char *const names[][2] = {
        {"+l", "list"},   {"+L", "large list"}, {"+v", "list view"}, {"+w", "fixed-size list"},
        {"+s", "struct"}, {"+m", "map"},        {"+u", "union"},     {"+r", "run-end encoded"},
    };
    pgw_arrow_type type;
    pgw_quoted name = pgw_quote(span_of(format));

    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (span_starts_with(span_of(format), span_of(names[i][0])))
            snprintf(name.text, sizeof name.text, "%s", names[i][1]);
    if (pgw_arrow_parse_type(format, &type))
        snprintf(name.text, sizeof name.text, "%s", pgw_cell_type_name(type.cells));
    return name;
}

bool pgw_arrow_is_whole(const pgw_arrow_type *type, const struct ArrowArray *array, int64_t length)
{
    if (!array || array->offset < 0 || array->length < length)
        return false;
    if (type->layout == PGW_ARROW_NULL || array->length == 0)
        return true;

    bool has_offsets = type->layout == PGW_ARROW_TEXT || type->layout == PGW_ARROW_TEXT_VIEW;

    return array->n_buffers >= 2 + has_offsets && array->buffers && array->buffers[1];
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

void pgw_arrow_mask(const struct ArrowArray *array, uint64_t first, size_t count, float *floats)
{
    if (!may_have_nulls(array))
        return;
    first += (uint64_t)array->offset;
    for (size_t i = 0; i < count; i++)
        if (!bit_at(array->buffers[0], first + i))
            floats[i] = NAN;
}

pgw_array pgw_arrow_numbers(const pgw_arrow_type *type, const struct ArrowArray *array)
{
    return pgw_array_from(pgw_array_of(array->buffers[1], type->number, type->number),
                          (uint64_t)array->offset);
}

/* Taken from the top in words this short, a small negative number is never rounded on the way. */
static long double integer_of_words(const char *cell, uint32_t count)
{
    pgw_array words = pgw_array_of(cell, PGW_TYPE_DEFAULT, PGW_TYPE_UINT32);
    long double value = (int32_t)pgw_integer_at(words, count - 1);

    for (uint32_t word = count - 1; word-- > 0;)
        value = value * 0x1p32L + (long double)pgw_integer_at(words, word);
    return value;
}

/* Of two words, the first has days. Of four, the first two have months and days. */
static long double nanos_of_interval(const pgw_arrow_type *type, const char *cell)
{
    uint32_t half = type->words / 2;
    long double days = integer_of_words(cell + (half - 1) * sizeof(uint32_t), 1);

    if (half > 1)
        days += DAYS_PER_MONTH * integer_of_words(cell, 1);
    return days * SECONDS_PER_DAY * PGW_SECOND_NANOS +
           integer_of_words(cell + half * sizeof(uint32_t), half) *
               (PGW_SECOND_NANOS / type->divisor);
}

pgw_span pgw_arrow_words(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at)
{
    size_t bytes = type->words * sizeof(uint32_t);

    return (pgw_span){(const char *)array->buffers[1] + ((uint64_t)array->offset + at) * bytes,
                      bytes};
}

pgw_number pgw_arrow_number(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t at)
{
    uint64_t position = (uint64_t)array->offset + at;

    if (type->layout == PGW_ARROW_NULL)
        return (pgw_number){.value = NAN};
    if (type->layout == PGW_ARROW_BOOL)
        return (pgw_number){.value = bit_at(array->buffers[1], position)};
    if (type->layout == PGW_ARROW_NUMBER)
        return pgw_number_at(pgw_arrow_numbers(type, array), at);

    const char *cell = pgw_arrow_words(type, array, at).text;

    if (type->layout == PGW_ARROW_INTERVAL)
        return pgw_seconds_of(nanos_of_interval(type, cell));

    long double value = integer_of_words(cell, type->words) * type->multiplier;

    if (pgw_is_temporal(type->cells))
        return pgw_seconds_of(value * (PGW_SECOND_NANOS / type->divisor));
    /* A fraction is the double that its text would give. */
    return pgw_number_of(type->divisor == 1 ? value : (double)(value / type->divisor));
}

void pgw_arrow_to_floats(const pgw_arrow_type *type, const struct ArrowArray *array, uint64_t first,
                         size_t count, const double *missing, float *floats)
{
    if (type->layout == PGW_ARROW_NUMBER) {
        pgw_array_to_floats(pgw_array_from(pgw_arrow_numbers(type, array), first), count, missing,
                            floats, 1);
    } else {
        for (size_t i = 0; i < count; i++) {
            pgw_number number = pgw_arrow_number(type, array, first + i);

            floats[i] = missing && (double)pgw_exact(number) == *missing ? NAN : number.value;
        }
    }
    pgw_arrow_mask(array, first, count, floats);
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
    if (type->layout == PGW_ARROW_FIXED_TEXT) {
        *text = (pgw_span){(const char *)array->buffers[1] +
                               ((uint64_t)array->offset + at) * type->bytes,
                           type->bytes};
        return true;
    }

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
