#include "input/columns/spellings.h"

#include "input/columns/caseless.h"
#include "input/columns/cells.h"

#include <stdio.h>

#define SINGLE_LENGTH_MAX 10 /* nine digits and a point */

static const char what[] = "the names of categories";

/* Drops the zeros that add nothing to a plain decimal. Digits may be more than a number holds. */
static bool strip_zeros(pgw_span text, pgw_quoted *room)
{
    bool negative = span_take(&text, "-");
    uint64_t ignored;

    if (!negative)
        span_take(&text, "+");

    const char *point = pgw_parse_digits(text.text, span_end(text), &ignored);
    const char *end = span_end(text);

    if (point == text.text || text.length + 2 > sizeof room->text ||
        (point < end && (*point != '.' || pgw_parse_digits(point + 1, end, &ignored) != end)))
        return false;
    while (end > point && (end[-1] == '0' || end - 1 == point))
        end--;
    while (text.text + 1 < point && text.text[0] == '0')
        text.text++;
    snprintf(room->text, sizeof room->text, "%s%.*s", negative ? "-" : "", (int)(end - text.text),
             text.text);
    return true;
}

static bool parse_any_time(pgw_span text, long double *nanos)
{
    pgw_date date;

    return pgw_parse_time(text, nanos) || pgw_parse_duration(text, nanos) ||
           pgw_parse_month(text, nanos) ||
           (pgw_parse_date(text, &date) &&
            pgw_date_value(&date, PGW_ALL_DATE_ORDERS, nanos) == PGW_PROBLEM_NONE);
}

/* Writers turn to an exponent at different sizes. One without a sign, as in 12e3, makes a code. */
static bool may_have_exponent(pgw_span text)
{
    return memmem(text.text, text.length, "e-", 2) || memmem(text.text, text.length, "e+", 2) ||
           memmem(text.text, text.length, "0.0000", 6);
}

/* pandas writes a category of float32 with all the digits of a double: 0.10000000149011612. */
static bool is_widened_single(pgw_span text, float *value)
{
    return text.length > SINGLE_LENGTH_MAX && pgw_is_number(text, value) &&
           *value != truncf(*value) && pgw_number_in(text, *value).remainder == 0;
}

/* The spelling that a name shares with the others of its category. */
static pgw_span plainest(pgw_span name, bool keeps_zeros, pgw_quoted *room)
{
    long double nanos;
    double truth;
    float rough;

    name = span_trimmed(name);
    if (pgw_parse_boolean(name, &truth))
        *room = pgw_spell_number(pgw_number_of(truth));
    else if (parse_any_time(name, &nanos))
        *room = pgw_spell_number(pgw_seconds_of(nanos));
    else if (is_widened_single(name, &rough))
        *room = pgw_format_float(rough);
    else if (may_have_exponent(name) && pgw_is_number(name, &rough) && isfinite(rough))
        *room = pgw_spell_number(pgw_number_in(name, rough));
    else if (keeps_zeros || !strip_zeros(name, room))
        return pgw_without_point_zero(name);
    return span_of(room->text);
}

static pgw_status make_aliases(pgw_category_finder *self, pgw_error *error)
{
    const pgw_dictionary *known = pgw_schema_dictionary(self->schema, self->feature);

    self->has_aliases = true;
    for (uint32_t code = 0; known && code < known->names.count; code++) {
        pgw_span name = pgw_name_span(&known->names, code);
        pgw_quoted room;
        pgw_span alias = plainest(name, self->keeps_zeros, &room);
        uint32_t count = self->aliases.count;
        uint32_t number;

        if (span_equals(alias, name))
            continue;
        PGW_TRY(pgw_grow(self->engine, &self->codes, count + 1, sizeof(uint32_t), what, error));
        PGW_TRY(
            pgw_names_add(self->engine, &self->aliases, alias.text, alias.length, &number, error));
        self->codes[number] = number == count ? code : PGW_NONE;
    }
    return PGW_OK;
}

