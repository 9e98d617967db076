#include "dataset/build/settings.h"

#include "dataset/binning/cuts.h"
#include "input/columns/roles.h"
#include "input/source/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATOR "\x1F" /* ends each item of a list */

/* A release that makes other values or cuts of the same files and options must raise this. */
#define RULES_REVISION 2

static const char what[] = "the options of the build";

typedef enum option_type {
    CHOICE, /* an enum, by the names of its values from 1 */
    FLAG,
    COUNT,
    LETTER,
    TEXT,
    LIST,
    DIGEST, /* a uint64_t that stands for something larger */
} option_type;

/* All that decides what a build makes of its files. */
typedef struct request {
    pgw_file_options file;
    pgw_build_options build;
    uint64_t reference;
    uint64_t schema;
    uint64_t cuts;
    const char *kept;
    uint32_t rules;
} request;

/* Keys and the spellings of values are stored. A new option's zero must do as was done before. */
static const struct known_option {
    const char *key;
    size_t offset; /* in a request */
    option_type type;
    bool inherited; /* by appends; they have the rest from the schema */
    const char *choices[3];
    const char *title; /* in messages, if not the key */
} table[] = {
    {"format", offsetof(request, file.format), CHOICE, true, .choices = {"csv", "libsvm", "npy"}},
    {"header", offsetof(request, file.header), CHOICE, true, .choices = {"present", "absent"}},
    {"decimal", offsetof(request, file.decimal), CHOICE, true, .choices = {"point", "comma"}},
    {"date_order", offsetof(request, file.date_order), CHOICE, true,
     .choices = {"dmy", "mdy", "ymd"}},
    {"drop_unlabeled", offsetof(request, file.drop_unlabeled), FLAG, .inherited = true},
    {"first_line", offsetof(request, file.first_line), COUNT, .inherited = true},
    {"delimiter", offsetof(request, file.delimiter), LETTER, .inherited = true},
    {"encoding", offsetof(request, file.encoding), TEXT, .inherited = true},
    {"qid", offsetof(request, file.qid), TEXT, .inherited = true},
    {"label_lower_bound", offsetof(request, file.label_lower_bound), TEXT, .inherited = true},
    {"label_upper_bound", offsetof(request, file.label_upper_bound), TEXT, .inherited = true},
    {"base_margin", offsetof(request, file.base_margin), TEXT, .inherited = true},
    {"ignore", offsetof(request, file.ignore), LIST, .inherited = true},
    {"label", offsetof(request, file.label), .type = TEXT},
    {"weight", offsetof(request, file.weight), .type = TEXT},
    {"labeled", offsetof(request, file.labeled), .type = FLAG},
    {"categorical", offsetof(request, file.categorical), .type = LIST},
    {"missing", offsetof(request, file.missing), .type = LIST},
    {"not_missing", offsetof(request, file.not_missing), .type = LIST},
    {"reader", offsetof(request, file.reader_name), TEXT, .title = "the reader"},
    {"reference", offsetof(request, reference), DIGEST, .title = "the reference"},
    {"schema", offsetof(request, schema), DIGEST, .title = "the schema"},
    {"cuts", offsetof(request, cuts), DIGEST, .title = "the set of given cuts"},
    {"extends", offsetof(request, build.extends), .type = FLAG},
    {"max_bin", offsetof(request, build.max_bin), .type = COUNT},
    {"page_rows", offsetof(request, build.page_rows), .type = COUNT},
    {"kept", offsetof(request, kept), TEXT, .title = "what is kept"},
    {"rules", offsetof(request, rules), COUNT, .title = "the revision of Pagewood's rules"},
};

/* What a build found, which appends inherit in place of the option. It makes no cache stale. */
static const struct named_column {
    const char *key;
    const char *option;
    uint32_t role;
} named_columns[] = {
    {"qid_name", "qid", PGW_QID},
    {"label_lower_bound_name", "label_lower_bound", PGW_LOWER_BOUND},
    {"label_upper_bound_name", "label_upper_bound", PGW_UPPER_BOUND},
    {"base_margin_name", "base_margin", PGW_BASE_MARGIN},
};

