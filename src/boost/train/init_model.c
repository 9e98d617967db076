#include "train/init_model.h"

#include "predict/evaluate.h"
#include "predict/matching.h"
#include "predict/predict.h"

#include <float.h>
#include <math.h>

static const char what[] = "the initial model";

/* They say what the outputs mean. */
static pgw_status check_quantiles(const pgw_train_options *options, pgw_error *error)
{
    pgw_quantiles quantiles = pgw_parameters_of(options).quantiles;
    char then[PGW_QUANTILES_BYTES];
    char now[PGW_QUANTILES_BYTES];

    if (!options->quantile_alpha ||
        strcmp(pgw_print_quantiles(&options->init_model->parameters.quantiles, then),
               pgw_print_quantiles(&quantiles, now)) == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "the initial model has quantile_alpha %s, and this run has %s", then, now);
}

pgw_status pgw_check_init_model(const pgw_train_options *options, pgw_error *error)
{
    const pgw_model *initial = options->init_model;

    if (!initial)
        return PGW_OK;
    if (strcmp(options->objective, initial->objective->name) != 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the initial model has the objective %s, and this run has %s",
                        initial->objective->name, options->objective);
    if (options->num_class && options->num_class != initial->outputs)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the initial model has %u classes, not %u",
                        initial->outputs, options->num_class);
    if (options->num_parallel_tree != initial->parallel_trees)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the initial model has num_parallel_tree %u, and this run has %u",
                        initial->parallel_trees, options->num_parallel_tree);
    if (initial->tree_count == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the initial model has no trees");
    if (options->rounds > INT32_MAX - pgw_model_rounds(initial))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the model would have more trees than the limit of %d", INT32_MAX);
    return check_quantiles(options, error);
}

static pgw_status check_labels(const pgw_model *initial, const pgw_info *data, pgw_error *error)
{
    PGW_TRY(pgw_check_classes(initial, data, error));
    if (initial->objective->task == PGW_MULTICLASS && data->label_max >= (float)initial->outputs)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the initial model has %u classes, and the data has the label %g",
                        initial->outputs, data->label_max);
    return PGW_OK;
}

static void warn_of_real(pgw_engine *engine, const pgw_objective_field *field,
                         const pgw_objective_parameters *then, const pgw_objective_parameters *now)
{
    if (pgw_parameter_find(field->name)->option.type == PGW_OPTION_REAL &&
        pgw_field_get(field, then) != pgw_field_get(field, now))
        pgw_report(engine, PGW_LEVEL_WARNING, "the initial model has %s %g, and this run has %g",
                   field->name, pgw_field_get(field, then), pgw_field_get(field, now));
}

/* These may be meant, but are more likely forgotten. */
static void warn_of_changes(const pgw_config *config)
{
    const pgw_model *initial = config->options.init_model;
    pgw_objective_parameters then = initial->parameters;
    pgw_objective_parameters now = pgw_parameters_of(&config->options);

    if (initial->had_base_margins && !config->info->base_margins && !config->options.no_base_margin)
        pgw_report(config->engine, PGW_LEVEL_WARNING,
                   "the initial model was trained with base margins, and this data has none");
    pgw_warn_of_lost_bounds(initial, config->info);
    if (initial->objective->warn_of_changes)
        initial->objective->warn_of_changes(config->engine, &then, &now);
    else
        for (const pgw_objective_field *field = initial->objective->fields; field->name; field++)
            warn_of_real(config->engine, field, &then, &now);
}

/* Gives each of the data's features its number in the model. Those outside a view need none. */
static pgw_status match_features(const pgw_schema *model, const pgw_info *data, uint32_t *numbers,
                                 pgw_error *error)
{
    uint32_t features = pgw_schema_features(model);
    bool data_named = pgw_schema_name(data->schema, 0);
    bool by_name = data_named && pgw_schema_name(model, 0);

    /* A sparse file without names ends at the last feature that it has a value for. */
    if (!by_name && (data->features > features || (data_named && data->features < features)))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the data has %u features, and the initial model has %u", data->features,
                        features);
    for (uint32_t feature = 0; by_name && feature < features; feature++)
        if (pgw_schema_find(data->schema, pgw_schema_name(model, feature)) == PGW_NONE)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the data has no feature \"%s\", which the initial model has",
                            pgw_schema_name(model, feature));
    for (uint32_t feature = 0; feature < data->features; feature++) {
        const char *name = pgw_schema_name(data->schema, feature);

        numbers[feature] = by_name ? pgw_schema_find(model, name) : feature;
        if (numbers[feature] == PGW_NONE && pgw_has_feature(data, feature))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the initial model has no feature \"%s\": leave it out of the data",
                            name);
    }
    return PGW_OK;
}

