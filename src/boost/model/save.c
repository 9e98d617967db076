/* Streams a model as XGBoost's JSON, one tree in memory at a time. */
#include "model/format.h"
#include "model/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* How a file begins, by its format. */
#define VERSION_LINE "{\"version\":[1,7,0],\n"
#define OPENING_1 VERSION_LINE "\"pagewood\":"
#define OPENING VERSION_LINE "\"learner\":{\"attributes\":{\"pagewood\":"
#define OPENING_DEPTH 3

static pgw_status write_failed(const pgw_model_writer *writer)
{
    return PGW_FAIL(writer->error, PGW_ERR_IO, "cannot write %s: %s", writer->path,
                    strerror(errno));
}

/* Nine digits give back the same float32. XGBoost refuses a float without point or exponent. */
static void write_float(pgw_emitter *json, float value)
{
    char text[24];

    /* Gains and sums can overflow float32, and JSON has no infinity. */
    snprintf(text, sizeof text, "%.9g", fminf(fmaxf(value, -FLT_MAX), FLT_MAX));
    fputs(text, pgw_emit_start(json, NULL));
    if (!strpbrk(text, ".e"))
        fputs(".0", json->file);
}

/* Writes the names of a feature's categories, or their count where they have no names. */
static pgw_status write_categories(pgw_model_writer *writer, const char *key, uint32_t feature)
{
    const pgw_schema *schema = writer->model->schema;
    uint32_t count = pgw_schema_categories(schema, feature);

    if (!pgw_schema_category(schema, feature, 0)) {
        pgw_emit(&writer->json, key, "%u", count);
        return PGW_OK;
    }
    pgw_emit_open(&writer->json, key, '[');
    for (uint32_t code = 0; code < count; code++)
        PGW_TRY(pgw_model_write_name(writer, NULL, pgw_schema_category(schema, feature, code)));
    pgw_emit_close(&writer->json, ']');
    return PGW_OK;
}

static pgw_status write_own_members(pgw_model_writer *writer)
{
    const pgw_model *model = writer->model;
    const pgw_schema *schema = model->schema;
    pgw_emitter *json = &writer->json;

    pgw_emit(json, "format", "%d", PGW_MODEL_FORMAT);
    pgw_emit_text(json, "checksum", pgw_word_of_hash(pgw_model_checksum(model)).text);
    PGW_TRY(pgw_model_write_name(writer, "label", pgw_schema_label(schema)));
    PGW_TRY(pgw_model_write_name(writer, "weight", pgw_schema_weight(schema)));
    if (pgw_schema_conventions(schema))
        PGW_TRY(pgw_model_write_name(writer, "conventions", pgw_schema_conventions(schema)));
    if (model->negative_label)
        pgw_emit(json, "negative_label", "%d", model->negative_label);
    if (model->had_base_margins)
        pgw_emit(json, "base_margins", "1");
    if (model->needs_base_margins)
        pgw_emit(json, "needs_base_margins", "1");
    if (pgw_schema_is_categorical(schema, PGW_LABEL))
        PGW_TRY(write_categories(writer, "classes", PGW_LABEL));
    else
        pgw_emit(json, "classes", "null");

    pgw_emit_open(json, "feature_names", '[');
    for (uint32_t feature = 0; pgw_schema_name(schema, feature); feature++)
        PGW_TRY(pgw_model_write_name(writer, NULL, pgw_schema_name(schema, feature)));
    pgw_emit_close(json, ']');

    pgw_emit_open(json, "categories", '{');
    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++)
        if (pgw_schema_is_categorical(schema, feature))
            PGW_TRY(write_categories(writer, pgw_word_of_count(feature).text, feature));
    pgw_emit_close(json, '}');
    if (model->record.rounds)
        pgw_record_write(&model->record, json, "training");
    return PGW_OK;
}

/* The outer file keeps any failure to itself. */
static ssize_t write_escaped(void *outer, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '"' || bytes[i] == '\\')
            putc_unlocked('\\', outer);
        putc_unlocked(bytes[i], outer);
    }
    return (ssize_t)size;
}

