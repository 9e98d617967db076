/* The options of a build from files, as its history keeps them. */
#include "dataset/dataset.h"

#include "input/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATOR "\x1F" /* ends each item of a list */

static const char what[] = "the options of the build";

typedef enum setting_type {
    CHOICE, /* an enum, by the names of its values from 1 */
    FLAG,
    COUNT,
    LETTER,
    TEXT,
    LIST,
    DIGEST, /* a uint64_t that stands for something larger */
} setting_type;

/* All that decides what a build makes of its files. */
typedef struct request {
    pgw_file_options file;
    pgw_build_options build;
    uint64_t reference;
    uint64_t schema;
    uint64_t cuts;
    const char *kept;
    const char *version;
} request;

/* The order is stored. */
static const struct setting {
    const char *name;
    size_t offset; /* in a request */
    setting_type type;
    bool inherited; /* by appends; they have the rest from the schema */
    const char *choices[3];
} table[] = {
    {"format", offsetof(request, file.format), CHOICE, true, {"csv", "libsvm", "npy"}},
    {"header", offsetof(request, file.header), CHOICE, true, {"present", "absent"}},
    {"decimal", offsetof(request, file.decimal), CHOICE, true, {"point", "comma"}},
    {"date_order", offsetof(request, file.date_order), CHOICE, true, {"dmy", "mdy", "ymd"}},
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
    {"the reader", offsetof(request, file.reader_name), .type = TEXT},
    {"the reference", offsetof(request, reference), .type = DIGEST},
    {"the schema", offsetof(request, schema), .type = DIGEST},
    {"the set of given cuts", offsetof(request, cuts), .type = DIGEST},
    {"max_bin", offsetof(request, build.max_bin), .type = COUNT},
    {"page_rows", offsetof(request, build.page_rows), .type = COUNT},
    {"what is kept", offsetof(request, kept), .type = TEXT},
    {"Pagewood's version", offsetof(request, version), .type = TEXT},
};

static_assert(LENGTH_OF(table) == PGW_SETTINGS, "part of the file format");
static_assert(offsetof(pgw_file_options, reader_name) + sizeof(char *) == sizeof(pgw_file_options),
              "an option that the table lacks would not make a cache stale");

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

static pgw_status write_setting(pgw_engine *engine, const struct setting *setting,
                                const void *value, char **text, pgw_error *error)
{
    char room[24] = "";
    const char *spelled = NULL;
    uint32_t number;

    switch (setting->type) {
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
        if (number - 1 < LENGTH_OF(setting->choices))
            spelled = setting->choices[number - 1];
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
    request all = {*reading, *building, .version = pgw_version()};

    if (reference)
        all.reference = hash_schema(reference->schema, reference->cuts.fingerprint);
    else if (building->schema)
        all.schema = hash_schema(building->schema, 0);
    if (building->cuts)
        all.cuts = hash_cuts(building->cuts);
    if (reference || building->cuts || building->raw_only)
        all.build.max_bin = 0;
    all.kept = building->no_raw ? "bins alone" : building->raw_only ? "raw values alone" : NULL;
    for (uint32_t i = 0; i < PGW_SETTINGS; i++)
        PGW_TRY(write_setting(engine, &table[i], (const char *)&all + table[i].offset,
                              &settings->texts[i], error));
    return PGW_OK;
}

void pgw_settings_clear(pgw_settings *settings)
{
    for (uint32_t i = 0; i < PGW_SETTINGS; i++)
        pgw_free(settings->texts[i]);
    *settings = (pgw_settings){0};
}

uint64_t pgw_settings_hash_reading(const pgw_settings *settings)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < PGW_SETTINGS; i++)
        if (table[i].offset < sizeof(pgw_file_options))
            hash = hash_text(settings->texts[i], hash + i);
    return hash;
}

static pgw_quoted show(const struct setting *setting, const char *text)
{
    pgw_quoted shown = {"not set"};

    if (!text)
        return shown;
    snprintf(shown.text, sizeof shown.text, "%s", text);
    for (char *at = shown.text; setting->type == LIST && (at = strchr(at, *SEPARATOR));)
        *at = at[1] ? ',' : '\0';
    return setting->type == COUNT ? shown : pgw_quote(span_of(shown.text));
}

bool pgw_settings_differ(const pgw_settings *old, const pgw_settings *now, pgw_error *why)
{
    for (uint32_t i = 0; i < PGW_SETTINGS; i++) {
        const char *before = old->texts[i];
        const char *after = now->texts[i];

        if (before && after ? strcmp(before, after) == 0 : before == after)
            continue;
        if (table[i].type == DIGEST)
            pgw_error_set(why, PGW_OK, "%s %s", table[i].name,
                          !before ? "is new"
                          : after ? "has changed"
                                  : "is no longer given");
        else
            pgw_error_set(why, PGW_OK, "%s was %s and is now %s", table[i].name,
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

static uint32_t number_of(const struct setting *setting, const char *text)
{
    for (uint32_t i = 0; i < LENGTH_OF(setting->choices) && setting->choices[i]; i++)
        if (strcmp(text, setting->choices[i]) == 0)
            return i + 1;
    return (uint32_t)strtoul(text, NULL, 10);
}

static void inherit(const struct setting *setting, const char *text, void *value)
{
    uint32_t number;

    if (setting->type == FLAG) {
        *(bool *)value = true;
    } else if (setting->type == LETTER) {
        *(char *)value = *(*(char *)value ? (const char *)value : text);
    } else if (setting->type == TEXT) {
        *(const char **)value = *(const char **)value ? *(const char **)value : text;
    } else {
        memcpy(&number, value, sizeof number);
        number = number ? number : number_of(setting, text);
        memcpy(value, &number, sizeof number);
    }
}

pgw_status pgw_settings_inherit(pgw_engine *engine, const pgw_settings *settings,
                                pgw_file_options *options, const char ***ignored, pgw_error *error)
{
    static_assert(offsetof(request, file) == 0, "so its offsets are those of the options");

    for (uint32_t i = 0; i < PGW_SETTINGS; i++) {
        if (!table[i].inherited || !settings->texts[i])
            continue;
        if (table[i].type != LIST) {
            inherit(&table[i], settings->texts[i], (char *)options + table[i].offset);
        } else if (!options->ignore) {
            PGW_TRY(split(engine, settings->texts[i], ignored, error));
            options->ignore = *ignored;
        }
    }
    return PGW_OK;
}
