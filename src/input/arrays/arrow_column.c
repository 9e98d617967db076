#include "input/arrays/arrow_column.h"

#define NULL_CELL UINT64_MAX /* in place of a position */

/* `row` counts from the start of the slice. */
static pgw_status refuse(const pgw_arrow_slice *slice, size_t row, const char *subject,
                         const char *cause, pgw_error *error)
{
    const pgw_arrow_header *header = slice->header;
    pgw_quoted name = pgw_quote(pgw_column_name(header->binding, slice->column));

    if (header->is_named)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s, row %" PRIu64 ", column %s: %s %s",
                        header->title, header->first_row + slice->first_row + row, name.text,
                        subject, cause);
    return PGW_FAIL_BATCH(error, slice->number, ", row %" PRIu64 ", column %s: %s %s",
                          slice->first_row + row, name.text, subject, cause);
}

static const pgw_arrow_column *column_of(const pgw_arrow_slice *slice)
{
    return &slice->header->columns[slice->column];
}

static uint32_t target_of(const pgw_arrow_slice *slice)
{
    return slice->header->binding->targets[slice->column];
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
            return refuse(slice, row, "the index", "is outside the dictionary", error);
        if (pgw_arrow_is_null(array->dictionary, *at))
            *at = NULL_CELL;
    }
    return PGW_OK;
}

/* A text or a number. A null is the number NaN. */
typedef struct cell {
    bool is_text;
    pgw_span text;
    pgw_number number;
} cell;

/* Reads what locate() found for `row`. The option `missing` is compared in the column's type. */
static pgw_status read_cell(const pgw_arrow_slice *slice, size_t row, uint64_t at, cell *found,
                            pgw_error *error)
{
    const pgw_arrow_type *type = &column_of(slice)->type;
    float value = 0;
    uint64_t whole;

    *found = (cell){at != NULL_CELL && type->cells == PGW_CELLS_NAMES, .number.value = NAN};
    if (found->is_text && !pgw_arrow_text(type, values_of(slice), at, &found->text))
        return refuse(slice, row, "the text", "lies outside its buffer", error);
    if (at == NULL_CELL || found->is_text)
        return PGW_OK;
    if (slice->missing && target_of(slice) < PGW_FEATURES_MAX)
        pgw_arrow_to_floats(type, values_of(slice), at, 1, slice->missing, &value);
    if (!isnan(value))
        found->number = pgw_arrow_number(type, values_of(slice), at);
    /* A time or a decimal may have more digits than a number keeps, and an id needs them all. */
    if (target_of(slice) == PGW_QID && type->words &&
        (type->divisor != 1 || !pgw_is_integer(found->number, &whole)))
        *found = (cell){.is_text = true, .text = pgw_arrow_words(type, values_of(slice), at)};
    return PGW_OK;
}

static pgw_status has_values(const pgw_arrow_slice *slice, bool *any, pgw_error *error)
{
    *any = false;
    for (size_t row = 0; row < slice->rows && !*any; row++) {
        uint64_t at;
        cell found;

        PGW_TRY(locate(slice, row, &at, error));
        PGW_TRY(read_cell(slice, row, at, &found, error));
        *any = found.is_text ? found.text.length > 0 : !isnan(found.number.value);
    }
    return PGW_OK;
}

/* Writers give a column of nothing but nulls whatever type they please, so that says nothing. */
static pgw_status find_type(const pgw_arrow_slice *slice, pgw_error *error)
{
    pgw_arrow_header *header = slice->header;
    const pgw_arrow_column *column = column_of(slice);
    uint32_t target = target_of(slice);
    pgw_reading *reading = pgw_reading_of(&header->interpreter, target);
    bool any;

    reading->has_strings |= column->type.cells == PGW_CELLS_NAMES;
    if (reading->type == column->type.cells || reading->type == PGW_CELLS_NAMES ||
        target == PGW_QID)
        return PGW_OK;
    PGW_TRY(has_values(slice, &any, error));
    reading->may_be_names |= column->type.cells == PGW_CELLS_NAMES || column->encoded;
    if (!any)
        return PGW_OK;

    /* Several targets have no classes. */
    bool is_shared = target == PGW_LABEL && header->binding->widths[0] > 1;

    return pgw_find_type(&header->interpreter, target,
                         is_shared ? PGW_CELLS_NUMBERS : column->type.cells, column->encoded,
                         pgw_describe_column(header->binding, slice->column).message, error);
}

static pgw_problem convert(const pgw_arrow_slice *slice, const cell *found, bool is_sampled,
                           pgw_value *value)
{
    const pgw_interpreter *interpreter = &slice->header->interpreter;

    return found->is_text
               ? pgw_convert_text(interpreter, target_of(slice), found->text, is_sampled, value)
               : pgw_convert_number(interpreter, target_of(slice), found->number, value);
}

