#include "input/columns/binding.h"

#include <inttypes.h>
#include <pagewood/writer.h>
#include <stdio.h>

#define UNBOUND (PGW_LABEL - PGW_ROLES) /* a target while binding */
#define SUFFIX_SIZE 16
#define NAMES_LISTED 8

static const char what[] = "the columns of a table";

/* Adds `name` with the next suffix of the column `original` that is free. */
static pgw_status add_repeat(pgw_engine *engine, pgw_binding *columns, pgw_span name,
                             uint32_t original, pgw_error *error)
{
    PGW_AUTO(pgw_free) char *text = NULL;
    size_t length;
    uint32_t number;

    PGW_TRY(pgw_alloc(engine, &text, name.length + SUFFIX_SIZE, 1, what, error));
    memcpy(text, name.text, name.length);
    do {
        length = name.length + (size_t)snprintf(text + name.length, SUFFIX_SIZE, ".%" PRIu32,
                                                ++columns->repeats[original]);
    } while (pgw_names_find(&columns->names, text, length) != PGW_NONE);
    return pgw_names_add(engine, &columns->names, text, length, &number, error);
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
    pgw_free(columns->places);
    *columns = (pgw_binding){0};
}

pgw_status pgw_binding_refuse(const pgw_binding *columns, const char *unit, uint64_t number,
                              uint32_t column, pgw_span cell, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s, %s %" PRIu64 ", column %" PRIu32 " (%s): %s %s",
                    columns->file, unit, number, column,
                    pgw_quote(pgw_column_name(columns, column)).text, pgw_quote(cell).text, cause);
}

pgw_error pgw_describe_column(const pgw_binding *columns, uint32_t column)
{
    pgw_error description;

    pgw_error_set(&description, PGW_OK, "%s, column %s", columns->file,
                  pgw_quote(pgw_column_name(columns, column)).text);
    return description;
}

pgw_status pgw_refuse_unlabeled(const char *source, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no labels: name their column with `label`",
                    source);
}

/* The second is what pandas calls the first, once it has read and saved it again. */
bool pgw_names_index_column(pgw_span name)
{
    return name.length == 0 || span_equals(name, span_of("Unnamed: 0"));
}

/* One call of pgw_bind. */
typedef struct binder {
    pgw_interpreter *interpreter;
    const pgw_column_options *options;
    const pgw_binding *first; /* NULL for the first table */
    const pgw_schema *known;  /* the features, unless this table decides them */
    pgw_binding *columns;
} binder;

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

static uint32_t find_role_name(const binder *self, const char *name)
{
    return find_name(self->columns, span_of(name), self->known ? &self->known->names : NULL);
}

/* The column that an option means: a name, else a number. */
static uint32_t find_option(const binder *self, const char *option)
{
    pgw_span text = span_of(option);
    uint32_t column = find_role_name(self, option);
    uint64_t number;

    if (column == PGW_NONE && text.length &&
        pgw_parse_digits(text.text, span_end(text), &number) == span_end(text) &&
        number < self->columns->names.count)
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
    if (columns->targets[column] != UNBOUND)
        return two_roles(columns, column, error);
    columns->targets[column] = target;
    if (target >= PGW_FEATURES_MAX)
        columns->places[column] = (uint16_t)columns->widths[pgw_role_number(target)]++;
    return PGW_OK;
}

static pgw_status lacks_role(const pgw_binding *columns, const char *name, uint32_t role,
                             pgw_error *error)
{
    char purpose[32];

    snprintf(purpose, sizeof purpose, "for the %s", pgw_role_name(role));
    return no_such_column(columns, span_of(name), purpose, error);
}

static pgw_status bind_given_role(const binder *self, uint32_t role, pgw_error *error)
{
    pgw_column_list given = self->options->roles[pgw_role_number(role)];

    if (given.count > PGW_FIELD_WIDTH_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the %s has more than %d columns",
                        pgw_role_name(role), PGW_FIELD_WIDTH_MAX);
    for (uint32_t i = 0; i < given.count; i++) {
        uint32_t column = find_option(self, given.names[i]);

        PGW_TRY(column == PGW_NONE ? lacks_role(self->columns, given.names[i], role, error)
                                   : assign(self->columns, column, role, error));
    }
    return PGW_OK;
}

