#include "input/columns/conventions.h"

#include <stdio.h>

static const char what[] = "the conventions of the input";

static const char *const role_keys[PGW_ROLES] = {NULL,          NULL,          "lower-bound",
                                                 "upper-bound", "base-margin", "qid"};

/* Takes the next line. A token may hold any byte but LF. */
static pgw_span take_line(pgw_span *text)
{
    const char *end = memchr(text->text, '\n', text->length);
    pgw_span line = end ? span_between(text->text, end) : *text;

    *text = span_after(*text, line.length + (end != NULL));
    return line;
}

static pgw_span text_of(const pgw_schema *schema)
{
    return span_of(schema && schema->conventions ? schema->conventions : "");
}

/* Takes a word and the space after it, if the line begins with those. */
static bool take_key(pgw_span *line, const char *key)
{
    pgw_span rest = *line;

    if (!key || !span_take(&rest, key) || !span_take(&rest, " "))
        return false;
    *line = rest;
    return true;
}

/* The feature of a line that gives an origin, or else PGW_NONE. */
static uint32_t parse_origin(pgw_span line, double *origin)
{
    const char *space = take_key(&line, "origin") ? memchr(line.text, ' ', line.length) : NULL;
    float rough;

    if (!space || !pgw_is_number(span_between(space + 1, span_end(line)), &rough) ||
        !(fabsf(rough) <= 0x1p64F))
        return PGW_NONE;
    *origin = pgw_parse_double(space + 1, span_end(line));
    return pgw_own_code(line.text, (size_t)(space - line.text));
}

/* The feature of a line that gives a type, or else PGW_NONE. */
static uint32_t parse_type(pgw_span line, pgw_cell_type *type)
{
    for (*type = PGW_CELLS_DATES; *type <= PGW_CELLS_NAMES; ++*type)
        if (take_key(&line, pgw_cell_type_name(*type)))
            return pgw_own_code(line.text, line.length);
    return PGW_NONE;
}

/* An amendment may have changed the feature's type since the line was written. */
static bool fits(const pgw_schema *schema, uint32_t feature, pgw_cell_type type)
{
    return feature < schema->features &&
           pgw_schema_is_categorical(schema, feature) == (type == PGW_CELLS_NAMES);
}

double pgw_schema_origin(const pgw_schema *schema, uint32_t feature)
{
    double origin = 0;

    for (pgw_span rest = text_of(schema); rest.length;)
        if (parse_origin(take_line(&rest), &origin) == feature &&
            fits(schema, feature, PGW_CELLS_NUMBERS))
            return origin;
    return 0;
}

const char *pgw_schema_source_type(const pgw_schema *schema, uint32_t feature)
{
    pgw_cell_type type;

    for (pgw_span rest = text_of(schema); rest.length;)
        if (parse_type(take_line(&rest), &type) == feature && fits(schema, feature, type))
            return pgw_cell_type_name(type);
    return NULL;
}

/*
 * Numbers in a table may have been 20240131, or days since some year. Those of a matrix, whose
 * labels have no column, are its only way to give times.
 */
bool pgw_schema_takes_type(const pgw_schema *schema, uint32_t feature, const char *type)
{
    const char *had = pgw_schema_source_type(schema, feature);
    bool was_table = schema->label != NULL;

    if (had || !type)
        return had ? type && strcmp(had, type) == 0 : true;
    for (pgw_span rest = text_of(schema); rest.length;) {
        pgw_span line = take_line(&rest);

        if (span_equals(line, span_of("untold-durations")) && strcmp(type, "durations") == 0)
            return true;
        was_table |= take_key(&line, "lower-bound") || take_key(&line, "upper-bound");
    }
    return !was_table;
}

bool pgw_schema_is_missing_token(const pgw_schema *schema, const char *text)
{
    for (pgw_span rest = text_of(schema); rest.length;) {
        pgw_span line = take_line(&rest);

        if (take_key(&line, "missing") && span_equals(line, span_of(text)))
            return true;
    }
    return false;
}

uint32_t pgw_schema_missing_numbers(const pgw_schema *schema, double *numbers, uint32_t room)
{
    uint32_t count = 0;
    float value;

    for (pgw_span rest = text_of(schema); rest.length;) {
        pgw_span line = take_line(&rest);

        if (take_key(&line, "missing") && pgw_is_number(line, &value) && isfinite(value) &&
            count++ < room)
            numbers[count - 1] = pgw_parse_double(line.text, span_end(line));
    }
    return count;
}