static uint32_t find_as_spelled(const pgw_schema *schema, uint32_t feature, pgw_span name)
{
    return pgw_schema_find_category(schema, feature, name.text, name.length);
}

pgw_status pgw_find_category(pgw_category_finder *self, pgw_span name, uint32_t *code,
                             pgw_error *error)
{
    pgw_quoted room;

    *code = find_as_spelled(self->schema, self->feature, name);
    if (*code != PGW_NONE)
        return PGW_OK;
    name = plainest(name, self->keeps_zeros, &room);
    *code = find_as_spelled(self->schema, self->feature, name);
    if (*code != PGW_NONE)
        return PGW_OK;
    if (!self->has_aliases)
        PGW_TRY(make_aliases(self, error));

    uint32_t number = pgw_names_find(&self->aliases, name.text, name.length);

    *code = self->codes && number != PGW_NONE ? self->codes[number] : PGW_NONE;
    return PGW_OK;
}

void pgw_category_finder_clear(pgw_category_finder *self)
{
    pgw_names_clear(&self->aliases);
    pgw_free(self->codes);
}

bool pgw_has_class(const pgw_schema *schema, pgw_span name)
{
    const pgw_dictionary *known = pgw_schema_dictionary(schema, PGW_LABEL);
    pgw_quoted room;
    pgw_quoted other_room;
    pgw_span alias = plainest(name, false, &room);
    uint32_t alike = 0;

    if (find_as_spelled(schema, PGW_LABEL, name) != PGW_NONE ||
        find_as_spelled(schema, PGW_LABEL, alias) != PGW_NONE)
        return true;
    for (uint32_t code = 0; known && code < known->names.count; code++)
        alike +=
            span_equals(alias, plainest(pgw_name_span(&known->names, code), false, &other_room));
    return alike == 1;
}

pgw_status pgw_schema_match_categories(const pgw_schema *from, uint32_t feature,
                                       const pgw_schema *into, uint32_t into_feature,
                                       uint32_t *codes, pgw_error *error)
{
    PGW_CLEANUP(pgw_category_finder_clear)
    pgw_category_finder finder = {from->engine, into, .feature = into_feature};

    for (uint32_t code = 0; code < pgw_schema_categories(from, feature); code++) {
        const char *name = pgw_schema_category(from, feature, code);
        pgw_quoted digits;

        if (!name)
            snprintf(digits.text, sizeof digits.text, "%u", code);
        PGW_TRY(
            pgw_find_category(&finder, span_of(name ? name : digits.text), &codes[code], error));
    }
    return PGW_OK;
}

static bool has_twin(const pgw_names *names, pgw_span name)
{
    pgw_span bare = pgw_without_point_zero(name);

    return bare.length < name.length && pgw_names_find(names, bare.text, bare.length) != PGW_NONE;
}

pgw_status pgw_respell_categories(pgw_engine *engine, const pgw_names *names, bool merges,
                                  pgw_names *kept, float *numbers, pgw_error *error)
{
    bool all_numbers = true;
    bool any_twin = false;
    bool any_point = false;
    float value;

    for (uint32_t i = 0; i < names->count; i++) {
        pgw_span name = pgw_name_span(names, i);

        all_numbers = all_numbers && pgw_is_number(name, &value);
        any_point |= pgw_without_point_zero(name).length < name.length;
        any_twin |= has_twin(names, name);
        numbers[i] = (float)i;
    }
    if (any_twin ? !merges : !(any_point && all_numbers))
        return PGW_OK;
    for (uint32_t i = 0; i < names->count; i++) {
        pgw_span name = pgw_name_span(names, i);
        uint32_t number;

        if (all_numbers || has_twin(names, name))
            name = pgw_without_point_zero(name);
        PGW_TRY(pgw_names_add(engine, kept, name.text, name.length, &number, error));
        numbers[i] = (float)number;
    }
    return PGW_OK;
}