/* The name of a column that had a role in training, or in the first table; or NULL. */
static const char *usual_column(const binder *self, uint32_t role, uint32_t place)
{
    const pgw_names *names = &self->interpreter->conventions.roles[pgw_role_number(role)];

    if (role == PGW_LABEL || role == PGW_WEIGHT)
        return place > 0 ? NULL : role == PGW_LABEL ? self->known->label : self->known->weight;
    return place < MIN(names->count, PGW_FIELD_WIDTH_MAX) ? pgw_names_get(names, place) : NULL;
}

/* Without a header, names are positions, which hold only if no column has gone. */
static bool keeps_usual_names(const binder *self)
{
    uint64_t count = self->known->features;

    for (uint32_t role = PGW_QID; role <= PGW_LABEL; role++)
        for (uint32_t place = 0; usual_column(self, role, place); place++)
            count++;
    return self->columns->has_header || self->columns->names.count >= count;
}

/* Whoever needs a role that the table lacks will say so. Only a file must have its label. */
static pgw_status bind_usual_role(const binder *self, uint32_t role, pgw_error *error)
{
    const pgw_interpreter *interpreter = self->interpreter;
    pgw_binding *columns = self->columns;
    const char *name;

    if (pgw_binding_has(columns, role) ||
        (pgw_is_predicting(interpreter) && role != PGW_BASE_MARGIN) ||
        (role < PGW_WEIGHT && !keeps_usual_names(self)))
        return PGW_OK;
    for (uint32_t place = 0; (name = usual_column(self, role, place)); place++) {
        uint32_t column = find_role_name(self, name);
        bool is_required = role == PGW_LABEL && !interpreter->is_typed;

        if (column == PGW_NONE && is_required)
            return lacks_role(columns, name, role, error);
        if (column == PGW_NONE && role == PGW_WEIGHT && interpreter->rows == 0)
            pgw_warn(interpreter->engine, "%s has no column %s, so its rows have no weights",
                     columns->file, pgw_quote(span_of(name)).text);
        if (column != PGW_NONE && (is_required || columns->targets[column] == UNBOUND))
            PGW_TRY(assign(columns, column, role, error));
    }
    return PGW_OK;
}

static pgw_status bind_roles(const binder *self, pgw_error *error)
{
    pgw_binding *columns = self->columns;

    for (const char *const *option = self->options->ignore; option && *option; option++) {
        uint32_t column = find_option(self, *option);

        /* What was ignored at first need not be in the tables that follow. */
        if (column != PGW_NONE)
            columns->targets[column] = PGW_NONE;
        else if (!self->known)
            return no_such_column(columns, span_of(*option), "to ignore", error);
    }
    for (uint32_t role = PGW_LABEL; role >= PGW_QID; role--)
        PGW_TRY(bind_given_role(self, role, error));
    for (uint32_t role = PGW_LABEL; self->known && role >= PGW_QID; role--)
        PGW_TRY(bind_usual_role(self, role, error));
    if (self->interpreter->intent.needs_labels && !pgw_binding_has(columns, PGW_LABEL) &&
        !pgw_binding_has(columns, PGW_LOWER_BOUND) && !pgw_binding_has(columns, PGW_UPPER_BOUND))
        return pgw_refuse_unlabeled(columns->file, error);
    return PGW_OK;
}

/* Row labels follow the order of the table, which a model must not learn. */
static void pass_over_index(const binder *self)
{
    pgw_binding *columns = self->columns;

    if (!columns->has_index || columns->targets[0] != UNBOUND ||
        (self->known && pgw_schema_find(self->known, pgw_column_name(columns, 0).text) != PGW_NONE))
        return;
    for (const char *const *option = self->options->categorical; option && *option; option++)
        if (find_option(self, *option) == 0)
            return;
    columns->targets[0] = PGW_NONE;
    if (!self->known)
        pgw_warn(
            self->interpreter->engine,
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
                        "ends each line; give `ignore` the column that is not a feature",
                        columns->file, last);
    columns->targets[last] = PGW_NONE;
    return PGW_OK;
}

static pgw_status bind_feature(const binder *self, pgw_span name, uint32_t feature,
                               const pgw_names *taken, pgw_error *error)
{
    uint32_t column = find_name(self->columns, name, taken);

    if (column == PGW_NONE)
        return no_such_column(self->columns, name, "for the feature of that name", error);
    return assign(self->columns, column, feature, error);
}