/* Treelite refuses keys that it does not know, and XGBoost's attributes can only be strings. */
static pgw_status write_own_attribute(pgw_model_writer *writer)
{
    cookie_io_functions_t escaping = {.write = write_escaped};
    pgw_model_writer inner = *writer;

    inner.json = (pgw_emitter){fopencookie(writer->json.file, "w", escaping), .depth = 1};
    if (!inner.json.file)
        return write_failed(writer);
    pgw_emit(&writer->json, NULL, "\"{");

    pgw_status status = write_own_members(&inner);

    fclose(inner.json.file);
    fputs("}\"", writer->json.file);
    return status;
}

static void write_node_entry(pgw_model_writer *writer, pgw_tree_array array, uint32_t index)
{
    const pgw_node *node = &writer->tree.nodes[index];
    bool split = node->left != 0;
    uint32_t integers[] = {
        [PGW_LEFT_CHILDREN] = split ? node->left : PGW_NONE,
        [PGW_RIGHT_CHILDREN] = split ? node->left + 1 : PGW_NONE,
        [PGW_PARENTS] = writer->parents[index],
        [PGW_SPLIT_INDICES] = split ? node->feature : 0,
        [PGW_DEFAULT_LEFT] = split && node->missing_left,
        [PGW_SPLIT_TYPE] = split && node->category_count,
    };
    float reals[] = {
        [PGW_SPLIT_CONDITIONS] = node->value,
        [PGW_BASE_WEIGHTS] = node->weight,
        [PGW_LOSS_CHANGES] = split ? node->gain : 0,
        [PGW_SUM_HESSIAN] = node->hessian,
    };

    if (array < PGW_SPLIT_CONDITIONS)
        pgw_emit(&writer->json, NULL, "%d", (int32_t)integers[array]);
    else
        write_float(&writer->json, reals[array]);
}

/* The codes are written in node order, however the tree holds them. */
static void write_category_entries(pgw_model_writer *writer, pgw_tree_array array)
{
    const pgw_tree *tree = &writer->tree;
    uint32_t start = 0;

    for (uint32_t i = 0; i < tree->node_count; i++) {
        const pgw_node *node = &tree->nodes[i];

        if (!node->left || !node->category_count)
            continue;
        if (array == PGW_CATEGORIES_NODES)
            pgw_emit(&writer->json, NULL, "%u", i);
        else if (array == PGW_CATEGORIES_SEGMENTS)
            pgw_emit(&writer->json, NULL, "%u", start);
        else if (array == PGW_CATEGORIES_SIZES)
            pgw_emit(&writer->json, NULL, "%u", node->category_count);
        else
            for (uint32_t k = 0; k < node->category_count; k++)
                pgw_emit(&writer->json, NULL, "%u", tree->categories[node->category_start + k]);
        start += node->category_count;
    }
}

static pgw_status find_parents(pgw_model_writer *writer)
{
    const pgw_tree *tree = &writer->tree;

    PGW_TRY(pgw_grow(writer->model->engine, &writer->parents, tree->node_count, sizeof(uint32_t),
                     "a tree", writer->error));
    writer->parents[0] = PGW_ROOT_PARENT;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        uint32_t left = tree->nodes[i].left;

        if (left)
            writer->parents[left] = writer->parents[left + 1] = i;
    }
    return PGW_OK;
}

static pgw_status write_next_tree(pgw_model_writer *writer, uint64_t *position, uint64_t id)
{
    pgw_emitter *json = &writer->json;

    PGW_TRY(pgw_model_read(writer->model, position, &writer->tree, writer->error));
    PGW_TRY(find_parents(writer));

    locale_t host_locale = uselocale(pgw_c_locale());

    pgw_emit_line(json);
    pgw_emit_open(json, NULL, '{');
    pgw_emit(json, "id", "%" PRIu64, id);
    pgw_emit(json, "tree_param",
             "{\"num_nodes\":\"%u\",\"num_feature\":\"%u\",\"num_deleted\":\"0\","
             "\"size_leaf_vector\":\"1\"}",
             writer->tree.node_count, pgw_schema_features(writer->model->schema));
    for (pgw_tree_array array = 0; array < PGW_TREE_ARRAYS; array++) {
        pgw_emit_open(json, pgw_tree_array_keys[array], '[');
        if (array >= PGW_CATEGORIES_NODES)
            write_category_entries(writer, array);
        else
            for (uint32_t i = 0; i < writer->tree.node_count; i++)
                write_node_entry(writer, array, i);
        pgw_emit_close(json, ']');
    }
    pgw_emit_close(json, '}');
    uselocale(host_locale);
    return PGW_OK;
}

