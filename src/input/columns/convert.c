/* From one value, as text or as a number, to what a page holds for it. */
#include "input/columns/interpreter.h"
#include "input/columns/spellings.h"

#include <pagewood/writer.h>

static bool takes_names(const pgw_interpreter *self, uint32_t target)
{
    if (self->readings)
        return pgw_reading_of(self, target)->type == PGW_CELLS_NAMES;
    return self->schema->dictionary_count && pgw_schema_is_categorical(self->schema, target);
}

/*
 * A file has no other way to leave out a value than by a token. A typed source has nulls, and there
 * `missing` is often 0 or -1, which are ordinary labels and weights.
 */
static bool can_be_declared_missing(const pgw_interpreter *self, uint32_t target, float value)
{
    if (target < PGW_FEATURES_MAX || !self->is_typed)
        return true;
    return target == PGW_LABEL && !self->spares_labels &&
           (self->drop_unlabeled || !(fabsf(value) <= 1));
}

static pgw_problem check_role(uint32_t target, float value)
{
    if (target == PGW_WEIGHT && !(isfinite(value) && value >= 0))
        return PGW_PROBLEM_BAD_WEIGHT;
    if (target == PGW_BASE_MARGIN && !isfinite(value))
        return PGW_PROBLEM_BAD_MARGIN;
    if (target == PGW_LABEL && isnan(value))
        return PGW_PROBLEM_NO_LABEL;
    if (target == PGW_QID)
        return PGW_PROBLEM_BAD_QID;
    if (target == PGW_LOWER_BOUND || target == PGW_UPPER_BOUND)
        return PGW_PROBLEM_NONE;
    return isinf(value) ? PGW_PROBLEM_NOT_FINITE : PGW_PROBLEM_NONE;
}

static pgw_problem give(uint32_t target, pgw_number number, pgw_value *value)
{
    value->number = number;
    value->value = number.value;
    return check_role(target, number.value);
}

static pgw_problem find_name(const pgw_interpreter *self, uint32_t target, pgw_span name,
                             pgw_value *value)
{
    uint32_t code = pgw_schema_find_category(self->schema, target, name.text, name.length);

    value->name = name;
    return code == PGW_NONE ? PGW_PROBLEM_NEW_NAME
                            : give(target, (pgw_number){.value = (float)code}, value);
}

/* For a name that has not been met. A schema that has no classes yet leaves them to the data. */
static pgw_problem check_new_name(const pgw_interpreter *self, uint32_t target, pgw_span name)
{
    const pgw_intent *intent = &self->intent;

    if (target == PGW_LABEL && intent->expected && intent->has_all_classes &&
        pgw_schema_categories(intent->expected, target) && !pgw_has_class(intent->expected, name))
        return PGW_PROBLEM_NEW_CLASS;
    return PGW_PROBLEM_NEW_NAME;
}

uint64_t pgw_query_id(const char *text, size_t length)
{
    pgw_span id = pgw_without_point_zero((pgw_span){text, length});
    pgw_span digits = id;
    uint64_t qid;

    span_take(&digits, "-");
    /* 01 is another id than 1. */
    if (pgw_parse_integer(id, &qid) && (digits.length == 1 || digits.text[0] != '0'))
        return qid;
    return pgw_hash(text, length, 0);
}

pgw_problem pgw_convert_number(const pgw_interpreter *self, uint32_t target, pgw_number number,
                               pgw_value *value)
{
    if (target == PGW_QID && isfinite(number.value)) {
        value->number = number;
        if (!pgw_is_integer(number, &value->qid)) {
            value->spelling = pgw_spell_number(number);
            value->qid = pgw_query_id(value->spelling.text, strlen(value->spelling.text));
        }
        return PGW_PROBLEM_NONE;
    }
    if (can_be_declared_missing(self, target, number.value) &&
        pgw_is_missing_number(&self->conventions.missing, number))
        return give(target, (pgw_number){.value = NAN}, value);
    if (!isfinite(number.value))
        return give(target, number, value);
    if (takes_names(self, target)) {
        value->spelling = pgw_spell_number(number);

        pgw_problem problem = find_name(self, target, span_of(value->spelling.text), value);

        return problem ? check_new_name(self, target, value->name) : problem;
    }
    if (target == PGW_LABEL && pgw_schema_is_categorical(self->schema, target) &&
        number.value != 0 && number.value != 1)
        return PGW_PROBLEM_NOT_BOOLEAN;

    pgw_problem problem = give(target, number, value);
    double origin = pgw_origin_of(self->precision, target);

    if (origin != 0)
        value->value = pgw_less_origin(number, origin);
    return problem;
}

