#include "input/columns/binding.h"

#include <inttypes.h>
#include <stdio.h>

#define UNBOUND (PGW_LABEL - PGW_ROLES) /* a target while binding */
#define SUFFIX_SIZE 16
#define NAMES_LISTED 8

static const char what[] = "the columns of a table";

/* Adds `name` with the next suffix of the column `original` that is free. */
static pgw_status add_repeat(pgw_engine *engine, pgw_binding *columns, pgw_span name,
                             uint32_t original, pgw_error *error)
{
    char *text;
    size_t length;
    uint32_t number;

    PGW_TRY(pgw_alloc(engine, &text, name.length + SUFFIX_SIZE, 1, what, error));
    memcpy(text, name.text, name.length);
    do {
        length = name.length + (size_t)snprintf(text + name.length, SUFFIX_SIZE, ".%" PRIu32,
                                                ++columns->repeats[original]);
    } while (pgw_names_find(&columns->names, text, length) != PGW_NONE);

    pgw_status status = pgw_names_add(engine, &columns->names, text, length, &number, error);

    pgw_free(text);
    return status;
}

pgw_status pgw_binding_refuse_count(const char *file, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s has more columns than the limit of %u", file,
                    PGW_FEATURES_MAX);
}

pgw_status pgw_binding_add(pgw_engine *engine, pgw_binding *columns, pgw_span name,
                           pgw_error *error)
{
    uint32_t column = columns->names.count;
    char numbered[SUFFIX_SIZE];
    uint32_t number;

    if (column == PGW_FEATURES_MAX)
        return pgw_binding_refuse_count(columns->file, error);
    if (name.length == 0) {
        snprintf(numbered, sizeof numbered, "f%" PRIu32, column);
        name = span_of(numbered);
    }
    PGW_TRY(pgw_grow(engine, &columns->repeats, column + 1, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_names_add(engine, &columns->names, name.text, name.length, &number, error));
    return number == column ? PGW_OK : add_repeat(engine, columns, name, number, error);
}

void pgw_binding_clear(pgw_binding *columns)
{
    pgw_names_clear(&columns->names);
    pgw_free(columns->repeats);
    pgw_free(columns->caseless_order);
    pgw_free(columns->targets);
    *columns = (pgw_binding){0};
}

pgw_status pgw_binding_refuse(const pgw_binding *columns, const char *unit, uint64_t number,
                              uint32_t column, pgw_span cell, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s, %s %" PRIu64 ", column %" PRIu32 " (%s): %s %s",
                    columns->file, unit, number, column,
                    pgw_quote(pgw_column_name(columns, column)).text, pgw_quote(cell).text, cause);
}

/*
 * The column of this name, or else the only one that differs from it in case alone. That one will
 * not do if its own name is among `taken`, which may be NULL.
 */
static uint32_t find_name(const pgw_binding *columns, pgw_span name, const pgw_names *taken)
{
    uint32_t column = pgw_names_find(&columns->names, name.text, name.length);

    if (column != PGW_NONE || !columns->has_header)
        return column;
    column = pgw_caseless_find(&columns->names, columns->caseless_order, name);
    if (column == PGW_NONE || !taken)
        return column;
    name = pgw_column_name(columns, column);
    return pgw_names_find(taken, name.text, name.length) == PGW_NONE ? column : PGW_NONE;
}

static const pgw_names *expected_names(const pgw_reader *reader)
{
    return reader->input->expected ? &reader->input->expected->names : NULL;
}

/* The column that an option means: a name, else a number. */
static uint32_t find_option(const pgw_reader *reader, const pgw_binding *columns,
                            const char *option)
{
    pgw_span text = span_of(option);
    uint32_t column = find_name(columns, text, expected_names(reader));
    uint64_t number;

    if (column == PGW_NONE && text.length &&
        pgw_parse_digits(text.text, span_end(text), &number) == span_end(text) &&
        number < columns->names.count)
        return (uint32_t)number;
    return column;
}

