#include "model/record.h"
#include "math/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789+-.,:_@"

static const struct {
    const char *key;
    const char *subject; /* of a hash, for a message */
} fact_names[PGW_FACTS] = {
    [PGW_FACT_INIT_MODEL] = {"init_model", "initial trees"},
    [PGW_FACT_EARLY_STOPPING] = {"early_stopping"},
    [PGW_FACT_EVAL_METRIC] = {"eval_metric"},
    [PGW_FACT_ROWS] = {"rows"},
    [PGW_FACT_FEATURES] = {"features"},
    [PGW_FACT_VALID_ROWS] = {"valid_rows"},
    [PGW_FACT_NUM_CLASS] = {"num_class"},
    [PGW_FACT_LABELS] = {"labels", "labels"},
    [PGW_FACT_WEIGHTS] = {"weights", "row weights"},
    [PGW_FACT_BOUNDS] = {"bounds", "bounds of the labels"},
    [PGW_FACT_GROUPS] = {"groups", "query groups"},
    [PGW_FACT_BASE_MARGINS] = {"base_margins", "base margins"},
    [PGW_FACT_CUTS] = {"cuts", "cuts: the features' values or names differ, or max_bin does"},
    [PGW_FACT_FEATURE_WEIGHTS] = {"feature_weights", "feature weights"},
    [PGW_FACT_VALID_LABELS] = {"valid_labels",
                               "labels in the validation set, or bounds, groups or base margins"},
    [PGW_FACT_VALID_WEIGHTS] = {"valid_weights", "row weights in the validation set"},
};

const char *pgw_fact_key(pgw_fact fact)
{
    const pgw_parameter *parameter =
        fact < PGW_FACT_PARAMETERS ? NULL : pgw_parameter_at(fact - PGW_FACT_PARAMETERS);

    return parameter && parameter->recording != PGW_RECORD_NEVER ? parameter->option.name
                                                                 : fact_names[fact].key;
}

static pgw_word word_of_parameter(const pgw_parameter *parameter, const pgw_train_options *options,
                                  locale_t c_locale)
{
    const void *member = (const char *)options + parameter->option.offset;
    char text[PGW_QUANTILES_BYTES];

    /* By value, so that their spelling leaves no trace. */
    if (member == &options->quantile_alpha) {
        pgw_quantiles quantiles = pgw_parameters_of(options).quantiles;

        return pgw_word_of_text(pgw_print_quantiles(&quantiles, text));
    }
    switch (parameter->option.type) {
    case PGW_OPTION_TEXT:
        return pgw_word_of_text(*(const char *const *)member);
    case PGW_OPTION_CALLBACK:
        return pgw_word_of_text("custom");
    case PGW_OPTION_INTEGER:
        return pgw_word_of_count(*(const uint64_t *)member);
    default:
        return pgw_word_of_real(pgw_parameter_value(parameter, options), c_locale);
    }
}

void pgw_record_parameters(pgw_record *record, const pgw_train_options *options, locale_t c_locale)
{
    const pgw_parameter *parameter;

    for (size_t i = 0; (parameter = pgw_parameter_at(i)); i++)
        if (pgw_parameter_is_recorded(parameter, options))
            record->facts[PGW_FACT_PARAMETERS + i] =
                word_of_parameter(parameter, options, c_locale);
}

pgw_word *pgw_record_parameter(pgw_record *record, const char *name)
{
    return &record->facts[PGW_FACT_PARAMETERS + (pgw_parameter_find(name) - pgw_parameter_at(0))];
}

uint64_t pgw_record_digest(const pgw_record *record, uint64_t tree_digest)
{
    uint64_t state[] = {record->rounds, record->cut, record->best_round, 0, 0};
    uint64_t digest = tree_digest;

    memcpy(&state[3], &record->best_score, sizeof(double));
    memcpy(&state[4], &record->last_score, sizeof(double));
    for (size_t i = 0; i < sizeof state / sizeof *state; i++)
        digest = pgw_derive(digest, state[i]);
    return digest;
}

pgw_word pgw_word_of_real(double value, locale_t c_locale)
{
    locale_t host_locale = uselocale(c_locale);
    pgw_word word;

    /* %g drops the zeros that pad a shorter number. Adding 0 turns -0 into 0. */
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(word.text, sizeof word.text, "%.*g", digits, value + 0.0);
        if (strtod(word.text, NULL) == value)
            break;
    }
    uselocale(host_locale);
    return word;
}

pgw_word pgw_word_of_text(const char *text)
{
    size_t length = strspn(text, WORD_LETTERS);
    uint64_t hash = 0;
    pgw_word word;

    if (!text[length] && length < sizeof word.text) {
        memcpy(word.text, text, length + 1);
        return word;
    }
    for (; *text; text++)
        hash = pgw_derive(hash, (uint8_t)*text);
    snprintf(word.text, sizeof word.text, "hash:%016" PRIx64, hash);
    return word;
}

