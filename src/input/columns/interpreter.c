/* The interpreter's state, and the types of its columns. convert.c has the values. */
#include "input/columns/interpreter.h"

static const char what[] = "the types of columns";

/* Boolean labels are classes whose codes are their values, so that predictions can be named. */
static const char *const boolean_classes[] = {"false", "true"};

pgw_status pgw_interpreter_open(pgw_engine *engine, pgw_intent intent,
                                const pgw_column_options *options, bool is_typed,
                                pgw_interpreter *self, pgw_error *error)
{
    pgw_missing *missing = &self->conventions.missing;
    uint32_t number;

    *self = (pgw_interpreter){engine, intent, is_typed, options->spares_labels,
                              .drop_unlabeled = options->drop_unlabeled};
    self->precision = intent.precision ? intent.precision : &self->no_precision;
    for (const char *const *token = options->missing; token && *token; token++)
        PGW_TRY(pgw_missing_add(engine, missing, span_of(*token), error));
    for (const char *const *token = options->not_missing; token && *token; token++)
        PGW_TRY(pgw_names_add(engine, &missing->exempt, *token, strlen(*token), &number, error));
    return pgw_conventions_load(engine, intent.expected, !options->replaces_numbers,
                                &self->conventions, error);
}

void pgw_interpreter_close(pgw_interpreter *self)
{
    for (uint32_t i = 0; i < self->survey_count; i++)
        pgw_free(self->surveys[i].looks);
    pgw_free(self->surveys);
    pgw_free(self->readings);
    pgw_schema_release(self->schema);
    pgw_conventions_clear(&self->conventions);
    *self = (pgw_interpreter){0};
}

pgw_status pgw_adopt_expected(pgw_interpreter *self, pgw_error *error)
{
    const pgw_schema *expected = self->intent.expected;

    PGW_TRY(pgw_schema_create(self->engine, expected->features, &self->schema, error));
    for (uint32_t i = 0; i < expected->names.count; i++)
        PGW_TRY(pgw_schema_add_name(self->schema, pgw_schema_name(expected, i), error));
    for (uint32_t i = 0; i < expected->dictionary_count; i++)
        PGW_TRY(
            pgw_schema_set_categorical(self->schema, expected->dictionaries[i].feature, 0, error));
    return PGW_OK;
}

pgw_status pgw_begin_types(pgw_interpreter *self, pgw_error *error)
{
    uint32_t slots = self->schema->features + PGW_ROLES;

    PGW_TRY(pgw_alloc(self->engine, &self->readings, slots, sizeof(pgw_reading), what, error));
    for (uint32_t slot = 0; slot < slots; slot++)
        self->readings[slot] = (pgw_reading){.notation = PGW_NOTATION_LIKELY_POINT,
                                             .date_orders = PGW_ALL_DATE_ORDERS};
    return PGW_OK;
}

void pgw_set_notation(pgw_interpreter *self, uint32_t target, pgw_notation notation,
                      unsigned date_orders)
{
    pgw_reading *reading = pgw_reading_of(self, target);

    reading->notation = (uint8_t)notation;
    reading->date_orders = (uint8_t)date_orders;
    reading->plain = reading->type == PGW_CELLS_NUMBERS && pgw_has_point(notation) &&
                     pgw_origin_of(self->precision, target) == 0;
}

static bool has_boolean_classes(const pgw_schema *schema)
{
    const char *first = schema ? pgw_schema_category(schema, PGW_LABEL, 0) : NULL;

    return first && pgw_schema_categories(schema, PGW_LABEL) == 2 &&
           strcmp(first, boolean_classes[0]) == 0 &&
           strcmp(pgw_schema_category(schema, PGW_LABEL, 1), boolean_classes[1]) == 0;
}

static pgw_cell_type choose_type(const pgw_interpreter *self, uint32_t target, pgw_cell_type found,
                                 bool is_declared)
{
    const pgw_schema *expected = self->intent.expected;
    pgw_cell_type remembered = pgw_convention_of(&self->conventions, target).type;

    if (target == PGW_LABEL && has_boolean_classes(expected))
        return PGW_CELLS_BOOLEANS;
    if (pgw_schema_is_categorical(self->schema, target))
        return PGW_CELLS_NAMES;
    if (target >= PGW_FEATURES_MAX && target != PGW_LABEL)
        return found == PGW_CELLS_DURATIONS ? found : PGW_CELLS_NUMBERS;
    if (remembered)
        return remembered;
    /* A column that has been empty has no type yet. */
    if (expected &&
        !(target < PGW_FEATURES_MAX && self->intent.entries && self->intent.entries[target] == 0))
        return found == PGW_CELLS_NAMES ? PGW_CELLS_NUMBERS : found;
    return is_declared && target != PGW_LABEL ? PGW_CELLS_NAMES : found;
}

