#include "input/columns/summary.h"

#include <inttypes.h>
#include <stdio.h>

#define NAMES_LISTED 12

/* With fewer different values than this, text is taken for a set of names, whatever they are. */
#define MANY_CATEGORIES 20

/* What a column was taken to be. Roles follow, by their numbers. */
enum {
    NUMBERS,
    COMMA_NUMBERS,
    BOOLEANS,
    DATES,
    DMY_DATES,
    MDY_DATES,
    TIMES,
    DURATIONS,
    CATEGORIES,
    EMPTY,
    PASSED_OVER,
    ROLES
};

static const char *const headings[ROLES] = {
    [NUMBERS] = "numbers",
    [COMMA_NUMBERS] = "numbers with a decimal comma",
    [BOOLEANS] = "booleans, as 0 and 1",
    [DATES] = "dates, as seconds since 1970",
    [DMY_DATES] = "dates with the day first, as seconds since 1970",
    [MDY_DATES] = "dates with the month first, as seconds since 1970",
    [TIMES] = "times, as seconds since midnight",
    [DURATIONS] = "durations, as seconds",
    [CATEGORIES] = "categories",
    [EMPTY] = "empty",
    [PASSED_OVER] = "passed over",
};

static uint32_t kind_of_dates(unsigned orders)
{
    if (orders == 1U << PGW_DATE_ORDER_DMY)
        return DMY_DATES;
    return orders == 1U << PGW_DATE_ORDER_MDY ? MDY_DATES : DATES;
}

static uint32_t kind_of(const pgw_schema *schema, const pgw_reading *readings, uint32_t target)
{
    if (target == PGW_NONE)
        return PASSED_OVER;
    if (target >= PGW_FEATURES_MAX)
        return ROLES + pgw_role_number(target);
    if (pgw_schema_is_categorical(schema, target))
        return CATEGORIES;
    if (!readings)
        return NUMBERS;
    switch (readings[target].type) {
    case PGW_CELLS_NUMBERS:
        return readings[target].notation == PGW_NOTATION_COMMA ? COMMA_NUMBERS : NUMBERS;
    case PGW_CELLS_BOOLEANS:
        return BOOLEANS;
    case PGW_CELLS_DATES:
        return kind_of_dates(readings[target].date_orders);
    case PGW_CELLS_TIMES:
        return TIMES;
    case PGW_CELLS_DURATIONS:
        return DURATIONS;
    default:
        return EMPTY;
    }
}

static void report_kind(const pgw_interpreter *self, const pgw_binding *columns, uint32_t kind)
{
    const pgw_schema *schema = self->schema;
    char list[(NAMES_LISTED + 1) * (sizeof(pgw_quoted) + 32)];
    size_t used = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];

        if (kind_of(schema, self->readings, target) != kind || count++ >= NAMES_LISTED)
            continue;
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                 pgw_quote(pgw_column_name(columns, i)).text);
        if (pgw_schema_is_categorical(schema, target))
            used += (size_t)snprintf(list + used, sizeof list - used, " (%" PRIu32 "%s)",
                                     pgw_schema_categories(schema, target),
                                     target == PGW_LABEL ? " classes" : "");
    }
    if (count > NAMES_LISTED)
        snprintf(list + used, sizeof list - used, " and %" PRIu32 " more", count - NAMES_LISTED);
    if (count)
        pgw_report(self->engine, PGW_LEVEL_INFO, "%s: %s",
                   kind < ROLES ? headings[kind] : pgw_role_name(PGW_LABEL - (kind - ROLES)), list);
}

static pgw_quoted name_of(const pgw_interpreter *self, uint32_t target)
{
    return pgw_quote(
        span_of(target == PGW_LABEL ? self->schema->label : pgw_schema_name(self->schema, target)));
}

static const pgw_names *categories_of(const pgw_interpreter *self, const pgw_survey *survey)
{
    return &pgw_schema_dictionary(self->schema, survey->target)->names;
}