pgw_word pgw_word_of_count(uint64_t count)
{
    pgw_word word;

    snprintf(word.text, sizeof word.text, "%" PRIu64, count);
    return word;
}

pgw_word pgw_word_of_hash(uint64_t hash)
{
    pgw_word word;

    snprintf(word.text, sizeof word.text, "%016" PRIx64, hash);
    return word;
}

/* What it means that a record lacks a fact. */
static const char *absent(pgw_fact fact)
{
    const pgw_parameter *parameter =
        fact < PGW_FACT_PARAMETERS ? NULL : pgw_parameter_at(fact - PGW_FACT_PARAMETERS);

    return parameter && parameter->recording == PGW_RECORD_IF_NOT_ZERO ? "0" : "none";
}

pgw_status pgw_record_compare(const pgw_record *found, const pgw_record *own, const char *path,
                              pgw_error *error)
{
    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++) {
        const char *then = found->facts[fact].text;
        const char *now = own->facts[fact].text;

        if (strcmp(then, now) == 0)
            continue;
        if (fact_names[fact].subject)
            return PGW_FAIL(error, PGW_ERR_INPUT, "cannot resume %s: it was trained with other %s",
                            path, fact_names[fact].subject);
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: it was trained with %s = %s, and this run has %s", path,
                        pgw_fact_key(fact), *then ? then : absent(fact), *now ? now : absent(fact));
    }
    return PGW_OK;
}

static void write_member(pgw_emitter *json, const char *key, pgw_word value)
{
    if (value.text[0])
        pgw_emit_text(json, key, value.text);
}

void pgw_record_write(const pgw_record *record, pgw_emitter *json, const char *key)
{
    pgw_emit_open(json, key, '{');
    write_member(json, "rounds", pgw_word_of_count(record->rounds));
    write_member(json, "digest", pgw_word_of_hash(record->digest));
    if (pgw_record_stops_early(record)) {
        write_member(json, "cut", pgw_word_of_count(record->cut));
        write_member(json, "best_round", pgw_word_of_count(record->best_round));
        write_member(json, "best_score", pgw_word_of_real(record->best_score, pgw_c_locale()));
        write_member(json, "last_score", pgw_word_of_real(record->last_score, pgw_c_locale()));
    }
    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++)
        write_member(json, pgw_fact_key(fact), record->facts[fact]);
    pgw_emit_close(json, '}');
}

static pgw_status read_word(pgw_json *json, pgw_word *word)
{
    PGW_TRY(pgw_json_string(json));

    size_t length = strspn(json->text, WORD_LETTERS);

    if (json->text[length] || length >= sizeof word->text)
        return PGW_JSON_FAIL(json, "the record of the training cannot hold \"%s\"", json->text);
    memcpy(word->text, json->text, length + 1);
    return PGW_OK;
}

static pgw_status read_count(pgw_json *json, int32_t most, uint32_t *count)
{
    int32_t value;

    PGW_TRY(pgw_json_integer(json, 0, most, &value));
    *count = (uint32_t)value;
    return PGW_OK;
}

static pgw_status read_score(pgw_json *json, double *score)
{
    char *end;

    PGW_TRY(pgw_json_string(json));
    *score = strtod_l(json->text, &end, json->c_locale);
    return *end || !isfinite(*score) ? PGW_JSON_FAIL(json, "\"%s\" is not a score", json->text)
                                     : PGW_OK;
}

static pgw_status read_member(pgw_record *record, pgw_json *json)
{
    PGW_TRY(pgw_json_key(json));
    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++)
        if (pgw_fact_key(fact) && strcmp(json->text, pgw_fact_key(fact)) == 0)
            return read_word(json, &record->facts[fact]);
    if (strcmp(json->text, "rounds") == 0)
        return read_count(json, INT32_MAX, &record->rounds);
    if (strcmp(json->text, "digest") == 0)
        return pgw_json_hash(json, &record->digest);
    if (strcmp(json->text, "cut") == 0)
        return read_count(json, 1, &record->cut);
    if (strcmp(json->text, "best_round") == 0)
        return read_count(json, INT32_MAX, &record->best_round);
    if (strcmp(json->text, "best_score") == 0)
        return read_score(json, &record->best_score);
    if (strcmp(json->text, "last_score") == 0)
        return read_score(json, &record->last_score);
    return pgw_json_skip(json);
}

pgw_status pgw_record_read(pgw_record *record, pgw_json *json)
{
    pgw_json_list members;

    PGW_TRY(pgw_json_enter(json, '{', &members));
    while (pgw_json_more(json, &members))
        PGW_TRY(read_member(record, json));
    return pgw_json_leave(json, &members);
}