static_assert(offsetof(pgw_file_options, reader_name) + sizeof(char *) == sizeof(pgw_file_options),
              "an option that the table lacks would not make a cache stale");

static pgw_status conflict(const char *text, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", text);
}

static pgw_status check_reference(const pgw_build_options *options, pgw_error *error)
{
    const pgw_info *reference = pgw_dataset_info(options->reference);

    if (!reference->cuts)
        return conflict("the reference has no cuts", error);
    if (options->schema && options->schema != reference->schema)
        return conflict("give a schema or a reference, not both", error);
    if (options->cuts)
        return conflict("give cuts or a reference, not both", error);
    if (options->max_bin && options->max_bin != reference->cuts->max_bin)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin is %u, but the reference's is %u",
                        options->max_bin, reference->cuts->max_bin);
    return PGW_OK;
}

pgw_status pgw_check_build_options(const char *path, pgw_build_options *options, pgw_error *error)
{
    PGW_TRY(pgw_check_reserved(options->reserved, sizeof options->reserved, error));
    if (options->extends && (!options->schema || options->reference || options->cuts))
        return conflict("extends goes with a schema, and with neither cuts nor a reference", error);
    if (options->reference)
        PGW_TRY(check_reference(options, error));
    if (options->cuts && (options->max_bin || options->raw_only))
        return conflict("given cuts go with neither max_bin nor raw_only", error);
    if (options->page_rows > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a page has at most %u rows", PGW_PAGE_ROWS_MAX);
    if (options->kind && options->kind != PGW_KIND_GHIST && options->kind != PGW_KIND_ELLPACK)
        return conflict("a build makes GHist or Ellpack pages", error);
    if (options->raw_only && options->no_raw)
        return conflict("raw_only and no_raw together would leave no pages", error);
    if (options->in_memory && path)
        return conflict("a dataset in memory has no path", error);
    if (options->in_memory && options->disks && *options->disks)
        return conflict("a dataset in memory has no disks", error);
    return pgw_check_max_bin(&options->max_bin, error);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return pgw_hash(text ? text : "", text ? strlen(text) + 1 : 0, seed);
}

static uint64_t hash_schema(const pgw_schema *schema, uint64_t seed)
{
    uint64_t hash = pgw_hash_names(schema, seed + schema->features);

    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        hash = pgw_hash(&schema->dictionaries[i].count, sizeof(uint32_t), hash);
    return hash_text(schema->conventions,
                     hash_text(schema->weight, hash_text(schema->label, hash)));
}

/* The writer refuses cuts without arrays. */
static uint64_t hash_cuts(const pgw_cuts *cuts)
{
    if (!cuts->offsets || !cuts->values)
        return 1;

    uint64_t hash =
        pgw_hash(cuts->offsets, (cuts->features + UINT64_C(1)) * sizeof(uint32_t), cuts->max_bin);

    return pgw_hash(cuts->values, cuts->offsets[cuts->features] * sizeof(float), hash);
}

static pgw_status join(pgw_engine *engine, const char *const *list, char **text, pgw_error *error)
{
    for (size_t length = 0; list && *list; list++) {
        size_t size = strlen(*list) + sizeof SEPARATOR;

        PGW_TRY(pgw_grow(engine, text, length + size, 1, what, error));
        length += (size_t)snprintf(*text + length, size, "%s" SEPARATOR, *list);
    }
    return PGW_OK;
}

static pgw_status spell(pgw_engine *engine, const struct known_option *option, const void *value,
                        char **text, pgw_error *error)
{
    char room[24] = "";
    const char *spelled = NULL;
    uint32_t number;

    switch (option->type) {
    case LIST:
        return join(engine, *(const char *const *const *)value, text, error);
    case TEXT:
        spelled = *(const char *const *)value;
        break;
    case FLAG:
        spelled = *(const bool *)value ? "on" : NULL;
        break;
    case LETTER:
        room[0] = *(const char *)value;
        break;
    case DIGEST:
        if (*(const uint64_t *)value)
            snprintf(room, sizeof room, "%016" PRIx64, *(const uint64_t *)value);
        break;
    default:
        memcpy(&number, value, sizeof number);
        if (number - 1 < LENGTH_OF(option->choices))
            spelled = option->choices[number - 1];
        if (number && !spelled)
            snprintf(room, sizeof room, "%u", number);
    }
    spelled = *room ? room : spelled;
    return spelled ? pgw_copy_text(engine, text, spelled, error) : PGW_OK;
}

pgw_status pgw_settings_of(pgw_engine *engine, const pgw_file_options *reading,
                           const pgw_build_options *building, pgw_settings *settings,
                           pgw_error *error)
{
    const pgw_dataset *reference = building->reference;
    request all = {*reading, *building, .rules = RULES_REVISION};

    if (reference)
        all.reference = hash_schema(pgw_dataset_info(reference)->schema,
                                    pgw_dataset_info(reference)->cuts->fingerprint);
    else if (building->schema)
        all.schema = hash_schema(building->schema, 0);
    if (building->cuts)
        all.cuts = hash_cuts(building->cuts);
    if (reference || building->cuts || building->raw_only)
        all.build.max_bin = 0;
    all.kept = building->no_raw ? "bins alone" : building->raw_only ? "raw values alone" : NULL;
    for (uint32_t i = 0; i < LENGTH_OF(table); i++) {
        PGW_AUTO(pgw_free) char *text = NULL;

        PGW_TRY(spell(engine, &table[i], (const char *)&all + table[i].offset, &text, error));
        if (text)
            PGW_TRY(pgw_settings_add(engine, settings, table[i].key, text, error));
    }
    return PGW_OK;
}

/* NULL for an option's default. */
static const char *value_of(const pgw_settings *settings, const char *key)
{
    for (uint32_t i = 0; i < settings->count; i++)
        if (strcmp(settings->list[i].key, key) == 0)
            return settings->list[i].value;
    return NULL;
}

pgw_status pgw_settings_name_columns(pgw_engine *engine, pgw_settings *settings, char *const *names,
                                     pgw_error *error)
{
    for (uint32_t i = 0; i < LENGTH_OF(named_columns); i++) {
        const char *given = value_of(settings, named_columns[i].option);
        const char *name = names[pgw_role_number(named_columns[i].role)];

        if (given && name && strcmp(given, name) != 0)
            PGW_TRY(pgw_settings_add(engine, settings, named_columns[i].key, name, error));
    }
    return PGW_OK;
}

static const char *inherited_value(const pgw_settings *settings, const char *key)
{
    for (uint32_t i = 0; i < LENGTH_OF(named_columns); i++) {
        const char *name = value_of(settings, named_columns[i].key);

        if (name && strcmp(named_columns[i].option, key) == 0)
            return name;
    }
    return value_of(settings, key);
}

/* The first key that only a later release has, or NULL. */
static const char *unknown_key(const pgw_settings *settings)
{
    for (uint32_t i = 0; i < settings->count; i++) {
        bool known = false;

        for (uint32_t j = 0; j < LENGTH_OF(table); j++)
            known |= strcmp(settings->list[i].key, table[j].key) == 0;
        for (uint32_t j = 0; j < LENGTH_OF(named_columns); j++)
            known |= strcmp(settings->list[i].key, named_columns[j].key) == 0;
        if (!known)
            return settings->list[i].key;
    }
    return NULL;
}

uint64_t pgw_settings_hash_reading(const pgw_settings *settings)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < LENGTH_OF(table); i++)
        if (table[i].offset < sizeof(pgw_file_options))
            hash = hash_text(value_of(settings, table[i].key), hash + i);
    return hash;
}

