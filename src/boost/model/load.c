/*
 * Reads a model file, and trusts nothing in it. A tool may have put the keys in any order, so a
 * first pass notes where each field lies, and they are then read in the order that checking needs.
 */
#include "model/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* For the budget that a refusal names. */
#define NAME_BYTES 25     /* beside its text */
#define FEATURE_BYTES 320 /* a quarter of its cuts and pages in a dataset */
#define USE_BYTES (UINT64_C(24) << 20)

typedef enum field {
    VERSION,
    ATTRIBUTE,
    FORMAT,
    CHECKSUM,
    LABEL,
    WEIGHT,
    CONVENTIONS,
    NEGATIVE_LABEL,
    BASE_MARGINS,
    NEEDS_BASE_MARGINS,
    CLASSES,
    FEATURE_NAMES,
    CATEGORIES,
    TRAINING,
    OBJECTIVE,
    OBJECTIVE_NAME,
    OBJECTIVE_FIELD,
    BASE_SCORE,
    NUM_FEATURE,
    NUM_CLASS,
    NUM_TARGET,
    NUM_TREES,
    NUM_PARALLEL_TREE,
    TREE_INFO,
    TREES,
    FIELDS,
} field;

/* "/pagewood" is a member in format 1, and since then the JSON within ATTRIBUTE. */
static const char *const field_paths[FIELDS] = {
    [VERSION] = "/version",
    [ATTRIBUTE] = "/learner/attributes/pagewood",
    [FORMAT] = "/pagewood/format",
    [CHECKSUM] = "/pagewood/checksum",
    [LABEL] = "/pagewood/label",
    [WEIGHT] = "/pagewood/weight",
    [CONVENTIONS] = "/pagewood/conventions",
    [NEGATIVE_LABEL] = "/pagewood/negative_label",
    [BASE_MARGINS] = "/pagewood/base_margins",
    [NEEDS_BASE_MARGINS] = "/pagewood/needs_base_margins",
    [CLASSES] = "/pagewood/classes",
    [FEATURE_NAMES] = "/pagewood/feature_names",
    [CATEGORIES] = "/pagewood/categories",
    [TRAINING] = "/pagewood/training",
    [OBJECTIVE] = "/learner/objective",
    [OBJECTIVE_NAME] = "/learner/objective/name",
    [BASE_SCORE] = "/learner/learner_model_param/base_score",
    [NUM_FEATURE] = "/learner/learner_model_param/num_feature",
    [NUM_CLASS] = "/learner/learner_model_param/num_class",
    [NUM_TARGET] = "/learner/learner_model_param/num_target",
    [NUM_TREES] = "/learner/gradient_booster/model/gbtree_model_param/num_trees",
    [NUM_PARALLEL_TREE] = "/learner/gradient_booster/model/gbtree_model_param/num_parallel_tree",
    [TREE_INFO] = "/learner/gradient_booster/model/tree_info",
    [TREES] = "/learner/gradient_booster/model/trees",
};

typedef struct model_loader {
    pgw_json json;
    char field_path[128];     /* of OBJECTIVE_FIELD, which stands for each in turn */
    uint64_t offsets[FIELDS]; /* 0 for a field that was not found */
    bool in_string[FIELDS];
    bool nameless;       /* categories are only counted, and features not named */
    uint64_t name_bytes; /* that the names read so far take, or would */
    pgw_schema *schema;
    pgw_model *model;
} model_loader;

static const char *path_of(const model_loader *loader, field f)
{
    return f == OBJECTIVE_FIELD ? loader->field_path : field_paths[f];
}