pgw_status pgw_begin_survey(pgw_interpreter *self, uint32_t target, pgw_error *error)
{
    pgw_reading *reading = pgw_reading_of(self, target);

    if (reading->survey)
        return PGW_OK;
    PGW_TRY(pgw_grow(self->engine, &self->surveys, self->survey_count + 1, sizeof(pgw_survey), what,
                     error));
    self->surveys[self->survey_count] = (pgw_survey){target, .first_text = PGW_NONE};
    reading->survey = ++self->survey_count;
    return pgw_schema_set_categorical(self->schema, target, 0, error);
}

static pgw_status set_type(pgw_interpreter *self, uint32_t target, pgw_cell_type type,
                           bool is_declared, pgw_error *error)
{
    const pgw_schema *expected = self->intent.expected;
    pgw_reading *reading = pgw_reading_of(self, target);

    reading->type = (uint8_t)type;
    pgw_set_notation(self, target, reading->notation, reading->date_orders);
    if (target == PGW_LABEL && type == PGW_CELLS_BOOLEANS &&
        (!expected || has_boolean_classes(expected)))
        for (size_t i = 0; i < LENGTH_OF(boolean_classes); i++)
            PGW_TRY(pgw_schema_add_category(self->schema, target, boolean_classes[i],
                                            strlen(boolean_classes[i]), NULL, error));
    if (type != PGW_CELLS_NAMES || pgw_schema_is_categorical(self->schema, target))
        return PGW_OK;
    return is_declared ? pgw_schema_set_categorical(self->schema, target, 0, error)
                       : pgw_begin_survey(self, target, error);
}

static pgw_status refuse_kind(const char *where, pgw_cell_type found, pgw_cell_type had,
                              const char *when, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s: it has %s, but had %s %s; convert it to those",
                    where, pgw_cell_type_name(found), pgw_cell_type_name(had), when);
}

/* Times where training had numbers. */
static pgw_status check_new_times(pgw_interpreter *self, uint32_t feature, pgw_cell_type type,
                                  const char *where, pgw_error *error)
{
    const pgw_intent *intent = &self->intent;

    if (!pgw_is_temporal(type) || pgw_convention_of(&self->conventions, feature).type ||
        (intent->entries && intent->entries[feature] == 0))
        return PGW_OK;
    if (!pgw_schema_takes_type(intent->expected, feature, pgw_cell_type_name(type)))
        return refuse_kind(where, type, PGW_CELLS_NUMBERS, "in training", error);
    if (pgw_doubt(self))
        pgw_warn(self->engine,
                 "%s: it has %s, which are read as seconds, but the training set had numbers there",
                 where, pgw_cell_type_name(type));
    return PGW_OK;
}

pgw_status pgw_find_type(pgw_interpreter *self, uint32_t target, pgw_cell_type found,
                         bool is_declared, const char *where, pgw_error *error)
{
    const pgw_reading *reading = pgw_reading_of(self, target);
    bool is_feature = target < PGW_FEATURES_MAX;

    if (reading->type == PGW_CELLS_UNKNOWN) {
        PGW_TRY(set_type(self, target, choose_type(self, target, found, is_declared), is_declared,
                         error));
        if (is_feature && self->intent.expected)
            PGW_TRY(check_new_times(self, target, reading->type, where, error));
    }
    /* Text is refused cell by cell, and any value can name a category. */
    if (!self->is_typed || !is_feature || found == reading->type || found == PGW_CELLS_UNKNOWN ||
        found == PGW_CELLS_NAMES || reading->type == PGW_CELLS_NAMES ||
        !(pgw_is_temporal(found) || pgw_is_temporal(reading->type)))
        return PGW_OK;
    return refuse_kind(where, found, reading->type,
                       self->intent.expected ? "in training" : "in earlier rows", error);
}

static void survey_batch(pgw_survey *survey, const pgw_plain_batch *batch)
{
    bool is_label = survey->target == PGW_LABEL;
    const float *codes = is_label ? batch->labels : batch->values + survey->target;
    size_t step = is_label ? 1 : batch->features;

    for (uint64_t row = 0; codes && row < batch->rows; row++)
        if (!isnan(codes[row * step]))
            survey->cells[survey->looks[(uint32_t)codes[row * step]]]++;
}

pgw_status pgw_finish_batch(pgw_interpreter *self, const pgw_plain_batch *batch,
                            pgw_remainders *noted, pgw_error *error)
{
    for (uint32_t i = 0; batch->rows && i < self->survey_count; i++)
        survey_batch(&self->surveys[i], batch);
    self->rows += batch->rows;
    return pgw_precision_take(self->precision, noted, batch->features, error);
}
