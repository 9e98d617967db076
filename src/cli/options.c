/*
 * Parses options by the tables. getopt_long would take any abbreviation, which a later option could
 * make ambiguous, and would not take XGBoost's underscores.
 */
#include "options.h"

#include <math.h>
#include <pagewood/plumbing.h>
#include <stdlib.h>
#include <string.h>

#define KIND_NOT_GIVEN PGW_KIND_METADATA
#define NAMES_MAX 512
#define TAKES_FOREIGN (PGW_FOR_TRAINING | PGW_FOR_PLANNING)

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

static text_list list_of(char **items)
{
    text_list list = {items, 0};

    while (items && items[list.count])
        list.count++;
    return list;
}

static void list_free(text_list list)
{
    for (size_t i = 0; i < list.count; i++)
        free(list.items[i]);
    free(list.items);
}

/* The member of an option that is a list, or else NULL. */
static char ***items_of(cli_options *options, cli_option entry)
{
    if (entry.option->type != PGW_OPTION_TEXTS && entry.option->type != PGW_OPTION_LIST)
        return NULL;
    return (char ***)((char *)options + entry.base + entry.option->offset);
}

static pgw_status parse_list(const pgw_option *option, const char *text, text_list *list,
                             pgw_error *error)
{
    for (const char *item = text;; item++) {
        size_t length = strcspn(item, ",");

        if (length == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` has an empty item in \"%s\"",
                            option->name, text);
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

static pgw_status store(cli_options *options, cli_option entry, const char *text, pgw_error *error)
{
    const pgw_option *option = entry.option;
    char ***items = items_of(options, entry);

    if (!(option->uses & PGW_FOR_ENGINE) || strcmp(option->name, "json") == 0) {
        PGW_TRY(list_add(&options->shared_words, option->name, strlen(option->name), error));
        PGW_TRY(list_add(&options->shared_words, text, strlen(text), error));
    }
    if (!items)
        return pgw_option_set(option, (char *)options + entry.base, text, error);

    text_list list = list_of(*items);
    pgw_status status = option->type == PGW_OPTION_LIST
                            ? parse_list(option, text, &list, error)
                            : list_add(&list, text, strlen(text), error);

    *items = list.items;
    return status;
}

static pgw_status refuse_unknown(const char *word, size_t length, unsigned uses, pgw_error *error)
{
    char flags[NAMES_MAX][FLAG_BYTES];
    const char *names[NAMES_MAX];
    size_t dashes = strspn(word, "-");
    size_t count = 0;
    const pgw_option *option;
    char name[FLAG_BYTES];

    for (size_t place = 0; (option = option_at(place).option); place++) {
        const char *next = option->uses & uses ? option->name : NULL;

        for (size_t alias = 0; next && count < NAMES_MAX; next = option->aliases[alias++], count++)
            names[count] = dashed(next, flags[count]);
    }
    for (size_t place = 0;
         uses & TAKES_FOREIGN && pgw_foreign_name(place, false) && count < NAMES_MAX;
         place++, count++)
        names[count] = dashed(pgw_foreign_name(place, false), flags[count]);
    snprintf(name, sizeof name, "%.*s", (int)(length - dashes), word + dashes);
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "unknown option %.*s: the nearest is --%s",
                    (int)length, word, pgw_nearest_name(name, names, count));
}

/* The option that the first `length` bytes of `word` are, dashes and all. */
static cli_option find_word(const char *word, size_t length)
{
    if (word[1] == '-')
        return option_named(word + 2, length - 2);

    const char *name = length == 2 ? option_of_letter(word[1]) : NULL;

    return name ? option_named(name, strlen(name)) : (cli_option){0};
}

/* Whether a value may be in a peer's words, or depend on other settings. */
static bool needs_translation(cli_option entry)
{
    return entry.option->placeholder && (entry.base == offsetof(cli_options, train) ||
                                         entry.base == offsetof(cli_options, engine));
}

/* Takes the option at `*words`, and moves on to its value if that is a word of its own. */
static pgw_status parse_option(cli_options *options, unsigned uses, char ***words, pgw_error *error)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    const char *text = word[length] ? word + length + 1 : NULL;
    cli_option entry = find_word(word, length);
    char name[FLAG_BYTES];
    pgw_option foreign = {name, .uses = TAKES_FOREIGN, .placeholder = "VALUE"};
    const pgw_option *option = entry.option ? entry.option : &foreign;

    snprintf(name, sizeof name, "%.*s", (int)length - 2, word + 2);
    if (!entry.option && !(word[1] == '-' && is_foreign(name, strlen(name))))
        return refuse_unknown(word, length, uses, error);
    if (!(option->uses & uses))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` does not apply to this command",
                        option->name);
    if (text && !option->placeholder)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` takes no value", option->name);
    if (!text && option->placeholder) {
        text = *++*words;
        if (!text || strncmp(text, "--", 2) == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`%s` needs a value: %s", option->name,
                            option->placeholder);
    }
    if (option->uses & PGW_FOR_READING)
        options->reading_option = option->name;
    text = text ? text : "";
    if (entry.option && !needs_translation(entry))
        return store(options, entry, text, error);
    PGW_TRY(list_add(&options->settings, name, strlen(name), error));
    return list_add(&options->settings, text, strlen(text), error);
}

static pgw_status store_translated(void *context, const pgw_named_value *setting, pgw_error *error)
{
    cli_options *options = context;
    text_list *values = &options->translated;
    cli_option entry = option_named(setting->name, strlen(setting->name));

    if (!entry.option)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no option `%s`", setting->name);
    PGW_TRY(list_add(values, setting->value, strlen(setting->value), error));
    return store(options, entry, values->items[values->count - 1], error);
}

static pgw_status translate_settings(cli_options *options, pgw_error *error)
{
    char **texts = options->settings.items;
    size_t count = options->settings.count / 2;
    pgw_named_value *settings = calloc(count + 1, sizeof *settings);

    if (!settings)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the arguments");
    for (size_t i = 0; i < count; i++)
        settings[i] = (pgw_named_value){texts[2 * i], texts[2 * i + 1]};

    pgw_status status = pgw_translate(settings, count, store_translated, options, error);

    free(settings);
    return status;
}

static pgw_status add_to_set(cli_options *options, const char *name, size_t length,
                             const char *path, pgw_error *error)
{
    named_data *set = options->sets;

    while (set < options->sets + options->set_count &&
           (strncmp(set->name, name, length) != 0 || set->name[length]))
        set++;
    if (set == options->sets + PGW_VALID_SETS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "there are more sets to score than the limit of %d", PGW_VALID_SETS_MAX);
    if (!set->name) {
        set->name = strndup(name, length);
        if (!set->name)
            return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the arguments");
        options->set_count++;
    }
    return list_add(&set->paths, path, strlen(path), error);
}

static pgw_status gather_sets(cli_options *options, pgw_error *error)
{
    for (char **item = options->valid_set.items; item && *item; item++) {
        size_t length = strcspn(*item, "=");

        if (!(*item)[length])
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "`valid_set` takes NAME=DATA, not \"%s\"",
                            *item);
        PGW_TRY(add_to_set(options, *item, length, *item + length + 1, error));
    }
    for (char **path = options->valid.items; path && *path; path++)
        PGW_TRY(add_to_set(options, "valid", strlen("valid"), *path, error));
    return PGW_OK;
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

pgw_status options_parse(cli_options *options, unsigned uses, char **words, pgw_error *error)
{
    bool options_ended = false;

    *options = (cli_options){
        .kind = KIND_NOT_GIVEN, .passes = 1, .folding.folds = PGW_CV_FOLDS_DEFAULT, .holdout = NAN};
    pgw_train_defaults(&options->train);
    for (; *words && !options->help; words++) {
        if (options_ended || (*words)[0] != '-' || (*words)[1] == '\0')
            PGW_TRY(list_add(&options->arguments, *words, strlen(*words), error));
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else
            PGW_TRY(parse_option(options, uses, &words, error));
    }
    if (!options->help)
        PGW_TRY(translate_settings(options, error));
    options->feature_weights = list_of(options->feature_weights.items);
    options->valid = list_of(options->valid.items);
    options->features = list_of(options->features.items);
    PGW_TRY(gather_sets(options, error));
    return follow_device(options, error);
}

void options_free(cli_options *options)
{
    list_free(options->arguments);
    for (uint32_t set = 0; set < options->set_count; set++) {
        free(options->sets[set].name);
        list_free(options->sets[set].paths);
    }
    list_free(options->settings);
    list_free(options->translated);
    list_free(options->shared_words);
    for (size_t place = 0; option_at(place).option; place++) {
        char ***items = items_of(options, option_at(place));

        if (items)
            list_free(list_of(*items));
    }
}
