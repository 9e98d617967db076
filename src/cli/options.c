/*
 * Parses options by the table. getopt_long would take any abbreviation, which a later option could
 * make ambiguous, and would not take XGBoost's underscores.
 */
#include "options.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pagewood/plumbing.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KIND_NOT_GIVEN PGW_KIND_METADATA

static pgw_status list_add(text_list *list, const char *text, size_t length, pgw_error *error)
{
    char **items = reallocarray(list->items, list->count + 2, sizeof *items);

    if (items) {
        list->items = items;
        items[list->count] = strndup(text, length);
    }
    if (!items || !items[list->count])
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the arguments");
    items[++list->count] = NULL;
    return PGW_OK;
}

static void list_free(text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static pgw_status parse_list(const option *entry, const char *text, text_list *list,
                             pgw_error *error)
{
    for (const char *item = text;; item++) {
        size_t length = strcspn(item, ",");

        if (length == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s has an empty item in \"%s\"",
                            entry->name, text);
        PGW_TRY(list_add(list, item, length, error));
        item += length;
        if (!*item)
            return PGW_OK;
    }
}

bool parse_real(const char *text, double *value)
{
    char *end;

    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

static pgw_status parse_integer(const option *entry, const char *text, uint64_t most,
                                uint64_t *value, pgw_error *error)
{
    char *end;

    errno = 0;
    *value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *value < entry->least || *value > most)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--%s takes a whole number from %u to %" PRIu64 ", not \"%s\"", entry->name,
                        entry->least, most, text);
    return PGW_OK;
}

static pgw_status parse_size(const option *entry, const char *text, uint64_t *bytes,
                             pgw_error *error)
{
    static const char units[] = "KMGT";
    char *suffix;
    double value = strtod(text, &suffix);
    bool decimal = strspn(text, "0123456789.") == (size_t)(suffix - text);
    const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;

    if (unit) {
        value = ldexp(value, 10 * (int)(unit - units + 1));
        suffix++;
    }
    bool ended = !*suffix || !strcasecmp(suffix, "B") || (unit && !strcasecmp(suffix, "iB"));

    if (!decimal || !ended || !(value >= 1 && value <= 0x1p60))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes a size such as 512M or 2G, not \"%s\"",
                        entry->name, text);
    *bytes = (uint64_t)value;
    return PGW_OK;
}

static pgw_status parse_choice(const option *entry, const char *text, unsigned *choice,
                               pgw_error *error)
{
    const char *name = entry->value;

    for (*choice = 0; *name; ++*choice) {
        size_t length = strcspn(name, "|");

        if (length == strlen(text) && memcmp(name, text, length) == 0)
            return PGW_OK;
        name += length + (name[length] == '|');
    }
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes %s, not \"%s\"", entry->name, entry->value,
                    text);
}

static pgw_status parse_switch(const option *entry, const char *text, bool *on, pgw_error *error)
{
    *on = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    if (*on || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes true or false, not \"%s\"", entry->name,
                    text);
}

static pgw_status parse_letter(const option *entry, const char *text, char *letter,
                               pgw_error *error)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        *letter = '\t';
    else if (strcmp(text, "space") == 0)
        *letter = ' ';
    else if (strlen(text) == 1)
        *letter = *text;
    else
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--%s takes one character, tab or space, not \"%s\"", entry->name, text);
    return PGW_OK;
}

static pgw_status parse_device(const option *entry, const char *text, pgw_engine_options *engine,
                               pgw_error *error)
{
    bool cpu = strcmp(text, "cpu") == 0;
    bool numbered = strncmp(text, "cuda:", 5) == 0;
    uint64_t number = 0;

    if (numbered ? parse_integer(entry, text + 5, INT32_MAX, &number, NULL) != PGW_OK
                 : !cpu && strcmp(text, "cuda") != 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes cpu, cuda or cuda:N, not \"%s\"",
                        entry->name, text);
    engine->device = cpu ? PGW_DEVICE_CPU : PGW_DEVICE_CUDA;
    engine->device_number = numbered ? (uint32_t)number : PGW_DEVICE_BY_RANK;
    return PGW_OK;
}

static pgw_status store(const option *entry, const char *text, void *field, pgw_error *error)
{
    uint64_t count;

    switch (entry->type) {
    case FLAG:
        *(bool *)field = true;
        break;
    case SWITCH:
        return parse_switch(entry, text, field, error);
    case CONSTANT:
        *(unsigned *)field = entry->least;
        break;
    case CHOICE:
        return parse_choice(entry, text, field, error);
    case TEXT:
        if (!*text)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s has an empty value", entry->name);
        *(const char **)field = text;
        break;
    case LETTER:
        return parse_letter(entry, text, field, error);
    case TEXTS:
        return list_add(field, text, strlen(text), error);
    case LIST:
        return parse_list(entry, text, field, error);
    case COUNT:
        PGW_TRY(parse_integer(entry, text, entry->most, &count, error));
        *(uint32_t *)field = (uint32_t)count;
        break;
    case INTEGER:
        return parse_integer(entry, text, UINT64_MAX, field, error);
    case SIZE:
        return parse_size(entry, text, field, error);
    case DEVICE:
        return parse_device(entry, text, field, error);
    case REAL:
        if (!parse_real(text, field))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes a number, not \"%s\"", entry->name,
                            text);
    }
    return PGW_OK;
}

/* Whether the first `length` bytes of `text` are `name`. An underscore stands for a dash. */
static bool spells(const char *text, size_t length, const char *name)
{
    if (length != strlen(name))
        return false;
    for (size_t i = 0; i < length; i++) {
        if ((text[i] == '_' ? '-' : text[i]) != name[i])
            return false;
    }
    return true;
}