/* Passes over the value at `path`, and notes the offsets of the fields within it. */
static pgw_status locate_fields(model_loader *loader, const char *path)
{
    pgw_json *json = &loader->json;
    size_t length = strlen(path);
    bool holds_fields = false;
    pgw_json_list members;

    for (field f = 0; f < FIELDS; f++) {
        const char *wanted = path_of(loader, f);

        if (strncmp(wanted, path, length) != 0)
            continue;
        if (length && wanted[length] == '\0') {
            loader->offsets[f] = json->offset;
            loader->in_string[f] = json->in_string;
        }
        holds_fields |= wanted[length] == '/';
    }
    if (strcmp(path, field_paths[ATTRIBUTE]) == 0) {
        PGW_TRY(pgw_json_enter_string(json));
        PGW_TRY(locate_fields(loader, "/pagewood"));
        return pgw_json_leave_string(json);
    }
    if (!holds_fields)
        return pgw_json_skip(json);

    PGW_TRY(pgw_json_enter(json, '{', &members));
    while (pgw_json_more(json, &members)) {
        char inner[128];

        PGW_TRY(pgw_json_key(json));
        snprintf(inner, sizeof inner, "%s/%s", path, json->text);
        PGW_TRY(locate_fields(loader, inner));
    }
    return pgw_json_leave(json, &members);
}

static pgw_status seek_field(model_loader *loader, field f)
{
    if (!loader->offsets[f])
        return PGW_FAIL(loader->json.error, PGW_ERR_DAMAGED, "%s is damaged: it has no %s",
                        loader->json.path, path_of(loader, f));
    return pgw_json_seek(&loader->json, loader->offsets[f], loader->in_string[f]);
}

static pgw_status read_integer_field(model_loader *loader, field f, int32_t least, int32_t most,
                                     int32_t *value)
{
    PGW_TRY(seek_field(loader, f));
    return pgw_json_integer(&loader->json, least, most, value);
}

/*
 * XGBoost keeps the attribute whatever it does to the trees and names, and signs the file with its
 * own version. Should that be 1 too, the checksum tells.
 */
static pgw_status refuse_rewritten(model_loader *loader)
{
    pgw_json *json = &loader->json;
    pgw_json_list parts;
    int32_t major;

    PGW_TRY(seek_field(loader, VERSION));
    PGW_TRY(pgw_json_enter(json, '[', &parts));
    PGW_TRY(pgw_json_integer(json, 0, INT32_MAX, &major));
    if (major == 1)
        return PGW_OK;
    return PGW_FAIL(json->error, PGW_ERR_FOREIGN,
                    "%s is not a Pagewood model any more: XGBoost has written it again. Load the "
                    "file that Pagewood saved",
                    json->path);
}

/* Finds the fields, and tells a foreign file from a damaged or a newer one. */
static pgw_status identify(model_loader *loader)
{
    pgw_json *json = &loader->json;
    pgw_status status = locate_fields(loader, "");
    bool familiar = false;
    int32_t format;

    for (field f = VERSION + 1; f < FIELDS; f++)
        familiar |= f != OBJECTIVE && loader->offsets[f] != 0;
    if (!familiar && (status == PGW_OK || status == PGW_ERR_DAMAGED))
        return PGW_FAIL(json->error, PGW_ERR_FOREIGN, "%s is not a Pagewood model", json->path);
    PGW_TRY(status);
    if (json->next != EOF)
        return PGW_JSON_FAIL(json, "there is more after the model");
    if (!loader->offsets[FORMAT])
        return PGW_FAIL(
            json->error, PGW_ERR_FOREIGN,
            "%s is not a Pagewood model: it has no \"pagewood\" attribute with a format",
            json->path);
    PGW_TRY(read_integer_field(loader, FORMAT, 1, INT32_MAX, &format));
    if (format > PGW_MODEL_FORMAT)
        return PGW_FAIL(json->error, PGW_ERR_VERSION,
                        "%s has model format %d, from a newer Pagewood; this one reads up to %d",
                        json->path, format, PGW_MODEL_FORMAT);
    return loader->offsets[ATTRIBUTE] ? refuse_rewritten(loader) : PGW_OK;
}