static pgw_status warn_of_spellings(pgw_interpreter *self, const pgw_survey *survey,
                                    pgw_error *error)
{
    const pgw_names *names = categories_of(self, survey);
    uint32_t pair[2];

    if (names->count > PGW_ALIKE_NAMES_MAX)
        return PGW_OK;
    PGW_TRY(pgw_find_alike_names(self->engine, names, pair, error));
    if (pair[0] != pair[1] && pgw_doubt(self))
        pgw_warn(
            self->engine,
            "column %s has both %s and %s, which look alike but are different categories; give "
            "it to `categorical` if that is meant",
            name_of(self, survey->target).text, pgw_quote(pgw_name_span(names, pair[0])).text,
            pgw_quote(pgw_name_span(names, pair[1])).text);
    return PGW_OK;
}

void pgw_warn_of_identifiers(pgw_interpreter *self)
{
    for (const pgw_survey *at = self->surveys; at && at < self->surveys + self->survey_count;
         at++) {
        uint32_t count = categories_of(self, at)->count;

        if (at->target != PGW_LABEL && count >= MANY_CATEGORIES && count > self->rows / 4 * 3 &&
            pgw_doubt(self))
            pgw_warn(self->engine,
                     "column %s looks like an identifier: it has %" PRIu32
                     " different values in %" PRIu64
                     " rows; leave it out with `ignore`, or give it to `categorical`",
                     name_of(self, at->target).text, count, MAX(self->rows, count));
    }
}

/* Quotes a category that is no value of `type`, with its place if that is known. Empty if none. */
static pgw_error find_stray(const pgw_interpreter *self, const pgw_survey *survey,
                            pgw_cell_type type)
{
    const pgw_names *names = categories_of(self, survey);
    pgw_error found = {0};

    for (uint32_t code = 0; code < names->count && !*found.message; code++) {
        pgw_span name = pgw_name_span(names, code);
        pgw_look look = pgw_examine_cell(&self->conventions.missing, name).look;

        if (pgw_is_temporal(type) ? look != PGW_LOOK_WORD : look < PGW_LOOK_BOOLEAN)
            continue;
        if (code == survey->first_text && survey->file)
            pgw_error_set(&found, PGW_OK, "%s (%s, line %" PRIu64 ")", pgw_quote(name).text,
                          survey->file, survey->line);
        else
            pgw_error_set(&found, PGW_OK, "%s", pgw_quote(name).text);
    }
    return found;
}

/*
 * Judges a column of text by all its cells, so that their order does not matter. A typed source
 * has said that they are text, and is believed unless they are many different measurements.
 */
static pgw_status check_text(pgw_interpreter *self, const pgw_survey *survey, pgw_error *error)
{
    uint64_t looks[PGW_LOOKS];
    uint64_t numbers = 0;
    uint64_t all = 0;

    memcpy(looks, survey->cells, sizeof looks);
    looks[PGW_LOOK_WORD] += survey->cells[PGW_LOOK_QUANTITY];
    for (pgw_look look = PGW_LOOK_BIT; look < PGW_LOOKS; look++) {
        numbers += look < PGW_LOOK_BOOLEAN ? looks[look] : 0;
        all += looks[look];
    }

    pgw_cell_type type = pgw_judge_looks(looks);
    bool has_measures =
        type == PGW_CELLS_NUMBERS && looks[PGW_LOOK_FRACTION] + looks[PGW_LOOK_FORMATTED];
    bool is_many = categories_of(self, survey)->count >= MANY_CATEGORIES;
    pgw_quoted name = name_of(self, survey->target);

    if (self->is_typed ? has_measures && is_many : has_measures || pgw_is_temporal(type)) {
        pgw_error stray = find_stray(self, survey, type);

        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "column %s has %s as text%s%s; give the column to `categorical` if it holds "
            "names, or else %s",
            name.text, pgw_cell_type_name(type), *stray.message ? ", and also " : "", stray.message,
            self->is_typed ? "convert it to numbers" : "that text to `missing`");
    }
    if (pgw_is_temporal(type) && pgw_doubt(self))
        pgw_warn(self->engine,
                 "column %s is read as categories, because its %s are text; convert it, or settle "
                 "it with `categorical` or `ignore`",
                 name.text, pgw_cell_type_name(type));
    if (!pgw_is_temporal(type) && type != PGW_CELLS_BOOLEANS && numbers < all &&
        2 * (numbers + survey->cells[PGW_LOOK_QUANTITY]) >= all && pgw_doubt(self))
        pgw_warn(self->engine,
                 "column %s is read as categories, because %s is not a number; settle it with "
                 "`categorical`, `missing` or `ignore`",
                 name.text, find_stray(self, survey, type).message);
    return PGW_OK;
}