static pgw_status no_such_column(const pgw_binding *columns, pgw_span name, const char *purpose,
                                 pgw_error *error)
{
    char list[NAMES_LISTED * (sizeof(pgw_quoted) + 2)] = "";
    uint32_t count = columns->names.count;
    size_t used = 0;

    if (!columns->has_header)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s has no column %s %s: it has no header, and its columns are numbered 0 "
                        "to %" PRIu32,
                        columns->file, pgw_quote(name).text, purpose, count - 1);
    for (uint32_t i = 0; i < MIN(count, NAMES_LISTED); i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "",
                                 pgw_quote(pgw_column_name(columns, i)).text);
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no column %s %s: its header has %s%s",
                    columns->file, pgw_quote(name).text, purpose, list,
                    count > NAMES_LISTED ? " and more" : "");
}

static pgw_status two_roles(const pgw_binding *columns, uint32_t column, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "%s, column %" PRIu32 " (%s): the options give it two roles", columns->file,
                    column, pgw_quote(pgw_column_name(columns, column)).text);
}

static pgw_status assign(pgw_binding *columns, uint32_t column, uint32_t target, pgw_error *error)
{
    if (columns->targets[column] != UNBOUND && columns->targets[column] != target)
        return two_roles(columns, column, error);
    columns->targets[column] = target;
    if (target >= PGW_FEATURES_MAX)
        columns->roles |= pgw_role_bit(target);
    return PGW_OK;
}

/* Binds a role to the option's column or else to `usual`. Both may be NULL. */
static pgw_status bind_role(const pgw_reader *reader, pgw_binding *columns, uint32_t role,
                            const char *option, const char *usual, pgw_error *error)
{
    char purpose[32];

    if (!option && !usual)
        return PGW_OK;

    uint32_t column = option ? find_option(reader, columns, option)
                             : find_name(columns, span_of(usual), expected_names(reader));

    if (!option && role == PGW_WEIGHT &&
        (column == PGW_NONE || columns->targets[column] != UNBOUND))
        return PGW_OK;
    if (column != PGW_NONE)
        return assign(columns, column, role, error);
    snprintf(purpose, sizeof purpose, "for the %s", pgw_role_name(role));
    return no_such_column(columns, span_of(option ? option : usual), purpose, error);
}

static pgw_status bind_roles(const pgw_reader *reader, pgw_binding *columns, pgw_error *error)
{
    const pgw_file_options *options = reader->options;
    const pgw_schema *expected = reader->input->expected;
    bool defaults = expected && reader->input->labels_wanted;
    const char *given[PGW_ROLES] = {options->label,
                                    options->weight,
                                    options->label_lower_bound,
                                    options->label_upper_bound,
                                    options->base_margin,
                                    options->qid};
    const char *usual[PGW_ROLES] = {defaults ? expected->label : NULL,
                                    defaults ? expected->weight : NULL};

    for (const char *const *option = options->ignore; option && *option; option++) {
        uint32_t column = find_option(reader, columns, *option);

        /* What was ignored in training need not be in the files that follow it. */
        if (column != PGW_NONE)
            columns->targets[column] = PGW_NONE;
        else if (!expected)
            return no_such_column(columns, span_of(*option), "to ignore", error);
    }
    for (uint32_t i = 0; i < PGW_ROLES; i++)
        PGW_TRY(bind_role(reader, columns, PGW_LABEL - i, given[i], usual[i], error));
    return PGW_OK;
}

/* Row labels follow the order of the file, which a model must not learn. */
static void pass_over_index(const pgw_reader *reader, pgw_binding *columns)
{
    const pgw_schema *expected = reader->input->expected;

    if (!columns->has_index || columns->targets[0] != UNBOUND ||
        (expected && pgw_schema_find(expected, pgw_column_name(columns, 0).text) != PGW_NONE))
        return;
    for (const char *const *option = reader->options->categorical; option && *option; option++)
        if (find_option(reader, columns, *option) == 0)
            return;
    columns->targets[0] = PGW_NONE;
    if (!expected)
        pgw_warn(
            reader->engine,
            "%s: column 0 has no name, so it is passed over as an index; name it in the header "
            "if it is a feature",
            columns->file);
}