/* A word for what a feature's values are, which two sides must agree on. */
static const char *type_of(const pgw_schema *schema, uint32_t feature)
{
    if (!pgw_schema_is_categorical(schema, feature))
        return "numbers";
    return pgw_schema_category(schema, feature, 0) ? "category names" : "category codes";
}

static pgw_status check_type(const pgw_schema *model, uint32_t number, const pgw_schema *data,
                             uint32_t feature, pgw_error *error)
{
    const char *then = type_of(model, number);
    const char *now = type_of(data, feature);
    const char *name = pgw_schema_name(data, feature);
    bool both =
        pgw_schema_is_categorical(model, number) && pgw_schema_is_categorical(data, feature);

    /* Codes serve as names, and a feature without categories can take either. */
    if (strcmp(then, now) == 0 ||
        (both && (pgw_schema_category(model, number, 0) || !pgw_schema_categories(model, number))))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "feature %s has %s in the initial model, but %s in the data",
                    name ? name : pgw_word_of_count(feature).text, then, now);
}

/* Whether the data's schema is the model's, but for more categories at the ends of its lists. */
static bool extends(const pgw_schema *data, const pgw_schema *model, const uint32_t *numbers)
{
    if (pgw_schema_features(data) != pgw_schema_features(model) ||
        (pgw_schema_name(model, 0) && !pgw_schema_name(data, 0)) ||
        pgw_schema_categories(data, PGW_LABEL) != pgw_schema_categories(model, PGW_LABEL))
        return false;
    for (uint32_t feature = 0; feature < pgw_schema_features(data); feature++) {
        const char *name;

        if (numbers[feature] != feature ||
            pgw_schema_origin(data, feature) != pgw_schema_origin(model, feature) ||
            pgw_schema_categories(data, feature) < pgw_schema_categories(model, feature))
            return false;
        for (uint32_t code = 0; (name = pgw_schema_category(model, feature, code)); code++)
            if (!pgw_schema_category(data, feature, code) ||
                strcmp(name, pgw_schema_category(data, feature, code)) != 0)
                return false;
    }
    return true;
}

/* Adds a feature's categories to those of `number`, and notes their codes unless that is NULL. */
static pgw_status add_categories(pgw_schema *schema, uint32_t number, const pgw_schema *from,
                                 uint32_t feature, uint32_t *codes, pgw_error *error)
{
    uint32_t count = pgw_schema_categories(from, feature);
    bool named = pgw_schema_category(from, feature, 0) || pgw_schema_category(schema, number, 0);

    if (!pgw_schema_is_categorical(from, feature))
        return PGW_OK;
    if (!named)
        PGW_TRY(pgw_schema_set_categorical(schema, number, count, error));
    if (codes)
        PGW_TRY(pgw_schema_match_categories(from, feature, schema, number, codes, error));
    for (uint32_t code = 0; named && code < count; code++) {
        const char *name = pgw_schema_category(from, feature, code);
        pgw_word digits = name ? (pgw_word){0} : pgw_word_of_count(code);

        name = name ? name : digits.text;
        if (codes && codes[code] == PGW_NONE && pgw_schema_is_missing_token(schema, name))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "\"%s\" was missing for the initial model, and the data was read "
                            "without that: give it to `missing`",
                            name);
        if (!codes || codes[code] == PGW_NONE)
            PGW_TRY(pgw_schema_add_category(schema, number, name, strlen(name),
                                            codes ? &codes[code] : NULL, error));
    }
    return PGW_OK;
}

static pgw_status copy_schema(pgw_engine *engine, const pgw_schema *from, pgw_schema **copy,
                              pgw_error *error)
{
    PGW_TRY(pgw_schema_create(engine, pgw_schema_features(from), copy, error));
    PGW_TRY(pgw_schema_set_roles(*copy, pgw_schema_label(from), pgw_schema_weight(from), error));
    PGW_TRY(pgw_schema_set_conventions(*copy, pgw_schema_conventions(from), error));
    for (uint32_t feature = 0; feature < pgw_schema_features(from); feature++) {
        if (pgw_schema_name(from, feature))
            PGW_TRY(pgw_schema_add_name(*copy, pgw_schema_name(from, feature), error));
        PGW_TRY(add_categories(*copy, feature, from, feature, NULL, error));
    }
    return add_categories(*copy, PGW_LABEL, from, PGW_LABEL, NULL, error);
}