/* Reads a name that may be null into `*name`, from pgw_alloc. */
static pgw_status read_role(model_loader *loader, field f, char **name)
{
    pgw_json *json = &loader->json;

    PGW_TRY(seek_field(loader, f));
    if (json->next == 'n')
        return PGW_OK;
    PGW_TRY(pgw_json_string(json));
    PGW_TRY(pgw_alloc(json->engine, name, strlen(json->text) + 1, 1, "a name", json->error));
    memcpy(*name, json->text, strlen(json->text));
    return PGW_OK;
}

/* Format 1 did not record which of a table's numbers had been durations. */
static pgw_status read_conventions(model_loader *loader)
{
    pgw_json *json = &loader->json;
    bool is_untold = !loader->offsets[ATTRIBUTE] && pgw_schema_label(loader->schema);
    const char *first = is_untold ? "untold-durations\n" : "";
    const char *rest = "";
    PGW_AUTO(pgw_free) char *text = NULL;

    if (loader->offsets[CONVENTIONS]) {
        PGW_TRY(seek_field(loader, CONVENTIONS));
        PGW_TRY(pgw_json_string(json));
        rest = json->text;
    }

    size_t size = strlen(first) + strlen(rest) + 1;

    PGW_TRY(pgw_alloc(json->engine, &text, size, 1, "a model", json->error));
    snprintf(text, size, "%s%s", first, rest);
    return pgw_schema_set_conventions(loader->schema, *text ? text : NULL, json->error);
}

static pgw_status read_roles(model_loader *loader)
{
    PGW_AUTO(pgw_free) char *label = NULL;
    PGW_AUTO(pgw_free) char *weight = NULL;

    PGW_TRY(read_role(loader, LABEL, &label));
    PGW_TRY(read_role(loader, WEIGHT, &weight));
    PGW_TRY(pgw_schema_set_roles(loader->schema, label, weight, loader->json.error));
    return read_conventions(loader);
}

static pgw_status read_feature_names(model_loader *loader)
{
    pgw_json *json = &loader->json;
    uint32_t features = pgw_schema_features(loader->schema);
    pgw_json_list names;

    PGW_TRY(seek_field(loader, FEATURE_NAMES));
    PGW_TRY(pgw_json_enter(json, '[', &names));
    while (pgw_json_more(json, &names)) {
        PGW_TRY(pgw_json_string(json));
        loader->name_bytes += strlen(json->text) + NAME_BYTES + FEATURE_BYTES;
        if (pgw_schema_find(loader->schema, json->text) != PGW_NONE)
            return PGW_JSON_FAIL(json, "two features are named \"%s\"", json->text);
        if (names.count <= features && !loader->nameless)
            PGW_TRY(pgw_schema_add_name(loader->schema, json->text, json->error));
    }
    if (names.count != 0 && names.count != features)
        return PGW_JSON_FAIL(json, "%" PRIu64 " names for %u features", names.count, features);
    return pgw_json_leave(json, &names);
}

/* Reads a list of names, or a count of categories that have none. */
static pgw_status read_dictionary(model_loader *loader, uint32_t feature)
{
    pgw_json *json = &loader->json;
    pgw_json_list names;
    int32_t count = 0;

    if (json->next != '[') {
        PGW_TRY(pgw_json_integer(json, 0, PGW_CATEGORIES_MAX, &count));
        return pgw_schema_set_categorical(loader->schema, feature, (uint32_t)count, json->error);
    }
    PGW_TRY(pgw_schema_set_categorical(loader->schema, feature, 0, json->error));
    PGW_TRY(pgw_json_enter(json, '[', &names));
    while (pgw_json_more(json, &names)) {
        uint32_t code;

        PGW_TRY(pgw_json_string(json));
        loader->name_bytes += strlen(json->text) + NAME_BYTES;
        if (loader->nameless)
            continue;
        PGW_TRY(pgw_schema_add_category(loader->schema, feature, json->text, strlen(json->text),
                                        &code, json->error));
        if (code != names.count - 1)
            return PGW_JSON_FAIL(json, "two categories are named \"%s\"", json->text);
    }
    if (loader->nameless)
        PGW_TRY(pgw_schema_set_categorical(loader->schema, feature, (uint32_t)names.count,
                                           json->error));
    return pgw_json_leave(json, &names);
}