static pgw_status write_trees(pgw_model_writer *writer)
{
    const pgw_model *model = writer->model;

    for (uint64_t position = 0, id = 0; id < model->tree_count; id++) {
        PGW_TRY(pgw_progress(model->engine, "saving trees", id, model->tree_count, writer->error));
        PGW_TRY(write_next_tree(writer, &position, id));
        if (ferror(writer->json.file))
            return write_failed(writer);
    }
    return PGW_OK;
}

pgw_status pgw_model_copy_printed(const pgw_model *model, const pgw_printed *earlier,
                                  const pgw_printed *printed, FILE *file, const char *path,
                                  pgw_error *error)
{
    uint64_t start = earlier->bytes + (earlier->count > 0); /* past the comma */
    char piece[32768];

    for (uint64_t done = start; done < printed->bytes; done += sizeof piece) {
        size_t size = MIN(sizeof piece, printed->bytes - done);

        PGW_TRY(pgw_scratch_read(model->engine, printed->fd, piece, size, done, error));
        if (fwrite(piece, 1, size, file) != size)
            return write_failed(&(pgw_model_writer){.path = path, .error = error});
    }
    return PGW_OK;
}

static pgw_status write_booster(pgw_model_writer *writer)
{
    const pgw_model *model = writer->model;
    pgw_emitter *json = &writer->json;
    bool printed = writer->printed && writer->printed->count == model->tree_count;

    pgw_emit_open(json, "gradient_booster", '{');
    pgw_emit_text(json, "name", "gbtree");
    pgw_emit_open(json, "model", '{');
    pgw_emit(json, "gbtree_model_param",
             "{\"num_trees\":\"%" PRIu64 "\",\"num_parallel_tree\":\"%u\"}", model->tree_count,
             model->parallel_trees);
    pgw_emit_line(json);
    PGW_TRY(pgw_model_write_cats(writer));
    pgw_emit_open(json, "tree_info", '[');
    for (uint64_t id = 0; id < model->tree_count; id++)
        pgw_emit(json, NULL, "%u", pgw_tree_output(model, id));
    pgw_model_end_list(json);

    /* Optional, but XGBoost cannot predict from a model that has neither this nor trees. */
    pgw_emit_open(json, "iteration_indptr", '[');
    for (uint64_t id = 0; id <= model->tree_count; id += pgw_round_trees(model))
        pgw_emit(json, NULL, "%" PRIu64, id);
    pgw_model_end_list(json);
    pgw_emit_open(json, "trees", '[');
    PGW_TRY(printed ? pgw_model_copy_printed(model, &(pgw_printed){0}, writer->printed, json->file,
                                             writer->path, writer->error)
                    : write_trees(writer));
    for (const char *bracket = "]}}"; *bracket; bracket++)
        pgw_emit_close(json, *bracket);
    return PGW_OK;
}

static void write_field(pgw_emitter *json, const pgw_objective_field *field,
                        const pgw_objective_parameters *parameters)
{
    const pgw_option *option = &pgw_parameter_find(field->name)->option;
    double value = field->is_quantiles ? 0 : pgw_field_get(field, parameters);
    char text[PGW_QUANTILES_BYTES];

    if (field->is_quantiles)
        pgw_emit(json, field->name, "\"[%s]\"", pgw_print_quantiles(&parameters->quantiles, text));
    else if (option->type == PGW_OPTION_TEXT)
        pgw_emit_text(json, field->name, option->choices((size_t)value));
    else
        pgw_emit(json, field->name, "\"%.*g\"", option->type == PGW_OPTION_REAL ? 9 : 10, value);
}