/* XGBoost's other names. */
static const char *const aliases[][2] = {
    {"learning-rate", "eta"},      {"reg-lambda", "lambda"},
    {"reg-alpha", "alpha"},        {"min-split-loss", "gamma"},
    {"random-state", "seed"},      {"num-round", "rounds"},
    {"num-boost-round", "rounds"}, {"n-estimators", "rounds"},
    {"nthread", "threads"},        {"early-stopping-rounds", "early-stopping"},
    {"n-jobs", "threads"},         {"eval-metric", "metric"},
};

const option *options_find(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++) {
        if (spells(name, length, aliases[i][0])) {
            name = aliases[i][1];
            length = strlen(name);
        }
    }
    for (const option *entry = option_table; entry->name; entry++) {
        if (spells(name, length, entry->name))
            return entry;
    }
    return NULL;
}

size_t options_names(unsigned groups, const char *names[OPTION_NAMES_MAX])
{
    size_t count = 0;

    for (const option *entry = option_table; entry->name; entry++) {
        if (groups && !option_group_in(entry, groups))
            continue;
        assert(count + sizeof aliases / sizeof *aliases < OPTION_NAMES_MAX);
        names[count++] = entry->name;
        for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
            if (strcmp(aliases[i][1], entry->name) == 0)
                names[count++] = aliases[i][0];
    }
    return count;
}

static pgw_status refuse_unknown(const char *word, size_t length, unsigned groups, pgw_error *error)
{
    const char *names[OPTION_NAMES_MAX];
    size_t count = options_names(groups, names);
    size_t dashes = strspn(word, "-");
    char name[64];

    snprintf(name, sizeof name, "%.*s", (int)(length - dashes), word + dashes);
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "unknown option %.*s: the nearest is --%s",
                    (int)length, word, pgw_nearest_name(name, names, count));
}

/* The option that the first `length` bytes of `word` are, dashes and all; or NULL. */
static const option *find_word(const char *word, size_t length)
{
    if (word[1] == '-')
        return options_find(word + 2, length - 2);
    for (const option *entry = option_table; length == 2 && entry->name; entry++) {
        if (word[1] == entry->letter)
            return entry;
    }
    return NULL;
}

pgw_status options_set(cli_options *options, const option *entry, const char *text,
                       pgw_error *error)
{
    void *field = (char *)options + entry->offset;

    if (entry->groups & READING)
        options->reading_option = entry->name;
    if (entry->type == LIST)
        return list_add(field, text, strlen(text), error);
    return store(entry, text, field, error);
}

/* Takes the option at `*words`, and moves on to its value if that is a word of its own. */
static pgw_status parse_option(cli_options *options, unsigned groups, char ***words,
                               pgw_error *error)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    const char *text = word[length] ? word + length + 1 : NULL;
    const option *entry = find_word(word, length);

    if (!entry)
        return refuse_unknown(word, length, groups, error);
    if (!option_group_in(entry, groups))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s does not apply to this command",
                        entry->name);
    if (text && !entry->value)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s takes no value", entry->name);
    if (!text && entry->value) {
        text = *++*words;
        if (!text || strncmp(text, "--", 2) == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--%s needs a value: %s", entry->name,
                            entry->value);
    }
    if (entry->groups & READING)
        options->reading_option = entry->name;
    text = text ? text : "";
    if (!(entry->groups & GENERAL) || entry->offset == offsetof(cli_options, json)) {
        PGW_TRY(list_add(&options->shared_words, entry->name, strlen(entry->name), error));
        PGW_TRY(list_add(&options->shared_words, text, strlen(text), error));
    }
    return store(entry, text, (char *)options + entry->offset, error);
}

/* Each device has the kind of binned page that it trains on. */
static pgw_status follow_device(cli_options *options, pgw_error *error)
{
    bool on_gpu = options->engine.device == PGW_DEVICE_CUDA;

    if (options->engine.device_memory_bytes && !on_gpu && !options->help)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--device-memory needs --device cuda");
    options->build.kind = on_gpu ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
    if (options->kind == KIND_NOT_GIVEN)
        options->kind = options->build.kind;
    return PGW_OK;
}

void options_begin(cli_options *options)
{
    *options = (cli_options){
        .kind = KIND_NOT_GIVEN, .passes = 1, .folds = PGW_CV_FOLDS_DEFAULT, .holdout = NAN};
    pgw_train_defaults(&options->train);
}

pgw_status options_end(cli_options *options, pgw_error *error)
{
    options->file.ignore = (const char *const *)options->ignore.items;
    options->file.categorical = (const char *const *)options->categorical.items;
    options->file.missing = (const char *const *)options->missing.items;
    options->file.not_missing = (const char *const *)options->not_missing.items;
    options->train.eval_metric = (const char *const *)options->metrics.items;
    return follow_device(options, error);
}

pgw_status options_parse(cli_options *options, unsigned groups, char **words, pgw_error *error)
{
    bool options_ended = false;

    options_begin(options);
    for (; *words && !options->help; words++) {
        if (options_ended || (*words)[0] != '-' || (*words)[1] == '\0')
            PGW_TRY(list_add(&options->arguments, *words, strlen(*words), error));
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else
            PGW_TRY(parse_option(options, groups, &words, error));
    }
    return options_end(options, error);
}

void options_free(cli_options *options)
{
    list_free(&options->arguments);
    list_free(&options->shared_words);
    for (const option *entry = option_table; entry->name; entry++) {
        if (entry->type == TEXTS || entry->type == LIST)
            list_free((text_list *)((char *)options + entry->offset));
    }
}