uint64_t pgw_hash_origins(const pgw_schema *schema, uint64_t seed)
{
    double origin = 0;

    for (pgw_span rest = text_of(schema); rest.length;) {
        uint32_t feature = parse_origin(take_line(&rest), &origin);

        if (feature != PGW_NONE)
            seed = pgw_hash(&origin, sizeof origin, seed + feature);
    }
    return seed;
}

pgw_status pgw_conventions_set(pgw_engine *engine, pgw_conventions *self, uint32_t feature,
                               pgw_feature_convention convention, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &self->features, feature + 1, sizeof convention, what, error));
    self->feature_count = MAX(self->feature_count, feature + 1);
    self->features[feature] = convention;
    return PGW_OK;
}

static pgw_status load_feature(pgw_engine *engine, const pgw_schema *schema, pgw_span line,
                               pgw_conventions *self, pgw_error *error)
{
    pgw_cell_type type;
    double origin = 0;
    uint32_t typed = parse_type(line, &type);
    uint32_t feature = typed == PGW_NONE ? parse_origin(line, &origin) : typed;
    pgw_feature_convention convention = pgw_convention_of(self, feature);

    if (!fits(schema, feature, typed == PGW_NONE ? PGW_CELLS_NUMBERS : type))
        return PGW_OK;
    if (typed == PGW_NONE)
        convention.origin = origin;
    else
        convention.type = type;
    return pgw_conventions_set(engine, self, feature, convention, error);
}

static pgw_status load_line(pgw_engine *engine, const pgw_schema *schema, pgw_span line,
                            bool with_numbers, pgw_conventions *self, pgw_error *error)
{
    uint32_t number;
    float value;

    if (take_key(&line, "missing"))
        return with_numbers || !pgw_is_number(line, &value)
                   ? pgw_missing_add(engine, &self->missing, line, error)
                   : PGW_OK;
    if (take_key(&line, "not-missing"))
        return pgw_names_add(engine, &self->missing.exempt, line.text, line.length, &number, error);
    for (uint32_t role = 0; role < PGW_ROLES; role++)
        if (take_key(&line, role_keys[role]))
            return pgw_names_add(engine, &self->roles[role], line.text, line.length, &number,
                                 error);
    self->grouping_points |= span_equals(line, span_of("grouping-points"));
    self->plus_labels |= span_equals(line, span_of("plus-labels"));
    self->untold_durations |= span_equals(line, span_of("untold-durations"));
    return load_feature(engine, schema, line, self, error);
}

pgw_status pgw_conventions_load(pgw_engine *engine, const pgw_schema *schema, bool with_numbers,
                                pgw_conventions *self, pgw_error *error)
{
    for (pgw_span rest = text_of(schema); rest.length;)
        PGW_TRY(load_line(engine, schema, take_line(&rest), with_numbers, self, error));
    return PGW_OK;
}

typedef struct lines {
    pgw_engine *engine;
    char *text;
    size_t length;
} lines;

/* `value` may be NULL. One that no line or model file can hold has to be given again. */
static pgw_status add_line(lines *self, const char *key, const char *value, pgw_error *error)
{
    size_t size = strlen(key) + (value ? strlen(value) : 0) + 3;

    if (value && (strchr(value, '\n') || !pgw_is_utf8(span_of(value))))
        return PGW_OK;
    PGW_TRY(pgw_grow(self->engine, &self->text, self->length + size, 1, what, error));
    self->length += (size_t)snprintf(self->text + self->length, size, "%s%s%s\n", key,
                                     value ? " " : "", value ? value : "");
    return PGW_OK;
}

static pgw_status add_lines(lines *self, const char *key, const pgw_names *values, pgw_error *error)
{
    for (uint32_t i = 0; key && i < values->count; i++)
        PGW_TRY(add_line(self, key, pgw_names_get(values, i), error));
    return PGW_OK;
}