static pgw_quoted show(const struct known_option *option, const char *text)
{
    pgw_quoted shown = {"not set"};

    if (!text)
        return shown;
    snprintf(shown.text, sizeof shown.text, "%s", text);
    for (char *at = shown.text; option->type == LIST && (at = strchr(at, *SEPARATOR));)
        *at = at[1] ? ',' : '\0';
    return option->type == COUNT ? shown : pgw_quote(span_of(shown.text));
}

bool pgw_settings_differ(const pgw_settings *old, const pgw_settings *now, pgw_error *why)
{
    const char *unknown = unknown_key(old);

    if (unknown) {
        pgw_error_set(why, PGW_OK, "the old one had %s, an option of a newer Pagewood",
                      pgw_quote(span_of(unknown)).text);
        return true;
    }
    for (uint32_t i = 0; i < LENGTH_OF(table); i++) {
        const char *name = table[i].title ? table[i].title : table[i].key;
        const char *before = value_of(old, table[i].key);
        const char *after = value_of(now, table[i].key);

        if (before && after ? strcmp(before, after) == 0 : before == after)
            continue;
        if (table[i].type == DIGEST)
            pgw_error_set(why, PGW_OK, "%s %s", name,
                          !before ? "is new"
                          : after ? "has changed"
                                  : "is no longer given");
        else
            pgw_error_set(why, PGW_OK, "%s was %s and is now %s", name,
                          show(&table[i], before).text, show(&table[i], after).text);
        return true;
    }
    return false;
}