/* The old trees and the new ones must mean the same by a value. */
static pgw_status match_numbers(const pgw_config *config, const uint32_t *numbers, pgw_error *error)
{
    const pgw_info *data = config->info;
    const pgw_schema *model = config->options.init_model->schema;
    double forgotten[PGW_FORGOTTEN_MAX];

    if (pgw_forgotten_numbers(model, data->schema, forgotten))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%g was missing for the initial model, and the data was read without that: "
                        "give it to `missing`",
                        forgotten[0]);
    for (uint32_t feature = 0; feature < data->features; feature++)
        if (numbers[feature] != PGW_NONE)
            PGW_TRY(pgw_check_kind(model, numbers[feature], data, feature, error));
    return PGW_OK;
}

static pgw_status merge_schemas(const pgw_config *config, pgw_numbering *numbering,
                                pgw_error *error)
{
    const pgw_info *data = config->info;
    const pgw_schema *model = config->options.init_model->schema;

    PGW_TRY(pgw_alloc(config->engine, &numbering->features, data->features, sizeof(uint32_t), what,
                      error));
    PGW_TRY(match_features(model, data, numbering->features, error));
    for (uint32_t feature = 0; feature < data->features; feature++)
        if (numbering->features[feature] != PGW_NONE)
            PGW_TRY(check_type(model, numbering->features[feature], data->schema, feature, error));
    PGW_TRY(match_numbers(config, numbering->features, error));
    if (extends(data->schema, model, numbering->features)) {
        numbering->schema = pgw_schema_retain(data->schema);
        return PGW_OK;
    }

    PGW_TRY(copy_schema(config->engine, model, &numbering->schema, error));
    PGW_TRY(pgw_alloc(config->engine, &numbering->codes, data->features, sizeof(uint32_t *), what,
                      error));
    for (uint32_t feature = 0; feature < data->features; feature++) {
        uint32_t number = numbering->features[feature];
        double origin = pgw_schema_origin(data->schema, feature);

        if (number == PGW_NONE)
            continue;
        /* New thresholds are the data's cuts, so the model takes the data's origins. */
        if (data->all_feature_entries[feature] && origin != pgw_schema_origin(model, number))
            PGW_TRY(pgw_schema_set_origin(numbering->schema, number, origin, error));
        if (!pgw_schema_is_categorical(data->schema, feature))
            continue;
        PGW_TRY(pgw_alloc(config->engine, &numbering->codes[feature],
                          pgw_schema_categories(data->schema, feature), sizeof(uint32_t), what,
                          error));
        PGW_TRY(add_categories(numbering->schema, number, data->schema, feature,
                               numbering->codes[feature], error));
    }
    return PGW_OK;
}

pgw_status pgw_admit_init_model(pgw_config *config, pgw_numbering *numbering, pgw_error *error)
{
    pgw_train_options *options = &config->options;
    const pgw_model *initial = options->init_model;

    if (!initial)
        return PGW_OK;
    PGW_TRY(check_labels(initial, config->info, error));
    if (initial->needs_base_margins && !config->info->base_margins && !options->no_base_margin)
        return pgw_refuse_lacking_margins(error);
    PGW_TRY(merge_schemas(config, numbering, error));
    if (!options->quantile_alpha && initial->objective->fields[0].is_quantiles)
        options->quantile_alpha =
            pgw_print_quantiles(&initial->parameters.quantiles, config->inherited_quantiles);
    warn_of_changes(config);
    config->init_rounds = pgw_model_rounds(initial);
    options->rounds += config->init_rounds;
    options->base_score = initial->base_score;
    if (initial->outputs > 1)
        options->num_class = initial->outputs;
    return PGW_OK;
}

typedef pgw_status tree_visitor(void *context, pgw_tree *tree, pgw_error *error);