static pgw_status write_lines(const pgw_conventions *self, lines *out, pgw_error *error)
{
    char value[48];

    PGW_TRY(add_lines(out, "missing", &self->missing.tokens, error));
    PGW_TRY(add_lines(out, "not-missing", &self->missing.exempt, error));
    if (self->grouping_points)
        PGW_TRY(add_line(out, "grouping-points", NULL, error));
    if (self->plus_labels)
        PGW_TRY(add_line(out, "plus-labels", NULL, error));
    if (self->untold_durations)
        PGW_TRY(add_line(out, "untold-durations", NULL, error));
    for (uint32_t role = 0; role < PGW_ROLES; role++)
        PGW_TRY(add_lines(out, role_keys[role], &self->roles[role], error));
    for (uint32_t feature = 0; feature < self->feature_count; feature++) {
        if (!self->features[feature].type)
            continue;
        snprintf(value, sizeof value, "%u", feature);
        PGW_TRY(add_line(out, pgw_cell_type_name(self->features[feature].type), value, error));
    }
    for (uint32_t feature = 0; feature < self->feature_count; feature++) {
        if (self->features[feature].origin == 0)
            continue;
        snprintf(value, sizeof value, "%u %.0f", feature, self->features[feature].origin);
        PGW_TRY(add_line(out, "origin", value, error));
    }
    return PGW_OK;
}

pgw_status pgw_conventions_store(const pgw_conventions *self, pgw_schema *schema, pgw_error *error)
{
    lines out = {.engine = schema->engine};
    pgw_status status = write_lines(self, &out, error);

    if (status == PGW_OK)
        status = pgw_schema_set_conventions(schema, out.text, error);
    pgw_free(out.text);
    return status;
}

void pgw_conventions_clear(pgw_conventions *self)
{
    pgw_missing_clear(&self->missing);
    for (uint32_t role = 0; role < PGW_ROLES; role++)
        pgw_names_clear(&self->roles[role]);
    pgw_free(self->features);
    *self = (pgw_conventions){0};
}

pgw_status pgw_conventions_select(const pgw_schema *from, const bool *features, pgw_schema *into,
                                  pgw_error *error)
{
    PGW_CLEANUP(pgw_conventions_clear) pgw_conventions self = {0};
    uint32_t kept = 0;

    PGW_TRY(pgw_conventions_load(into->engine, from, true, &self, error));
    for (uint32_t feature = 0; feature < self.feature_count; feature++)
        if (features[feature])
            self.features[kept++] = self.features[feature];
    self.feature_count = kept;
    return pgw_conventions_store(&self, into, error);
}

pgw_status pgw_conventions_fill_types(const pgw_schema *from, const uint64_t *entries,
                                      pgw_schema *into, pgw_error *error)
{
    PGW_CLEANUP(pgw_conventions_clear) pgw_conventions self = {0};
    bool any = false;

    PGW_TRY(pgw_conventions_load(into->engine, into, true, &self, error));
    for (pgw_span rest = text_of(from); rest.length;) {
        pgw_span line = take_line(&rest);
        pgw_cell_type type;
        uint32_t feature = parse_type(line, &type);

        if (feature < into->features && entries[feature] == 0) {
            PGW_TRY(load_feature(into->engine, into, line, &self, error));
            any = true;
        }
    }
    return any ? pgw_conventions_store(&self, into, error) : PGW_OK;
}

pgw_status pgw_schema_set_origin(pgw_schema *schema, uint32_t feature, double origin,
                                 pgw_error *error)
{
    if (!fits(schema, feature, PGW_CELLS_NUMBERS) || origin != trunc(origin) ||
        fabs(origin) > 0x1p64)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "an origin is a whole number of 64 bits, for a numeric feature");

    PGW_CLEANUP(pgw_conventions_clear) pgw_conventions self = {0};

    PGW_TRY(pgw_conventions_load(schema->engine, schema, true, &self, error));

    pgw_feature_convention convention = {pgw_convention_of(&self, feature).type, origin};

    PGW_TRY(pgw_conventions_set(schema->engine, &self, feature, convention, error));
    return pgw_conventions_store(&self, schema, error);
}

pgw_status pgw_conventions_forget(pgw_schema *schema, uint32_t role, pgw_error *error)
{
    PGW_CLEANUP(pgw_conventions_clear) pgw_conventions self = {0};

    PGW_TRY(pgw_conventions_load(schema->engine, schema, true, &self, error));
    pgw_names_clear(&self.roles[pgw_role_number(role)]);
    return pgw_conventions_store(&self, schema, error);
}