static uint32_t count_unbound(const pgw_binding *columns)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < columns->names.count; i++)
        count += columns->targets[i] == UNBOUND;
    return count;
}

static void bind_by_position(pgw_binding *columns)
{
    uint32_t feature = 0;

    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] == UNBOUND)
            columns->targets[i] = feature++;
}

/* For a table without a header that has one column too many, which is the last and is empty. */
static pgw_status pass_over_last(const pgw_schema *expected, pgw_binding *columns, pgw_error *error)
{
    uint32_t last = columns->names.count - 1;

    if (pgw_schema_find(expected, pgw_column_name(columns, last).text) != PGW_NONE)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s: column %" PRIu32
                        " is empty, and could be a feature or a delimiter that "
                        "ends each line; give --ignore the column that is not a feature",
                        columns->file, last);
    columns->targets[last] = PGW_NONE;
    return PGW_OK;
}

static pgw_status bind_expected(pgw_reader *reader, pgw_binding *columns, pgw_error *error)
{
    const pgw_schema *expected = reader->input->expected;

    if (columns->ends_empty && columns->targets[columns->names.count - 1] == UNBOUND &&
        count_unbound(columns) == expected->features + 1)
        PGW_TRY(pass_over_last(expected, columns, error));

    uint32_t unbound = count_unbound(columns);
    bool named = expected->names.count > 0;

    if ((!columns->has_header || !named) && unbound == expected->features) {
        bind_by_position(columns);
        return PGW_OK;
    }
    if (!named)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s has %" PRIu32 " feature columns where %" PRIu32
                        " are expected; name any others with --label or --ignore",
                        columns->file, unbound, expected->features);
    for (uint32_t feature = 0; feature < expected->features; feature++) {
        pgw_span name = span_of(pgw_schema_name(expected, feature));
        uint32_t column = find_name(columns, name, &expected->names);

        if (column == PGW_NONE)
            return no_such_column(columns, name, "for the feature of that name", error);
        PGW_TRY(assign(columns, column, feature, error));
    }
    for (uint32_t i = 0; i < columns->names.count; i++) {
        if (columns->targets[i] != UNBOUND)
            continue;
        columns->targets[i] = PGW_NONE;
        if (reader->input->appends && pgw_reader_doubt(reader))
            pgw_warn(reader->engine, "%s: the cache has no column %s, so it is passed over",
                     columns->file, pgw_quote(pgw_column_name(columns, i)).text);
    }
    return PGW_OK;
}

static pgw_status force_categorical(pgw_reader *reader, const pgw_binding *columns,
                                    const char *option, pgw_error *error)
{
    uint32_t column = find_option(reader, columns, option);

    if (column == PGW_NONE)
        return no_such_column(columns, span_of(option), "to make categorical", error);
    if (columns->targets[column] >= PGW_QID && columns->targets[column] <= PGW_WEIGHT)
        return two_roles(columns, column, error);
    if (columns->targets[column] == PGW_NONE)
        return PGW_OK;
    return pgw_schema_set_categorical(reader->schema, columns->targets[column], 0, error);
}

/* Makes a feature of every column that has no other role. */
static pgw_status bind_all(pgw_reader *reader, pgw_binding *columns, pgw_error *error)
{
    uint32_t features = count_unbound(columns);

    if (features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no column left to be a feature",
                        columns->file);
    bind_by_position(columns);
    PGW_TRY(pgw_schema_create(reader->engine, features, &reader->schema, error));
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] < features)
            PGW_TRY(pgw_schema_add_name(reader->schema, pgw_column_name(columns, i).text, error));
    for (const char *const *option = reader->options->categorical; option && *option; option++)
        PGW_TRY(force_categorical(reader, columns, *option, error));
    return PGW_OK;
}

