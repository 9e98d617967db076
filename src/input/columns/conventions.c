#include "input/columns/conventions.h"

#include "base/engine.h"

#include <stdio.h>

static const char what[] = "the conventions of the input";

static pgw_status add_token(pgw_engine *engine, const char ***list, const char *token,
                            pgw_error *error)
{
    size_t count = 0;

    while (*list && (*list)[count])
        count++;
    PGW_TRY(pgw_grow(engine, list, count + 2, sizeof **list, what, error));
    (*list)[count] = token;
    return PGW_OK;
}

static pgw_status load_line(const pgw_schema *schema, pgw_span line, pgw_conventions *self,
                            pgw_error *error)
{
    if (span_take(&line, "missing "))
        return add_token(schema->engine, &self->missing, line.text, error);
    if (span_take(&line, "not-missing "))
        return add_token(schema->engine, &self->not_missing, line.text, error);
    self->grouping_points |= span_equals(line, span_of("grouping-points"));
    self->plus_labels |= span_equals(line, span_of("plus-labels"));

    bool dates = span_take(&line, "dates ");
    uint32_t feature =
        dates || span_take(&line, "times ") ? pgw_own_code(line.text, line.length) : PGW_NONE;

    if (feature >= schema->features)
        return PGW_OK;
    PGW_TRY(pgw_grow(schema->engine, &self->types, schema->features, 1, what, error));
    self->types[feature] = dates ? PGW_CELLS_DATES : PGW_CELLS_TIMES;
    return PGW_OK;
}

pgw_status pgw_conventions_load(pgw_engine *engine, const pgw_file_options *options,
                                const pgw_schema *expected, pgw_conventions *self, pgw_error *error)
{
    for (const char *const *token = options->missing; token && *token; token++)
        PGW_TRY(add_token(engine, &self->missing, *token, error));
    for (const char *const *token = options->not_missing; token && *token; token++)
        PGW_TRY(add_token(engine, &self->not_missing, *token, error));
    if (!expected || !expected->conventions)
        return PGW_OK;
    PGW_TRY(pgw_copy_text(engine, &self->text, expected->conventions, error));
    for (char *rest = self->text; rest;)
        PGW_TRY(load_line(expected, span_of(strsep(&rest, "\n")), self, error));
    return PGW_OK;
}

typedef struct lines {
    pgw_engine *engine;
    char *text;
    size_t length;
} lines;

/* A token that no line or model file can hold has to be given again. */
static pgw_status add_line(lines *self, const char *key, const char *value, pgw_error *error)
{
    size_t size = strlen(key) + strlen(value) + 2;

    if (strchr(value, '\n') || !pgw_is_utf8(span_of(value)))
        return PGW_OK;
    PGW_TRY(pgw_grow(self->engine, &self->text, self->length + size, 1, what, error));
    self->length += (size_t)snprintf(self->text + self->length, size, "%s%s\n", key, value);
    return PGW_OK;
}

static pgw_status write_lines(const pgw_conventions *self, const pgw_reading *readings,
                              uint32_t features, lines *out, pgw_error *error)
{
    for (const char **token = self->missing; token && *token; token++)
        PGW_TRY(add_line(out, "missing ", *token, error));
    for (const char **token = self->not_missing; token && *token; token++)
        PGW_TRY(add_line(out, "not-missing ", *token, error));
    if (self->grouping_points)
        PGW_TRY(add_line(out, "grouping-points", "", error));
    if (self->plus_labels)
        PGW_TRY(add_line(out, "plus-labels", "", error));
    for (uint32_t feature = 0; readings && feature < features; feature++) {
        pgw_cell_type type = readings[feature].type;
        char number[16];

        if (type != PGW_CELLS_DATES && type != PGW_CELLS_TIMES)
            continue;
        snprintf(number, sizeof number, "%u", feature);
        PGW_TRY(add_line(out, type == PGW_CELLS_DATES ? "dates " : "times ", number, error));
    }
    return PGW_OK;
}

pgw_status pgw_conventions_store(const pgw_conventions *self, const pgw_reading *readings,
                                 pgw_schema *schema, pgw_error *error)
{
    lines out = {.engine = schema->engine};
    pgw_status status = write_lines(self, readings, schema->features, &out, error);

    if (status == PGW_OK)
        status = pgw_schema_set_conventions(schema, out.text, error);
    pgw_free(out.text);
    return status;
}

pgw_status pgw_conventions_select(const pgw_schema *from, const bool *features, pgw_schema *into,
                                  pgw_error *error)
{
    pgw_conventions self = {0};
    pgw_reading *readings = NULL;
    pgw_status status =
        pgw_conventions_load(into->engine, &(pgw_file_options){0}, from, &self, error);

    if (status == PGW_OK && self.types)
        status = pgw_alloc(into->engine, &readings, into->features, sizeof *readings, what, error);
    for (uint32_t feature = 0, number = 0; readings && feature < from->features; feature++)
        if (features[feature])
            readings[number++].type = self.types[feature];
    if (status == PGW_OK)
        status = pgw_conventions_store(&self, readings, into, error);
    pgw_free(readings);
    pgw_conventions_clear(&self);
    return status;
}

void pgw_conventions_clear(pgw_conventions *self)
{
    pgw_free(self->missing);
    pgw_free(self->not_missing);
    pgw_free(self->types);
    pgw_free(self->text);
    *self = (pgw_conventions){0};
}