/* A column is passed over if the expected schema has no use for it. Nothing else may lose one. */
static pgw_status pass_over_rest(const binder *self, pgw_error *error)
{
    pgw_interpreter *interpreter = self->interpreter;
    pgw_binding *columns = self->columns;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        if (columns->targets[i] != UNBOUND)
            continue;

        pgw_span name = pgw_column_name(columns, i);

        columns->targets[i] = PGW_NONE;
        if (!interpreter->intent.expected || !interpreter->intent.expected->names.count)
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has a column %s that the first table lacks",
                            columns->file, pgw_quote(name).text);
        if (interpreter->intent.extends &&
            !(self->first && find_name(self->first, name, NULL) != PGW_NONE) &&
            pgw_doubt(interpreter))
            pgw_warn(interpreter->engine,
                     "%s: the earlier rows have no column %s, so it is passed over", columns->file,
                     pgw_quote(name).text);
    }
    return PGW_OK;
}

static pgw_status bind_like_first(const binder *self, pgw_error *error)
{
    const pgw_binding *first = self->first;

    for (uint32_t i = 0; i < first->names.count; i++)
        if (first->targets[i] < PGW_FEATURES_MAX)
            PGW_TRY(bind_feature(self, pgw_column_name(first, i), first->targets[i], &first->names,
                                 error));
    return pass_over_rest(self, error);
}

static pgw_status bind_expected(const binder *self, pgw_error *error)
{
    const pgw_schema *expected = self->known;
    pgw_binding *columns = self->columns;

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
                        " are expected; name any others with `label` or `ignore`",
                        columns->file, unbound, expected->features);
    for (uint32_t feature = 0; feature < expected->features; feature++)
        PGW_TRY(bind_feature(self, span_of(pgw_schema_name(expected, feature)), feature,
                             &expected->names, error));
    return pass_over_rest(self, error);
}

static pgw_status force_categorical(const binder *self, const char *option, pgw_error *error)
{
    const pgw_binding *columns = self->columns;
    uint32_t column = find_option(self, option);

    if (column == PGW_NONE)
        return no_such_column(columns, span_of(option), "to make categorical", error);

    uint32_t target = columns->targets[column];

    if (target == PGW_NONE)
        return PGW_OK;
    if (target >= PGW_FEATURES_MAX && (target != PGW_LABEL || columns->widths[0] > 1))
        return two_roles(columns, column, error);
    return pgw_schema_set_categorical(self->interpreter->schema, target, 0, error);
}

/* Makes a feature of every column that has no other role. */
static pgw_status bind_all(const binder *self, pgw_error *error)
{
    pgw_interpreter *interpreter = self->interpreter;
    pgw_binding *columns = self->columns;
    uint32_t features = count_unbound(columns);
    uint32_t repeated = 0;

    if (features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no column left to be a feature",
                        columns->file);
    bind_by_position(columns);
    PGW_TRY(pgw_schema_create(interpreter->engine, features, &interpreter->schema, error));
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] < features)
            PGW_TRY(
                pgw_schema_add_name(interpreter->schema, pgw_column_name(columns, i).text, error));
    for (const char *const *option = self->options->categorical; option && *option; option++)
        PGW_TRY(force_categorical(self, *option, error));
    while (repeated < columns->names.count && !columns->repeats[repeated])
        repeated++;
    if (repeated < columns->names.count)
        pgw_warn(interpreter->engine,
                 "%s: the header repeats %s; repeated names get .1, .2 and so on", columns->file,
                 pgw_quote(pgw_column_name(columns, repeated)).text);
    return PGW_OK;
}

static const char *column_in_role(const pgw_binding *columns, uint32_t role, uint32_t place)
{
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] == role && columns->places[i] == place)
            return pgw_column_name(columns, i).text;
    return NULL;
}

static const char *sole_column(const pgw_binding *columns, uint32_t role)
{
    return columns->widths[pgw_role_number(role)] == 1 ? column_in_role(columns, role, 0) : NULL;
}

