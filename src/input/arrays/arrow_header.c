#include "input/arrays/arrow_header.h"

#include <stdio.h>

static const char what[] = "the columns of an Arrow stream";

static pgw_column_list list_of(const char *const *names)
{
    pgw_column_list list = {names, 0};

    while (names && names[list.count])
        list.count++;
    return list;
}

static pgw_column_options column_options_of(const pgw_arrow_options *options)
{
    return (pgw_column_options){{list_of(options->labels), pgw_one_column(&options->weight),
                                 pgw_one_column(&options->label_lower_bound),
                                 pgw_one_column(&options->label_upper_bound),
                                 list_of(options->base_margins), pgw_one_column(&options->qid)},
                                options->ignore,
                                options->categorical,
                                options->missing_tokens,
                                .replaces_numbers = options->missing != NULL,
                                .spares_labels = options->spares_labels,
                                .drop_unlabeled = options->drop_unlabeled};
}

static pgw_span name_of(const struct ArrowSchema *schema, int64_t column)
{
    return span_of(schema->children[column]->name ? schema->children[column]->name : "");
}

/* A caller that has many batches may make a stream of each. */
static bool has_same_names(const pgw_binding *columns, const struct ArrowSchema *schema)
{
    uint32_t same = 0;

    while (same < columns->names.count && same < schema->n_children &&
           span_equals(pgw_column_name(columns, same), name_of(schema, same)))
        same++;
    return same > 0 && same == columns->names.count && same == schema->n_children;
}

/* Columns without a name, or with another's, are named as those of files are. */
static pgw_status read_names(pgw_arrow_header *self, const struct ArrowSchema *schema,
                             pgw_binding *columns, pgw_error *error)
{
    if (strcmp(schema->format, "+s") != 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s is not a table, but one column of the type %s",
                        self->title, pgw_arrow_type_name(schema->format).text);
    if (has_same_names(columns, schema))
        return PGW_OK;
    pgw_binding_clear(columns);
    *columns = (pgw_binding){self->title, .has_header = true,
                             .has_index = schema->n_children > 1 &&
                                          pgw_names_index_column(name_of(schema, 0))};
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (!pgw_is_utf8(name_of(schema, i)))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s: the name %s is not UTF-8", self->title,
                            pgw_quote(name_of(schema, i)).text);
        PGW_TRY(pgw_binding_add(self->engine, columns, name_of(schema, i), error));
    }
    return PGW_OK;
}

static pgw_status read_type(pgw_arrow_header *self, uint32_t number,
                            const struct ArrowSchema *field, pgw_error *error)
{
    const struct ArrowSchema *values = field->dictionary ? field->dictionary : field;
    pgw_arrow_column *column = &self->columns[number];

    column->encoded = field->dictionary != NULL;
    if (!values->dictionary && pgw_arrow_parse_type(values->format, &column->type) &&
        (!column->encoded || (pgw_arrow_parse_type(field->format, &column->code_type) &&
                              pgw_arrow_is_integer(&column->code_type))))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "%s: its type, %s, cannot be read; convert it, or give it to `ignore`",
                    pgw_describe_column(self->binding, number).message,
                    values->dictionary ? "a dictionary of dictionaries"
                                       : pgw_arrow_type_name(values->format).text);
}

static pgw_status open_interpreter(pgw_arrow_header *self, const pgw_arrow_options *options,
                                   const pgw_column_options *columns, pgw_error *error)
{
    pgw_intent intent = self->intent;

    intent.labels_wanted = !options->predicting;
    PGW_TRY(pgw_interpreter_open(self->engine, intent, columns, true, &self->interpreter, error));
    if (!options->missing_token)
        return PGW_OK;
    return pgw_missing_add(self->engine, &self->interpreter.conventions.missing,
                           span_of(options->missing_token), error);
}

pgw_status pgw_arrow_bind(pgw_arrow_header *self, const struct ArrowSchema *schema,
                          const pgw_arrow_options *options, pgw_error *error)
{
    pgw_column_options given = column_options_of(options);
    bool is_first = self->streams++ == 0;
    pgw_binding *columns = is_first ? &self->first : &self->later;

    self->binding = columns;
    self->is_named = options->name != NULL;
    self->first_row = options->first_row;
    if (options->name)
        snprintf(self->title, sizeof self->title, "%s", options->name);
    else
        snprintf(self->title, sizeof self->title, "Arrow stream %" PRIu64, self->streams - 1);
    if (is_first)
        PGW_TRY(open_interpreter(self, options, &given, error));
    PGW_TRY(read_names(self, schema, columns, error));
    PGW_TRY(pgw_bind(&self->interpreter, &given, is_first ? NULL : &self->first, columns, error));
    if (is_first)
        PGW_TRY(pgw_begin_types(&self->interpreter, error));
    PGW_TRY(pgw_grow(self->engine, &self->columns, columns->names.count, sizeof *self->columns,
                     what, error));
    for (uint32_t i = 0; i < columns->names.count; i++)
        if (columns->targets[i] != PGW_NONE)
            PGW_TRY(read_type(self, i, schema->children[i], error));
    return PGW_OK;
}

void pgw_arrow_header_clear(pgw_arrow_header *self)
{
    pgw_interpreter_close(&self->interpreter);
    pgw_binding_clear(&self->first);
    pgw_binding_clear(&self->later);
    pgw_free(self->columns);
}