pgw_status pgw_arrow_drop_unlabeled(const pgw_arrow_slice *slice, pgw_error *error)
{
    PGW_TRY(find_type(slice, error));
    for (size_t row = 0; row < slice->rows; row++) {
        pgw_value value;
        uint64_t at;
        cell found;

        PGW_TRY(locate(slice, row, &at, error));
        PGW_TRY(read_cell(slice, row, at, &found, error));
        if (convert(slice, &found, false, &value) == PGW_PROBLEM_NO_LABEL)
            slice->chunk->places[row] = PGW_NONE;
    }
    return PGW_OK;
}

/* Where the column's floats go, and how far apart they lie there. NULL for queries. */
static float *floats_of(const pgw_arrow_slice *slice, size_t *step)
{
    const pgw_binding *binding = slice->header->binding;
    uint32_t target = target_of(slice);

    if (target < PGW_FEATURES_MAX) {
        *step = slice->header->interpreter.schema->features;
        return slice->chunk->values + target;
    }
    *step = binding->widths[pgw_role_number(target)];
    return target == PGW_QID
               ? NULL
               : pgw_role_value(&slice->chunk->roles, target, binding->places[slice->column]);
}

/* Brings one row's value to the interpreter, and gives the float that it becomes. */
static pgw_status read_value(const pgw_arrow_slice *slice, size_t row, uint64_t at, float *result,
                             pgw_error *error)
{
    pgw_interpreter *interpreter = &slice->header->interpreter;
    uint32_t target = target_of(slice);
    uint32_t place = slice->chunk->places[row];
    bool is_sampled = pgw_is_sampled(interpreter->precision, interpreter->schema->features, place);
    pgw_value value = {0};
    cell found;

    PGW_TRY(read_cell(slice, row, at, &found, error));

    pgw_problem problem = convert(slice, &found, is_sampled, &value);

    PGW_TRY(pgw_add_name(interpreter, target, &value, &problem, error));
    if (problem != PGW_PROBLEM_NONE) {
        pgw_quoted shown = found.is_text ? pgw_quote(found.text) : pgw_spell_number(found.number);

        return refuse(slice, row, at == NULL_CELL ? "null" : shown.text, pgw_problem_text(problem),
                      error);
    }
    *result = value.value;
    if (target == PGW_QID)
        slice->chunk->roles.qids[place] = value.qid;
    return pgw_precision_note(interpreter->precision, &slice->chunk->noted, place, target,
                              value.number, is_sampled, error);
}

/* Converts a feature's numbers all at once, and then looks at those that are not ordinary. */
static pgw_status read_numbers(const pgw_arrow_slice *slice, float *floats, size_t step,
                               pgw_error *error)
{
    const pgw_interpreter *interpreter = &slice->header->interpreter;
    const pgw_arrow_chunk *chunk = slice->chunk;
    uint32_t feature = target_of(slice);

    pgw_arrow_to_floats(&column_of(slice)->type, values_of(slice), position_of(slice, 0),
                        slice->rows, slice->missing, chunk->column);
    pgw_arrow_mask(slice->batch, slice->first_row, slice->rows, chunk->column);
    for (size_t row = 0; row < slice->rows; row++) {
        size_t place = chunk->places[row];
        float value = chunk->column[row];

        if (place == PGW_NONE)
            continue;
        floats[place * step] = value;
        if ((!pgw_is_ordinary(interpreter, feature, value) ||
             pgw_is_sampled(interpreter->precision, (uint32_t)step, place)) &&
            !isnan(value))
            PGW_TRY(read_value(slice, row, position_of(slice, row), &floats[place * step], error));
    }
    return PGW_OK;
}

pgw_status pgw_arrow_read_column(const pgw_arrow_slice *slice, pgw_error *error)
{
    const pgw_interpreter *interpreter = &slice->header->interpreter;
    const pgw_arrow_column *column = column_of(slice);
    uint32_t target = target_of(slice);
    float *memo = slice->chunk->column;
    size_t step;
    float *floats = floats_of(slice, &step);

    PGW_TRY(find_type(slice, error));

    bool takes_names = pgw_reading_of(interpreter, target)->type == PGW_CELLS_NAMES;

    if (target < PGW_FEATURES_MAX && !takes_names && !column->encoded &&
        column->type.cells != PGW_CELLS_NAMES && pgw_origin_of(interpreter->precision, target) == 0)
        return read_numbers(slice, floats, step, error);

    /*
     * A short dictionary's entries are each looked up once, on first use: one that no row uses is
     * no category. Remembering a long one's would cost more than the rows do.
     */
    int64_t entries = values_of(slice)->length;
    bool remember = takes_names && column->encoded && (uint64_t)entries <= slice->rows;

    for (int64_t i = 0; remember && i < entries; i++)
        memo[i] = NAN;
    for (size_t row = 0; row < slice->rows; row++) {
        size_t place = slice->chunk->places[row];
        float value;
        uint64_t at;

        if (place == PGW_NONE)
            continue;
        PGW_TRY(locate(slice, row, &at, error));

        float *result = remember && at != NULL_CELL ? &memo[at] : &value;

        if (result == &value || isnan(*result))
            PGW_TRY(read_value(slice, row, at, result, error));
        if (floats)
            floats[place * step] = *result;
    }
    return PGW_OK;
}
