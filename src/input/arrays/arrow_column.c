#include "input/arrays/arrow_column.h"

#include <math.h>
#include <stdio.h>

#define NULL_CELL UINT64_MAX /* in place of a position */
#define NUMBER_NAME_SIZE 24

pgw_status pgw_arrow_refuse(const pgw_arrow_slice *slice, size_t row, const char *cause,
                            pgw_error *error)
{
    return PGW_FAIL_BATCH(
        error, slice->number, ", row %" PRIu64 ", column %s: %s", slice->first_row + row,
        pgw_quote(pgw_column_name(&slice->roles->header, slice->column)).text, cause);
}

static const pgw_arrow_column *column_of(const pgw_arrow_slice *slice)
{
    return &slice->roles->columns[slice->column];
}

/* The array that holds the column's values: its own, or its dictionary. */
static const struct ArrowArray *values_of(const pgw_arrow_slice *slice)
{
    const struct ArrowArray *array = slice->batch->children[slice->column];

    return column_of(slice)->encoded ? array->dictionary : array;
}

/* A batch's offset applies to its columns too. */
static uint64_t position_of(const pgw_arrow_slice *slice, size_t row)
{
    return (uint64_t)slice->batch->offset + slice->first_row + row;
}

/* Gives the position of a row's value in values_of(), or NULL_CELL. */
static pgw_status locate(const pgw_arrow_slice *slice, size_t row, uint64_t *at, pgw_error *error)
{
    const pgw_arrow_column *column = column_of(slice);
    const struct ArrowArray *array = slice->batch->children[slice->column];

    *at = position_of(slice, row);
    if (column->type.layout == PGW_ARROW_NULL ||
        pgw_arrow_is_null(slice->batch, slice->first_row + row) || pgw_arrow_is_null(array, *at)) {
        *at = NULL_CELL;
    } else if (column->encoded) {
        *at = pgw_integer_at(pgw_arrow_numbers(&column->code_type, array), *at);
        if (*at >= (uint64_t)array->dictionary->length)
            return pgw_arrow_refuse(slice, row, "the index is outside the dictionary", error);
        if (pgw_arrow_is_null(array->dictionary, *at))
            *at = NULL_CELL;
    }
    return PGW_OK;
}

/* A whole number names the category that its digits do, as in files. */
static bool name_number(const pgw_arrow_type *type, const struct ArrowArray *values, uint64_t at,
                        char name[NUMBER_NAME_SIZE])
{
    uint64_t bits;

    if (pgw_arrow_is_integer(type)) {
        bits = pgw_integer_at(pgw_arrow_numbers(type, values), at);
    } else {
        double number = pgw_arrow_number(type, values, at);

        if (!(fabs(number) < 0x1p63) || number != trunc(number))
            return false;
        bits = (uint64_t)(int64_t)number;
    }
    if (type->number == PGW_TYPE_UINT64)
        snprintf(name, NUMBER_NAME_SIZE, "%" PRIu64, bits);
    else
        snprintf(name, NUMBER_NAME_SIZE, "%" PRId64, (int64_t)bits);
    return true;
}

static pgw_status encode(const pgw_arrow_slice *slice, size_t row, pgw_span name, float *value,
                         pgw_error *error)
{
    pgw_schema *schema = slice->roles->schema;
    uint32_t target = pgw_arrow_target(column_of(slice));
    uint32_t code = pgw_schema_find_category(schema, target, name.text, name.length);

    if (code == PGW_NONE && !pgw_is_utf8(name))
        return pgw_arrow_refuse(slice, row, "the text is not UTF-8, or has a NUL byte", error);
    if (code == PGW_NONE && pgw_schema_categories(schema, target) == PGW_CATEGORIES_MAX)
        return pgw_arrow_refuse(slice, row, "there are more than 16777216 categories", error);
    if (code == PGW_NONE)
        PGW_TRY(pgw_schema_add_category(schema, target, name.text, name.length, &code, error));
    *value = (float)code;
    return PGW_OK;
}

/* Reads a value that locate() found for `row`. */
static pgw_status read_value(const pgw_arrow_slice *slice, size_t row, uint64_t at, float *value,
                             pgw_error *error)
{
    const pgw_arrow_column *column = column_of(slice);
    const struct ArrowArray *values = values_of(slice);
    char digits[NUMBER_NAME_SIZE];
    pgw_span name;

    if (pgw_arrow_is_text(&column->type)) {
        if (!pgw_arrow_text(&column->type, values, at, &name))
            return pgw_arrow_refuse(slice, row, "the text lies outside its buffer", error);
        return encode(slice, row, name, value, error);
    }
    pgw_arrow_to_floats(&column->type, values, at, 1, slice->missing, value, 1);
    if (!column->categorical || isnan(*value))
        return PGW_OK;
    if (!name_number(&column->type, values, at, digits))
        return pgw_arrow_refuse(slice, row, "only a whole number can be a category", error);
    return encode(slice, row, span_of(digits), value, error);
}

pgw_status pgw_arrow_read_floats(const pgw_arrow_slice *slice, float *floats, size_t step,
                                 float *memo, pgw_error *error)
{
    const pgw_arrow_column *column = column_of(slice);
    const struct ArrowArray *values = values_of(slice);

    if (!column->encoded && !column->categorical) {
        pgw_arrow_to_floats(&column->type, values, position_of(slice, 0), slice->rows,
                            slice->missing, floats, step);
        pgw_arrow_mask(slice->batch, slice->first_row, slice->rows, floats, step);
        return PGW_OK;
    }

    /*
     * A short dictionary's entries are each looked up once, on first use: one that no row uses is
     * no category. Remembering a long one's would cost more than the rows do.
     */
    bool remember = column->encoded && (uint64_t)values->length <= slice->rows;

    for (int64_t i = 0; remember && i < values->length; i++)
        memo[i] = NAN;
    for (size_t row = 0; row < slice->rows; row++) {
        float *value = &floats[row * step];
        uint64_t at;

        PGW_TRY(locate(slice, row, &at, error));
        if (at == NULL_CELL) {
            *value = NAN;
        } else if (remember) {
            if (isnan(memo[at]))
                PGW_TRY(read_value(slice, row, at, &memo[at], error));
            *value = memo[at];
        } else {
            PGW_TRY(read_value(slice, row, at, value, error));
        }
    }
    return PGW_OK;
}

pgw_status pgw_arrow_read_qids(const pgw_arrow_slice *slice, uint64_t *qids, pgw_error *error)
{
    for (size_t row = 0; row < slice->rows; row++) {
        uint64_t at;

        PGW_TRY(locate(slice, row, &at, error));
        if (at == NULL_CELL)
            return pgw_arrow_refuse(slice, row, "the qid is null", error);
        qids[row] =
            pgw_integer_at(pgw_arrow_numbers(&column_of(slice)->type, values_of(slice)), at);
    }
    return PGW_OK;
}