static void write_parameters(pgw_emitter *json, const pgw_model *model)
{
    const pgw_objective *objective = model->objective;
    uint32_t classes = objective->task == PGW_MULTICLASS ? model->outputs : 0;
    locale_t host_locale = uselocale(pgw_c_locale());

    pgw_emit_open(json, "objective", '{');
    pgw_emit_text(json, "name", objective->name);
    if (classes)
        pgw_emit(json, "softmax_multiclass_param", "{\"num_class\":\"%u\"}", classes);
    if (objective->json_constant)
        pgw_emit(json, NULL, "%s", objective->json_constant);
    if (objective->json_key) {
        pgw_emit_open(json, objective->json_key, '{');
        for (const pgw_objective_field *field = objective->fields; field->name; field++)
            write_field(json, field, &model->parameters);
        pgw_emit_close(json, '}');
    }
    pgw_emit_close(json, '}');
    pgw_emit_line(json);

    /* Before 3.1, XGBoost takes a base_score of more than nine digits for 0.5, and is silent. */
    pgw_emit(json, "learner_model_param",
             "{\"base_score\":\"%.8e\",\"num_feature\":\"%u\",\"num_class\":\"%u\","
             "\"num_target\":\"%u\",\"boost_from_average\":\"1\"}",
             model->base_score, pgw_schema_features(model->schema), classes,
             classes ? 1 : model->outputs);
    pgw_emit_line(json);
    uselocale(host_locale);
}

static void clear_writer(pgw_model_writer *writer)
{
    pgw_tree_clear(&writer->tree);
    pgw_free(writer->parents);
}

static pgw_status fill_file(void *context, FILE *file, const char *path, pgw_error *error)
{
    PGW_CLEANUP(clear_writer) pgw_model_writer writer = *(pgw_model_writer *)context;
    const pgw_record *record = &writer.model->record;
    pgw_emitter *json = &writer.json;

    writer.path = path;
    writer.error = error;
    fputs(OPENING, file);
    *json = (pgw_emitter){file, .depth = OPENING_DEPTH};
    PGW_TRY(write_own_attribute(&writer));
    if (record->cut) {
        pgw_emit(json, "best_iteration", "\"%u\"", record->best_round);
        pgw_emit_text(json, "best_score",
                      pgw_word_of_real(record->best_score, pgw_c_locale()).text);
    }
    pgw_emit_close(json, '}');
    pgw_emit_line(json);
    PGW_TRY(pgw_model_write_features(&writer));
    write_parameters(json, writer.model);
    PGW_TRY(write_booster(&writer));
    pgw_emit_close(json, '}');
    pgw_emit_close(json, '}');
    return PGW_OK;
}

pgw_status pgw_model_save_printed(const pgw_model *model, const pgw_printed *printed,
                                  const char *path, pgw_error *error)
{
    return pgw_output_write(path, fill_file,
                            &(pgw_model_writer){.model = model, .printed = printed}, error);
}

pgw_status pgw_model_save(const pgw_model *model, const char *path, pgw_error *error)
{
    return pgw_model_save_printed(model, NULL, path, error);
}

typedef struct printer {
    pgw_model_writer writer;
    pgw_printed *printed;
    pgw_status status;
} printer;

static ssize_t append_printed(void *context, const char *bytes, size_t size)
{
    printer *self = context;

    if (self->status == PGW_OK)
        self->status = pgw_scratch_write(self->writer.model->engine, self->printed->fd, bytes, size,
                                         self->printed->bytes, self->writer.error);
    self->printed->bytes += size;
    return (ssize_t)size;
}

pgw_status pgw_model_print_tree(const pgw_model *model, pgw_printed *printed, pgw_error *error)
{
    printer self = {{.model = model, .path = "a checkpoint", .error = error}, printed, PGW_OK};
    FILE *file = fopencookie(&self, "w", (cookie_io_functions_t){.write = append_printed});

    if (!file)
        return write_failed(&self.writer);
    self.writer.json = (pgw_emitter){file, .depth = 1, .comma = printed->count > 0};

    pgw_status status = write_next_tree(&self.writer, &printed->position, printed->count++);

    fclose(file);
    clear_writer(&self.writer);
    return status != PGW_OK ? status : self.status;
}

bool pgw_is_model(const char *path)
{
    char start[sizeof OPENING - 1];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;

    ssize_t length = pread(fd, start, sizeof start, 0);

    close(fd);
    return (length >= (ssize_t)strlen(OPENING) && !memcmp(start, OPENING, strlen(OPENING))) ||
           (length >= (ssize_t)strlen(OPENING_1) && !memcmp(start, OPENING_1, strlen(OPENING_1)));
}