/*
 * Only a file writes NA for a null, and not even there if the expected schema has a category of
 * that name. No source can be sure to tell empty text from a null, so none does.
 */
static bool is_missing_text(const pgw_interpreter *self, uint32_t target, pgw_span text)
{
    const pgw_missing *missing = &self->conventions.missing;
    const pgw_schema *expected = self->intent.expected;
    float number = NAN;

    if (pgw_is_declared_missing(missing, text))
        return can_be_declared_missing(self, target, pgw_is_number(text, &number) ? number : NAN);
    if (self->is_typed ? text.length > 0 : !pgw_is_missing(missing, text))
        return false;
    return !expected || (!self->is_typed && text.length == 0) ||
           pgw_schema_find_category(expected, target, text.text, text.length) == PGW_NONE;
}

static pgw_problem convert_measure(const pgw_interpreter *self, uint32_t target, pgw_span text,
                                   bool is_sampled, pgw_value *value)
{
    static const pgw_missing usual_tokens;
    bool exactly = pgw_is_label_or_bound(target)
                       ? self->precision->watches_labels
                       : is_sampled && text.length > PGW_BRIEF_NUMBER_LENGTH;
    bool has_tokens = can_be_declared_missing(self, target, NAN);
    pgw_number number;
    double truth;
    pgw_problem problem = pgw_read_cell(has_tokens ? &self->conventions.missing : &usual_tokens,
                                        pgw_reading_of(self, target), text, exactly, &number);

    if (problem == PGW_PROBLEM_NONE)
        return pgw_convert_number(self, target, number, value);
    if (problem != PGW_PROBLEM_NOT_NUMBER)
        return problem;
    /* Booleans have left no trace in the expected schema. */
    if (self->intent.expected && pgw_parse_boolean(span_trimmed(text), &truth))
        return pgw_convert_number(self, target, pgw_number_of(truth), value);
    return target == PGW_WEIGHT || target == PGW_BASE_MARGIN ? check_role(target, NAN) : problem;
}

pgw_problem pgw_convert_text(const pgw_interpreter *self, uint32_t target, pgw_span text,
                             bool is_sampled, pgw_value *value)
{
    pgw_cell_type type = pgw_reading_of(self, target)->type;

    if (target != PGW_QID && type != PGW_CELLS_NAMES && type != PGW_CELLS_UNKNOWN)
        return convert_measure(self, target, text, is_sampled, value);
    if (type == PGW_CELLS_NAMES && find_name(self, target, text, value) == PGW_PROBLEM_NONE)
        return PGW_PROBLEM_NONE;
    if (is_missing_text(self, target, text))
        return give(target, (pgw_number){.value = NAN}, value);
    if (target != PGW_QID)
        return type == PGW_CELLS_NAMES ? check_new_name(self, target, text)
                                       : PGW_PROBLEM_NOT_NUMBER;
    value->number = (pgw_number){0};
    value->qid = pgw_query_id(text.text, text.length);
    return PGW_PROBLEM_NONE;
}

static pgw_status survey_name(const pgw_interpreter *self, pgw_survey *survey, pgw_span name,
                              uint32_t code, pgw_error *error)
{
    pgw_look look = pgw_examine_cell(&self->conventions.missing, name).look;

    PGW_TRY(pgw_grow(self->engine, &survey->looks, code + 1, 1, "the names of categories", error));
    survey->looks[code] =
        look == PGW_LOOK_WORD && is_digit(name.text[0]) ? PGW_LOOK_QUANTITY : look;
    if (look >= PGW_LOOK_BOOLEAN && survey->first_text == PGW_NONE)
        survey->first_text = code;
    return PGW_OK;
}

pgw_status pgw_add_name(pgw_interpreter *self, uint32_t target, pgw_value *value,
                        pgw_problem *problem, pgw_error *error)
{
    uint32_t code;

    if (*problem != PGW_PROBLEM_NEW_NAME)
        return PGW_OK;
    if (!pgw_is_utf8(value->name))
        *problem = self->is_typed ? PGW_PROBLEM_NOT_TEXT : PGW_PROBLEM_NOT_UTF8;
    else if (pgw_schema_categories(self->schema, target) == PGW_CATEGORIES_MAX)
        *problem = PGW_PROBLEM_MANY_NAMES;
    if (*problem != PGW_PROBLEM_NEW_NAME)
        return PGW_OK;
    PGW_TRY(pgw_schema_add_category(self->schema, target, value->name.text, value->name.length,
                                    &code, error));
    *problem = give(target, (pgw_number){.value = (float)code}, value);

    uint32_t survey = self->readings ? pgw_reading_of(self, target)->survey : 0;

    return survey ? survey_name(self, &self->surveys[survey - 1], value->name, code, error)
                  : PGW_OK;
}
