#include "input/arrays/arrow_roles.h"

#include "input/columns/conventions.h"

#include <stdio.h>

static const char what[] = "the columns of an Arrow stream";

static uint32_t count_columns(const pgw_arrow_roles *self)
{
    return self->header.names.count;
}

static const char *name_of(const pgw_arrow_roles *self, const pgw_arrow_column *column)
{
    return pgw_names_get(&self->header.names, (uint32_t)(column - self->columns));
}

static pgw_arrow_column *find(const pgw_arrow_roles *self, const char *name)
{
    uint32_t number = pgw_names_find(&self->header.names, name, strlen(name));

    return number == PGW_NONE ? NULL : &self->columns[number];
}

static pgw_status lacks(const pgw_arrow_roles *self, const char *name, const char *purpose,
                        pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no column %s for %s", self->title,
                    pgw_quote(span_of(name)).text, purpose);
}

static pgw_status refuse(const pgw_arrow_roles *self, const pgw_arrow_column *column,
                         pgw_status status, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, status, "%s, column %s: %s", self->title,
                    pgw_quote(span_of(name_of(self, column))).text, cause);
}

static pgw_status claim(pgw_arrow_roles *self, const char *name, const char *purpose,
                        pgw_arrow_column wanted, pgw_error *error)
{
    pgw_arrow_column *column = find(self, name);

    if (!column)
        return lacks(self, name, purpose, error);
    if (column->use != PGW_USE_UNDECIDED)
        return refuse(self, column, PGW_ERR_ARGUMENT, "the options give it two roles", error);
    *column = wanted;
    return PGW_OK;
}

/* Binds one more column of a field, unless `name` is NULL. */
static pgw_status bind_field(pgw_arrow_roles *self, pgw_field_role role, const char *name,
                             pgw_error *error)
{
    if (!name)
        return PGW_OK;
    if (self->widths[role] == PGW_FIELD_WIDTH_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the field \"%s\" has more than %d columns",
                        pgw_field_role_name(role), PGW_FIELD_WIDTH_MAX);
    return claim(self, name, pgw_field_role_name(role),
                 (pgw_arrow_column){PGW_USE_FIELD, role, .place = self->widths[role]++}, error);
}

/* Where the options name no column for a field, the one that had the role before does. */
static pgw_status bind_usual(pgw_arrow_roles *self, pgw_field_role role, const char *name,
                             pgw_error *error)
{
    const pgw_arrow_column *column = name ? find(self, name) : NULL;

    if (self->widths[role] || !column || column->use != PGW_USE_UNDECIDED)
        return PGW_OK;
    return bind_field(self, role, name, error);
}

static pgw_status bind_options(pgw_arrow_roles *self, const pgw_arrow_options *options,
                               pgw_error *error)
{
    const pgw_schema *before = self->schema ? self->schema : self->expected;

    /* What was ignored at first need not be in the streams that follow. */
    for (const char *const *name = options->ignore; name && *name; name++) {
        pgw_arrow_column *column = find(self, *name);

        if (column)
            column->use = PGW_USE_NONE;
        else if (!before)
            return lacks(self, *name, "the option ignore", error);
    }
    for (const char *const *name = options->labels; name && *name; name++)
        PGW_TRY(bind_field(self, PGW_ROLE_LABEL, *name, error));
    for (const char *const *name = options->base_margins; name && *name; name++)
        PGW_TRY(bind_field(self, PGW_ROLE_BASE_MARGIN, *name, error));
    PGW_TRY(bind_field(self, PGW_ROLE_WEIGHT, options->weight, error));
    PGW_TRY(bind_field(self, PGW_ROLE_QID, options->qid, error));
    PGW_TRY(bind_field(self, PGW_ROLE_LOWER_BOUND, options->label_lower_bound, error));
    PGW_TRY(bind_field(self, PGW_ROLE_UPPER_BOUND, options->label_upper_bound, error));
    if (!before)
        return PGW_OK;
    PGW_TRY(bind_usual(self, PGW_ROLE_LABEL, before->label, error));
    return bind_usual(self, PGW_ROLE_WEIGHT, before->weight, error);
}

static bool has_expected_names(const pgw_arrow_roles *self)
{
    return self->expected && self->expected->names.count;
}

static pgw_status add_feature_name(pgw_arrow_roles *self, const char *name, pgw_error *error)
{
    uint32_t number;

    return pgw_names_add(self->engine, &self->feature_names, name, strlen(name), &number, error);
}