static pgw_status read_dictionaries(model_loader *loader)
{
    pgw_json *json = &loader->json;
    pgw_json_list members;

    PGW_TRY(seek_field(loader, CATEGORIES));
    PGW_TRY(pgw_json_enter(json, '{', &members));
    while (pgw_json_more(json, &members)) {
        char *end;

        PGW_TRY(pgw_json_key(json));
        unsigned long feature = strtoul(json->text, &end, 10);

        if (end == json->text || *end || feature >= pgw_schema_features(loader->schema))
            return PGW_JSON_FAIL(json, "\"%s\" is not the number of a feature", json->text);
        if (pgw_schema_is_categorical(loader->schema, (uint32_t)feature))
            return PGW_JSON_FAIL(json, "feature %lu has two lists of categories", feature);
        PGW_TRY(read_dictionary(loader, (uint32_t)feature));
    }
    PGW_TRY(pgw_json_leave(json, &members));

    PGW_TRY(seek_field(loader, CLASSES));
    return json->next == 'n' ? PGW_OK : read_dictionary(loader, PGW_LABEL);
}

static pgw_status read_schema(model_loader *loader)
{
    pgw_json *json = &loader->json;
    int32_t features;

    PGW_TRY(read_integer_field(loader, NUM_FEATURE, 0, PGW_FEATURES_MAX, &features));
    PGW_TRY(pgw_schema_create(json->engine, (uint32_t)features, &loader->schema, json->error));
    PGW_TRY(read_roles(loader));
    PGW_TRY(read_feature_names(loader));
    return read_dictionaries(loader);
}

/* Leaves the flag alone where the file lacks the field. */
static pgw_status read_flag(model_loader *loader, field f, bool *flag)
{
    int32_t value = *flag;

    if (loader->offsets[f])
        PGW_TRY(read_integer_field(loader, f, 0, 1, &value));
    *flag = value;
    return PGW_OK;
}

static pgw_status read_field_value(pgw_json *json, const pgw_objective_field *wanted,
                                   const pgw_parameter *parameter, double *value)
{
    const pgw_option *option = &parameter->option;
    int32_t whole;
    float real;

    if (option->type == PGW_OPTION_TEXT) {
        PGW_TRY(pgw_json_string(json));
        *value = (double)pgw_place_of_choice(option->choices, json->text);
        if (!option->choices((size_t)*value))
            return PGW_JSON_FAIL(json, "\"%s\" is not %s", json->text, wanted->noun);
    } else if (option->type == PGW_OPTION_REAL) {
        PGW_TRY(pgw_json_float(json, &real));
        *value = real;
        if (option->range && !(real >= parameter->low && real <= parameter->high))
            return PGW_JSON_FAIL(json, "%s cannot be %g", option->name, real);
    } else {
        PGW_TRY(pgw_json_integer(json, (int32_t)option->least,
                                 option->type == PGW_OPTION_SWITCH ? 1 : INT32_MAX, &whole));
        *value = whole;
    }
    return PGW_OK;
}

static pgw_status read_quantiles(pgw_json *json, pgw_model *model)
{
    PGW_TRY(pgw_json_string(json));

    const char *fault = pgw_parse_quantiles(json->text, &model->parameters.quantiles);

    if (fault)
        return PGW_JSON_FAIL(json, "quantile_alpha is not %s", fault);
    if (model->parameters.quantiles.count != model->outputs)
        return PGW_JSON_FAIL(json, "quantile_alpha does not match num_target");
    return PGW_OK;
}