static pgw_status remember_roles(const binder *self, pgw_error *error)
{
    pgw_interpreter *interpreter = self->interpreter;
    const pgw_binding *columns = self->columns;
    const char *name;
    uint32_t number;

    for (uint32_t role = PGW_QID; role < PGW_WEIGHT; role++) {
        pgw_names *names = &interpreter->conventions.roles[pgw_role_number(role)];

        pgw_names_clear(names);
        for (uint32_t place = 0; (name = column_in_role(columns, role, place)); place++)
            PGW_TRY(pgw_names_add(interpreter->engine, names, name, strlen(name), &number, error));
    }
    return pgw_schema_set_roles(interpreter->schema, sole_column(columns, PGW_LABEL),
                                sole_column(columns, PGW_WEIGHT), error);
}

static pgw_status unbind(pgw_engine *engine, pgw_binding *columns, pgw_error *error)
{
    uint32_t count = columns->names.count;

    PGW_TRY(pgw_grow(engine, &columns->targets, count, sizeof *columns->targets, what, error));
    PGW_TRY(pgw_grow(engine, &columns->places, count, sizeof *columns->places, what, error));
    for (uint32_t i = 0; i < count; i++)
        columns->targets[i] = UNBOUND;
    memset(columns->widths, 0, sizeof columns->widths);
    if (columns->has_header && !columns->caseless_order)
        PGW_TRY(pgw_caseless_order(engine, &columns->names, &columns->caseless_order, error));
    return PGW_OK;
}

/* Prediction takes rows in any order, whatever their queries. */
static void drop_queries(pgw_binding *columns)
{
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] == PGW_QID)
            columns->targets[i] = PGW_NONE;
    columns->widths[pgw_role_number(PGW_QID)] = 0;
}

pgw_status pgw_bind(pgw_interpreter *interpreter, const pgw_column_options *options,
                    const pgw_binding *first, pgw_binding *columns, pgw_error *error)
{
    binder self = {interpreter, options, first,
                   first ? interpreter->schema : interpreter->intent.expected, columns};

    PGW_TRY(unbind(interpreter->engine, columns, error));
    PGW_TRY(bind_roles(&self, error));
    pass_over_index(&self);
    if (first) {
        PGW_TRY(bind_like_first(&self, error));
    } else if (self.known) {
        PGW_TRY(bind_expected(&self, error));
        PGW_TRY(pgw_adopt_expected(interpreter, error));
    } else {
        PGW_TRY(bind_all(&self, error));
    }
    if (pgw_is_predicting(interpreter))
        drop_queries(columns);
    return first ? PGW_OK : remember_roles(&self, error);
}

static pgw_status follow_by_name(const pgw_interpreter *interpreter, const pgw_binding *first,
                                 pgw_binding *columns, pgw_error *error)
{
    for (uint32_t i = 0; i < first->names.count; i++) {
        pgw_span name = pgw_column_name(first, i);
        uint32_t column = find_name(columns, name, &first->names);

        if (column != PGW_NONE && columns->targets[column] == UNBOUND) {
            columns->targets[column] = first->targets[i];
            columns->places[column] = first->places[i];
        } else if (first->targets[i] != PGW_NONE) {
            return no_such_column(columns, name, "as the first file does", error);
        }
    }
    for (uint32_t i = 0; i < columns->names.count; i++) {
        if (columns->targets[i] != UNBOUND)
            continue;
        if (!interpreter->intent.expected && !(i == 0 && columns->has_index))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has a column %s that %s lacks", columns->file,
                            pgw_quote(pgw_column_name(columns, i)).text, first->file);
        columns->targets[i] = PGW_NONE;
    }
    return PGW_OK;
}

pgw_status pgw_binding_follow(const pgw_interpreter *interpreter, const pgw_binding *first,
                              pgw_binding *columns, pgw_error *error)
{
    uint32_t count = columns->names.count;

    PGW_TRY(unbind(interpreter->engine, columns, error));
    memcpy(columns->widths, first->widths, sizeof first->widths);
    if (columns->has_header)
        return follow_by_name(interpreter, first, columns, error);
    if (count != first->names.count)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has %" PRIu32 " columns, but %s has %" PRIu32,
                        columns->file, count, first->file, first->names.count);
    memcpy(columns->targets, first->targets, count * sizeof *first->targets);
    memcpy(columns->places, first->places, count * sizeof *first->places);
    return PGW_OK;
}