static pgw_status visit_trees(pgw_engine *engine, const pgw_model *model, tree_visitor *visit,
                              void *context, pgw_error *error)
{
    pgw_model guest = *model;
    pgw_tree tree = {0};
    pgw_status status = PGW_OK;

    /* The model's own engine may have another budget. */
    guest.engine = engine;
    for (uint64_t position = 0, done = 0; done < model->tree_count && status == PGW_OK; done++) {
        status = pgw_progress(engine, "reading trees", done, model->tree_count, error);
        if (status == PGW_OK)
            status = pgw_model_read(&guest, &position, &tree, error);
        if (status == PGW_OK)
            status = visit(context, &tree, error);
    }
    pgw_tree_clear(&tree);
    return status;
}

typedef struct copying {
    pgw_model *model;
    double *shifts; /* by feature: what its origin has gained */
} copying;

/*
 * A threshold keeps its meaning where float32 is as fine as it was, or still has all whole numbers.
 * The value that it was cut at must stay on the right, however that is rounded now.
 */
static bool move_threshold(float *threshold, double shift)
{
    double exact = *threshold - shift;
    bool survives =
        fabs(exact) <= fmaxf(fabsf(*threshold), *threshold == truncf(*threshold) ? 0x1p24F : 0);

    if (*threshold <= -FLT_MAX)
        return true;
    *threshold = fminf(pgw_shift_threshold(*threshold, shift), (float)exact);
    return survives;
}

static pgw_status copy_tree(void *context, pgw_tree *tree, pgw_error *error)
{
    const copying *self = context;

    for (pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
        if (node->left && self->shifts[node->feature] != 0 &&
            !move_threshold(&node->value, self->shifts[node->feature]))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the initial model tells apart values of feature %u that the data's "
                            "origin of %.0f rounds to one: train anew on all the rows, or if the "
                            "data is a cache, " PGW_READ_AGAIN,
                            node->feature, pgw_schema_origin(self->model->schema, node->feature));
    return pgw_model_append(self->model, tree, error);
}

static pgw_status copy_trees(pgw_engine *engine, const pgw_model *initial, pgw_model *model,
                             pgw_error *error)
{
    uint32_t features = pgw_schema_features(model->schema);
    PGW_AUTO(pgw_free) double *shifts = NULL;

    PGW_TRY(pgw_alloc(engine, &shifts, features, sizeof *shifts, what, error));
    for (uint32_t feature = 0; feature < features; feature++)
        shifts[feature] =
            pgw_schema_origin(model->schema, feature) - pgw_schema_origin(initial->schema, feature);
    return visit_trees(engine, initial, copy_tree, &(copying){model, shifts}, error);
}

pgw_status pgw_inherit_init_model(const pgw_config *config, const pgw_numbering *numbering,
                                  pgw_model *model, pgw_error *error)
{
    const pgw_model *initial = config->options.init_model;

    if (!initial)
        return PGW_OK;
    if (model->outputs != initial->outputs)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the initial model has %u outputs, and this run has %u", initial->outputs,
                        model->outputs);
    pgw_schema_release(model->schema);
    model->schema = pgw_schema_retain(numbering->schema);
    model->base_score = initial->base_score;
    model->negative_label = initial->negative_label;
    model->record.rounds = config->init_rounds;
    if (config->options.early_stopping)
        model->record.best_round = config->init_rounds;
    return copy_trees(config->engine, initial, model, error);
}

/* As the round that grew the tree did, so that the next has the scales of an unbroken run. */
static pgw_status extend_bound(void *ranges, pgw_tree *tree, pgw_error *error)
{
    float largest = 0;

    for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
        largest = fmaxf(largest, node->left ? 0 : fabsf(node->value));
    return pgw_extend_margin_bound((pgw_margin_range *)ranges + tree->output, largest, error);
}

pgw_status pgw_bound_margins(const pgw_model *model, pgw_margin_range *ranges, pgw_error *error)
{
    return visit_trees(pgw_model_engine(model), model, extend_bound, ranges, error);
}

pgw_status pgw_predict_margins(const pgw_model *model, pgw_dataset *dataset, pgw_row_set *set,
                               pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .states = {[PGW_STATE_MARGINS] = set->margins},
                                .writes = {[PGW_STATE_MARGINS] = true}, .last_pass = true};

    PGW_TRY(pgw_iter_restart(set->iter, &options, error));
    return pgw_predict_into_state(model, dataset, set->iter, error);
}