/* The expected schema's missing numbers outlast a source that had others in their place. */
static pgw_status restore_tokens(pgw_interpreter *self, pgw_error *error)
{
    PGW_CLEANUP(pgw_conventions_clear) pgw_conventions expected = {0};
    const pgw_names *tokens = &expected.missing.tokens;

    PGW_TRY(pgw_conventions_load(self->engine, self->intent.expected, true, &expected, error));
    for (uint32_t i = 0; i < tokens->count; i++)
        PGW_TRY(pgw_missing_add(self->engine, &self->conventions.missing, pgw_name_span(tokens, i),
                                error));
    return PGW_OK;
}

static bool has_only_integers(const pgw_schema *schema, uint32_t feature)
{
    const pgw_names *names = &pgw_schema_dictionary(schema, feature)->names;
    uint32_t count = 0;
    uint64_t bits;

    while (count < names->count &&
           pgw_parse_integer(pgw_without_point_zero(pgw_name_span(names, count)), &bits))
        count++;
    return count > 0 && count == names->count;
}

pgw_status pgw_remember_digits(pgw_interpreter *self, pgw_error *error)
{
    for (uint32_t feature = 0; !self->intent.expected && feature < self->schema->features;
         feature++)
        if (self->readings[feature].has_strings &&
            pgw_schema_is_categorical(self->schema, feature) &&
            has_only_integers(self->schema, feature))
            PGW_TRY(pgw_conventions_set(self->engine, &self->conventions, feature,
                                        (pgw_feature_convention){.type = PGW_CELLS_NAMES}, error));
    return pgw_conventions_store(&self->conventions, self->schema, error);
}

pgw_status pgw_remember_types(pgw_interpreter *self, pgw_error *error)
{
    PGW_TRY(restore_tokens(self, error));
    for (uint32_t feature = 0; self->readings && feature < self->schema->features; feature++) {
        pgw_feature_convention convention = pgw_convention_of(&self->conventions, feature);

        convention.type = self->readings[feature].type;
        /* Rows that are appended later may bring the names. */
        if (!convention.type && self->readings[feature].may_be_names && !self->intent.expected)
            PGW_TRY(pgw_schema_set_categorical(self->schema, feature, 0, error));
        if (pgw_is_temporal(convention.type))
            PGW_TRY(
                pgw_conventions_set(self->engine, &self->conventions, feature, convention, error));
    }
    return pgw_conventions_store(&self->conventions, self->schema, error);
}

pgw_status pgw_summarize(pgw_interpreter *self, const pgw_binding *columns, pgw_error *error)
{
    if (self->dropped_rows)
        pgw_warn(self->engine, "dropped %" PRIu64 " %s without a label", self->dropped_rows,
                 self->dropped_rows == 1 ? "row" : "rows");
    /* What the columns of other rows are was settled by the training set. */
    if (self->intent.expected)
        return PGW_OK;
    for (uint32_t i = 0; i < self->survey_count; i++)
        PGW_TRY(check_text(self, &self->surveys[i], error));
    pgw_warn_of_identifiers(self);
    for (uint32_t i = 0; i < self->survey_count; i++)
        PGW_TRY(warn_of_spellings(self, &self->surveys[i], error));
    if (self->doubts > PGW_DOUBTS_SHOWN)
        pgw_warn(self->engine, "there are %" PRIu32 " more such doubts about columns",
                 self->doubts - PGW_DOUBTS_SHOWN);
    for (uint32_t kind = 0; columns && kind < ROLES + PGW_ROLES; kind++)
        report_kind(self, columns, kind);
    return PGW_OK;
}