/* The features are those that are expected, or else the first stream's remaining columns. */
static pgw_status name_features(pgw_arrow_roles *self, pgw_error *error)
{
    const pgw_schema *expected = self->expected;

    for (uint32_t i = 0; expected && i < expected->names.count; i++)
        PGW_TRY(add_feature_name(self, pgw_schema_name(expected, i), error));
    for (uint32_t i = 0; !has_expected_names(self) && i < count_columns(self); i++)
        if (self->columns[i].use == PGW_USE_UNDECIDED)
            PGW_TRY(add_feature_name(self, name_of(self, &self->columns[i]), error));

    if (self->feature_names.count == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no column left to be a feature", self->title);
    if (expected && self->feature_names.count != expected->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has %" PRIu32 " features, not %" PRIu32,
                        self->title, self->feature_names.count, expected->features);
    return PGW_OK;
}

static pgw_status bind_features(pgw_arrow_roles *self, pgw_error *error)
{
    for (uint32_t feature = 0; feature < self->feature_names.count; feature++)
        PGW_TRY(claim(self, pgw_names_get(&self->feature_names, feature),
                      "the feature of that name",
                      (pgw_arrow_column){PGW_USE_FEATURE, .place = feature}, error));
    for (uint32_t i = 0; i < count_columns(self); i++) {
        pgw_arrow_column *column = &self->columns[i];

        if (column->use != PGW_USE_UNDECIDED)
            continue;
        if (!has_expected_names(self))
            return refuse(self, column, PGW_ERR_INPUT, "the first stream has no such feature",
                          error);
        column->use = PGW_USE_NONE;
    }
    return PGW_OK;
}

/* Only a feature, or the label of a single target, has categories. */
static bool can_have_categories(const pgw_arrow_roles *self, const pgw_arrow_column *column)
{
    return column->use == PGW_USE_FEATURE ||
           (column->role == PGW_ROLE_LABEL && self->widths[PGW_ROLE_LABEL] == 1);
}

static const char *sole_column(const pgw_arrow_roles *self, pgw_field_role role)
{
    for (uint32_t i = 0; self->widths[role] == 1 && i < count_columns(self); i++)
        if (self->columns[i].use == PGW_USE_FIELD && self->columns[i].role == role)
            return name_of(self, &self->columns[i]);
    return NULL;
}

static pgw_status force_categorical(pgw_arrow_roles *self, const char *name, pgw_error *error)
{
    const pgw_arrow_column *column = find(self, name);

    if (!column)
        return lacks(self, name, "the option categorical", error);
    if (column->use == PGW_USE_NONE)
        return PGW_OK;
    if (!can_have_categories(self, column))
        return refuse(self, column, PGW_ERR_ARGUMENT, "its role allows no categories", error);
    return pgw_schema_set_categorical(self->schema, pgw_arrow_target(column), 0, error);
}

static pgw_status make_schema(pgw_arrow_roles *self, const pgw_arrow_options *options,
                              pgw_error *error)
{
    const pgw_schema *expected = self->expected;
    uint32_t features = self->feature_names.count;

    PGW_TRY(pgw_alloc(self->engine, &self->typed, features, sizeof(bool), what, error));
    PGW_TRY(pgw_schema_create(self->engine, features, &self->schema, error));
    for (uint32_t i = 0; i < features && (!expected || has_expected_names(self)); i++)
        PGW_TRY(pgw_schema_add_name(self->schema, pgw_names_get(&self->feature_names, i), error));
    for (uint32_t i = 0; expected && i < expected->dictionary_count; i++)
        PGW_TRY(
            pgw_schema_set_categorical(self->schema, expected->dictionaries[i].feature, 0, error));
    for (const char *const *name = options->categorical; !expected && name && *name; name++)
        PGW_TRY(force_categorical(self, *name, error));
    return pgw_schema_set_roles(self->schema, sole_column(self, PGW_ROLE_LABEL),
                                sole_column(self, PGW_ROLE_WEIGHT), error);
}

static pgw_status parse_type(const pgw_arrow_roles *self, pgw_arrow_column *column,
                             const struct ArrowSchema *field, pgw_error *error)
{
    const struct ArrowSchema *values = field->dictionary ? field->dictionary : field;
    char cause[sizeof(pgw_quoted) + 100];

    column->encoded = field->dictionary != NULL;
    if (!values->dictionary && pgw_arrow_parse_type(values->format, &column->type) &&
        (!column->encoded || (pgw_arrow_parse_type(field->format, &column->code_type) &&
                              pgw_arrow_is_integer(&column->code_type))))
        return PGW_OK;
    snprintf(cause, sizeof cause,
             "its type, of format %s, cannot be read; convert it, or list it in the option ignore",
             pgw_quote(span_of(values->format)).text);
    return refuse(self, column, PGW_ERR_INPUT, cause, error);
}

/* Unless types are expected, the first column that has one decides between names and numbers. */
static pgw_status settle_type(pgw_arrow_roles *self, pgw_arrow_column *column, pgw_error *error)
{
    bool is_feature = column->use == PGW_USE_FEATURE;
    bool is_text = pgw_arrow_is_text(&column->type);
    uint32_t target = pgw_arrow_target(column);

    if (can_have_categories(self, column)) {
        bool open = !self->expected && (is_feature ? !self->typed[target] : self->streams == 1);

        if (open && (is_text || (is_feature && column->encoded)))
            PGW_TRY(pgw_schema_set_categorical(self->schema, target, 0, error));
        column->categorical = pgw_schema_is_categorical(self->schema, target);
    }
    if (is_feature)
        self->typed[target] |= column->type.layout != PGW_ARROW_NULL;
    else if (column->role == PGW_ROLE_QID && !pgw_arrow_is_integer(&column->type))
        return refuse(self, column, PGW_ERR_INPUT, "a qid must have an integer type", error);
    if (is_text && !column->categorical)
        return refuse(self, column, PGW_ERR_INPUT, "it has text where numbers are expected", error);
    return PGW_OK;
}

/* Files of text are later read as these columns were, and the model is the same from either. */
static pgw_status note_conventions(pgw_arrow_roles *self, const struct ArrowSchema *schema,
                                   const pgw_arrow_options *options, pgw_error *error)
{
    pgw_conventions conventions = {.missing = (const char *[]){options->missing_token, NULL}};
    pgw_reading *readings;

    PGW_TRY(
        pgw_alloc(self->engine, &readings, self->schema->features, sizeof *readings, what, error));
    for (uint32_t i = 0; i < count_columns(self); i++) {
        const pgw_arrow_column *column = &self->columns[i];
        pgw_span format = span_of(schema->children[i]->format);

        if (column->use != PGW_USE_FEATURE || column->categorical)
            continue;
        if (span_starts_with(format, span_of("td")) || span_starts_with(format, span_of("ts")))
            readings[column->place].type = PGW_CELLS_DATES;
        else if (span_starts_with(format, span_of("tt")))
            readings[column->place].type = PGW_CELLS_TIMES;
    }

    pgw_status status = pgw_conventions_store(&conventions, readings, self->schema, error);

    pgw_free(readings);
    return status;
}

/* Columns without a name, or with another's, are named as those of files are. */
static pgw_status read_header(pgw_arrow_roles *self, const struct ArrowSchema *schema,
                              pgw_error *error)
{
    pgw_binding_clear(&self->header);
    pgw_free(self->columns);
    self->columns = NULL;
    memset(self->widths, 0, sizeof self->widths);
    snprintf(self->title, sizeof self->title, "Arrow stream %" PRIu64, self->streams++);
    self->header.file = self->title;

    if (strcmp(schema->format, "+s") != 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s is not a table: its format is %s, not \"+s\"",
                        self->title, pgw_quote(span_of(schema->format)).text);
    for (int64_t i = 0; i < schema->n_children; i++) {
        pgw_span name = span_of(schema->children[i]->name ? schema->children[i]->name : "");

        if (!pgw_is_utf8(name))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s: the name %s is not UTF-8", self->title,
                            pgw_quote(name).text);
        PGW_TRY(pgw_binding_add(self->engine, &self->header, name, error));
    }
    return pgw_alloc(self->engine, &self->columns, count_columns(self), sizeof *self->columns, what,
                     error);
}

pgw_status pgw_arrow_bind(pgw_arrow_roles *roles, const struct ArrowSchema *schema,
                          const pgw_arrow_options *options, pgw_error *error)
{
    PGW_TRY(read_header(roles, schema, error));
    PGW_TRY(bind_options(roles, options, error));
    if (!roles->schema)
        PGW_TRY(name_features(roles, error));
    PGW_TRY(bind_features(roles, error));
    if (!roles->schema)
        PGW_TRY(make_schema(roles, options, error));
    for (uint32_t i = 0; i < count_columns(roles); i++) {
        if (roles->columns[i].use == PGW_USE_NONE)
            continue;
        PGW_TRY(parse_type(roles, &roles->columns[i], schema->children[i], error));
        PGW_TRY(settle_type(roles, &roles->columns[i], error));
    }
    return roles->streams == 1 && !roles->expected ? note_conventions(roles, schema, options, error)
                                                   : PGW_OK;
}

void pgw_arrow_roles_clear(pgw_arrow_roles *roles)
{
    pgw_schema_release(roles->schema);
    pgw_names_clear(&roles->feature_names);
    pgw_binding_clear(&roles->header);
    pgw_free(roles->typed);
    pgw_free(roles->columns);
}