/* Where the file lacks a real number or a switch, the default stays. */
static pgw_status read_objective_field(model_loader *loader, const pgw_objective_field *wanted)
{
    const pgw_parameter *parameter = pgw_parameter_find(wanted->name);
    pgw_option_type type = parameter->option.type;
    double value;

    snprintf(loader->field_path, sizeof loader->field_path, "%s/%s/%s", field_paths[OBJECTIVE],
             loader->model->objective->json_key, wanted->name);
    loader->offsets[OBJECTIVE_FIELD] = 0;
    PGW_TRY(seek_field(loader, OBJECTIVE));
    PGW_TRY(locate_fields(loader, field_paths[OBJECTIVE]));
    if (!loader->offsets[OBJECTIVE_FIELD] && (type == PGW_OPTION_REAL || type == PGW_OPTION_SWITCH))
        return PGW_OK;
    PGW_TRY(seek_field(loader, OBJECTIVE_FIELD));
    if (wanted->is_quantiles)
        return read_quantiles(&loader->json, loader->model);
    PGW_TRY(read_field_value(&loader->json, wanted, parameter, &value));
    pgw_field_set(wanted, &loader->model->parameters, value);
    return PGW_OK;
}

static pgw_status read_parameters(model_loader *loader)
{
    pgw_json *json = &loader->json;
    int32_t classes;
    int32_t targets = 1;
    float base_score;

    PGW_TRY(seek_field(loader, OBJECTIVE_NAME));
    PGW_TRY(pgw_json_string(json));

    const pgw_objective *objective = pgw_objective_find(json->text);

    if (!objective)
        return PGW_FAIL(json->error, PGW_ERR_VERSION,
                        "%s has the objective \"%s\", which this Pagewood does not know",
                        json->path, json->text);

    bool multiclass = objective->task == PGW_MULTICLASS;
    bool several = objective->several_targets || objective->by_quantile;

    PGW_TRY(read_integer_field(loader, NUM_CLASS, multiclass ? 1 : 0,
                               multiclass ? PGW_CLASSES_MAX : 0, &classes));
    if (loader->offsets[NUM_TARGET])
        PGW_TRY(read_integer_field(loader, NUM_TARGET, 1, several ? PGW_CLASSES_MAX : 1, &targets));
    PGW_TRY(seek_field(loader, BASE_SCORE));
    PGW_TRY(pgw_json_float(json, &base_score));
    if (pgw_fault_of_score(objective, base_score))
        return PGW_JSON_FAIL(json, "base_score is not %s",
                             pgw_fault_of_score(objective, base_score));
    return pgw_model_create(json->engine, loader->schema, objective,
                            (uint32_t)(multiclass ? classes : targets), base_score, &loader->model,
                            json->error);
}

static pgw_status check_tree_info(model_loader *loader, uint64_t trees)
{
    pgw_json *json = &loader->json;
    pgw_json_list list;

    PGW_TRY(seek_field(loader, TREE_INFO));
    PGW_TRY(pgw_json_enter(json, '[', &list));
    while (pgw_json_more(json, &list)) {
        int32_t output = (int32_t)pgw_tree_output(loader->model, list.count - 1);

        PGW_TRY(pgw_json_integer(json, output, output, &output));
    }
    if (list.count != trees || trees % pgw_round_trees(loader->model) != 0)
        return PGW_JSON_FAIL(json, "tree_info does not match num_trees and num_class");
    return pgw_json_leave(json, &list);
}

/* Resuming, which loads no names, takes only what the record's own digest covers. */
static pgw_status verify_checksum(model_loader *loader)
{
    uint64_t checksum;

    if (!loader->offsets[CHECKSUM] || loader->nameless)
        return PGW_OK;
    PGW_TRY(seek_field(loader, CHECKSUM));
    PGW_TRY(pgw_json_hash(&loader->json, &checksum));
    if (checksum == pgw_model_checksum(loader->model))
        return PGW_OK;
    return PGW_FAIL(loader->json.error, PGW_ERR_DAMAGED,
                    "%s is damaged: its trees, names or parameters do not match its checksum",
                    loader->json.path);
}