static const char *name_of_target(const pgw_binding *columns, uint32_t target)
{
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] == target)
            return pgw_column_name(columns, i).text;
    return NULL;
}

static pgw_status give_role_columns(const pgw_reader *reader, const pgw_binding *columns,
                                    pgw_error *error)
{
    char **names = reader->input->role_columns;

    for (uint32_t i = 0; names && columns->has_header && i < PGW_ROLES; i++) {
        const char *name = name_of_target(columns, PGW_LABEL - i);

        if (name)
            PGW_TRY(pgw_copy_text(reader->engine, &names[i], name, error));
    }
    return PGW_OK;
}

static pgw_status unbind(pgw_engine *engine, pgw_binding *columns, uint32_t target,
                         pgw_error *error)
{
    PGW_TRY(
        pgw_alloc(engine, &columns->targets, columns->names.count, sizeof(uint32_t), what, error));
    for (uint32_t i = 0; i < columns->names.count; i++)
        columns->targets[i] = target;
    if (columns->has_header)
        PGW_TRY(pgw_caseless_order(engine, &columns->names, &columns->caseless_order, error));
    return PGW_OK;
}

pgw_status pgw_binding_bind(pgw_reader *reader, pgw_binding *columns, pgw_error *error)
{
    PGW_TRY(unbind(reader->engine, columns, UNBOUND, error));
    PGW_TRY(bind_roles(reader, columns, error));
    PGW_TRY(give_role_columns(reader, columns, error));
    pass_over_index(reader, columns);
    if (reader->input->expected) {
        PGW_TRY(bind_expected(reader, columns, error));
        PGW_TRY(pgw_reader_adopt_expected(reader, error));
    } else {
        PGW_TRY(bind_all(reader, columns, error));
    }
    /* Prediction takes rows in any order, whatever their queries. */
    for (uint32_t i = 0; i < columns->names.count && pgw_reader_is_predicting(reader); i++)
        if (columns->targets[i] == PGW_QID)
            columns->targets[i] = PGW_NONE;
    if (pgw_reader_is_predicting(reader))
        columns->roles &= ~pgw_role_bit(PGW_QID);
    return pgw_schema_set_roles(reader->schema, name_of_target(columns, PGW_LABEL),
                                name_of_target(columns, PGW_WEIGHT), error);
}

static pgw_status follow_by_name(const pgw_reader *reader, const pgw_binding *first,
                                 pgw_binding *columns, pgw_error *error)
{
    for (uint32_t i = 0; i < first->names.count; i++) {
        pgw_span name = pgw_column_name(first, i);
        uint32_t column = find_name(columns, name, &first->names);

        if (column != PGW_NONE && columns->targets[column] == UNBOUND)
            columns->targets[column] = first->targets[i];
        else if (first->targets[i] != PGW_NONE)
            return no_such_column(columns, name, "as the first file does", error);
    }
    for (uint32_t i = 0; i < columns->names.count; i++) {
        if (columns->targets[i] != UNBOUND)
            continue;
        if (!reader->input->expected && !(i == 0 && columns->has_index))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has a column %s that %s lacks", columns->file,
                            pgw_quote(pgw_column_name(columns, i)).text, first->file);
        columns->targets[i] = PGW_NONE;
    }
    return PGW_OK;
}

pgw_status pgw_binding_follow(const pgw_reader *reader, const pgw_binding *first,
                              pgw_binding *columns, pgw_error *error)
{
    uint32_t count = columns->names.count;

    PGW_TRY(unbind(reader->engine, columns, UNBOUND, error));
    columns->roles = first->roles;
    if (columns->has_header)
        return follow_by_name(reader, first, columns, error);
    if (count != first->names.count)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has %" PRIu32 " columns, but %s has %" PRIu32,
                        columns->file, count, first->file, first->names.count);
    memcpy(columns->targets, first->targets, count * sizeof(uint32_t));
    return PGW_OK;
}