/* Makes one block: the pointers, which end with NULL, and then the items. */
static pgw_status split(pgw_engine *engine, const char *text, const char ***list, pgw_error *error)
{
    size_t count = 0;
    size_t size = strlen(text) + 1;

    for (const char *at = text; *at; at++)
        count += *at == *SEPARATOR;
    PGW_TRY(pgw_alloc(engine, list, (count + 1) * sizeof(char *) + size, 1, what, error));

    char *rest = memcpy(*list + count + 1, text, size);

    for (size_t i = 0; i < count; i++)
        (*list)[i] = strsep(&rest, SEPARATOR);
    return PGW_OK;
}

static uint32_t number_of(const struct known_option *option, const char *text)
{
    for (uint32_t i = 0; i < LENGTH_OF(option->choices) && option->choices[i]; i++)
        if (strcmp(text, option->choices[i]) == 0)
            return i + 1;
    return (uint32_t)strtoul(text, NULL, 10);
}

static void inherit(const struct known_option *option, const char *text, void *value)
{
    uint32_t number;

    if (option->type == FLAG) {
        *(bool *)value = true;
    } else if (option->type == LETTER) {
        *(char *)value = *(*(char *)value ? (const char *)value : text);
    } else if (option->type == TEXT) {
        *(const char **)value = *(const char **)value ? *(const char **)value : text;
    } else {
        memcpy(&number, value, sizeof number);
        number = number ? number : number_of(option, text);
        memcpy(value, &number, sizeof number);
    }
}

pgw_status pgw_settings_inherit(pgw_engine *engine, const pgw_settings *settings,
                                pgw_file_options *options, const char ***ignored, pgw_error *error)
{
    static_assert(offsetof(request, file) == 0, "so its offsets are those of the options");

    const char *unknown = unknown_key(settings);

    if (unknown)
        return PGW_FAIL(error, PGW_ERR_VERSION,
                        "the cache was built with %s, an option of a newer Pagewood, so this one "
                        "cannot read more files in the same way",
                        pgw_quote(span_of(unknown)).text);
    for (uint32_t i = 0; i < LENGTH_OF(table); i++) {
        const char *text = inherited_value(settings, table[i].key);

        if (!table[i].inherited || !text)
            continue;
        if (table[i].type != LIST) {
            inherit(&table[i], text, (char *)options + table[i].offset);
        } else if (!options->ignore) {
            PGW_TRY(split(engine, text, ignored, error));
            options->ignore = *ignored;
        }
    }
    return PGW_OK;
}