static pgw_status read_model(model_loader *loader)
{
    int32_t trees;
    int32_t parallel_trees = 1;

    PGW_TRY(identify(loader));
    PGW_TRY(read_schema(loader));
    PGW_TRY(read_parameters(loader));
    for (const pgw_objective_field *own = loader->model->objective->fields; own->name; own++)
        PGW_TRY(read_objective_field(loader, own));
    PGW_TRY(read_flag(loader, BASE_MARGINS, &loader->model->had_base_margins));
    PGW_TRY(read_flag(loader, NEEDS_BASE_MARGINS, &loader->model->needs_base_margins));
    if (loader->offsets[NEGATIVE_LABEL])
        PGW_TRY(read_integer_field(loader, NEGATIVE_LABEL, -1, 0, &loader->model->negative_label));
    if (loader->offsets[TRAINING]) {
        PGW_TRY(seek_field(loader, TRAINING));
        PGW_TRY(pgw_record_read(&loader->model->record, &loader->json));
    }
    PGW_TRY(read_integer_field(loader, NUM_TREES, 0, INT32_MAX, &trees));
    if (loader->offsets[NUM_PARALLEL_TREE])
        PGW_TRY(
            read_integer_field(loader, NUM_PARALLEL_TREE, 1, PGW_ROUND_TREES_MAX, &parallel_trees));
    loader->model->parallel_trees = (uint32_t)parallel_trees;
    PGW_TRY(check_tree_info(loader, (uint64_t)trees));
    PGW_TRY(seek_field(loader, TREES));
    PGW_TRY(pgw_model_load_trees(loader->model, &loader->json, (uint32_t)trees));
    return verify_checksum(loader);
}

/* In memory, a tree takes less than three times its text. */
static pgw_status measure_trees(model_loader *loader, uint64_t *bytes)
{
    pgw_json *json = &loader->json;
    pgw_json_list trees;

    PGW_TRY(seek_field(loader, TREES));
    PGW_TRY(pgw_json_enter(json, '[', &trees));
    while (pgw_json_more(json, &trees)) {
        uint64_t start = json->offset;

        PGW_TRY(pgw_json_skip(json));
        *bytes = MAX(*bytes, 3 * (json->offset - start));
    }
    return pgw_json_leave(json, &trees);
}

/*
 * Goes through the file without keeping anything, to name a budget with which the model can be
 * used: the data that it is given has its names again, and sorts them.
 */
static void name_a_budget(pgw_engine *engine, const char *path, pgw_error *error)
{
    model_loader loader = {.nameless = true};
    uint64_t tree_bytes = 0;
    pgw_error own;

    if (pgw_json_open(&loader.json, engine, path, &own) == PGW_OK && identify(&loader) == PGW_OK &&
        read_schema(&loader) == PGW_OK && measure_trees(&loader, &tree_bytes) == PGW_OK) {
        uint64_t bytes = 4 * loader.name_bytes + tree_bytes + USE_BYTES;
        pgw_status described =
            pgw_require(engine, bytes, "using a model with these names and trees", error);

        (void)described;
    }
    pgw_schema_release(loader.schema);
    pgw_json_close(&loader.json);
}

static pgw_status load(pgw_engine *engine, const char *path, bool nameless, pgw_model **model,
                       pgw_error *error)
{
    model_loader loader = {.nameless = nameless};
    pgw_status status = pgw_json_open(&loader.json, engine, path, error);

    if (status == PGW_OK)
        status = read_model(&loader);
    if (status != PGW_OK) {
        pgw_model_close(loader.model);
        loader.model = NULL;
    }
    *model = loader.model;
    pgw_schema_release(loader.schema);
    pgw_json_close(&loader.json);
    if (status == PGW_ERR_BUDGET)
        name_a_budget(engine, path, error);
    return status;
}

pgw_status pgw_model_load(pgw_engine *engine, const char *path, pgw_model **model, pgw_error *error)
{
    PGW_TRY(load(engine, path, false, model, error));
    pgw_model_seal(*model);
    return PGW_OK;
}

pgw_status pgw_model_load_nameless(pgw_engine *engine, const char *path, pgw_model **model,
                                   pgw_error *error)
{
    return load(engine, path, true, model, error);
}
