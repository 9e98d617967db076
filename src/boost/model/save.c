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

static pgw_status write_failed(const pgw_model_writer *writer)
{
    return PGW_FAIL(writer->error, PGW_ERR_IO, "cannot write %s: %s", writer->path,
                    strerror(errno));
}

/* Nine digits give back the same float32. XGBoost refuses a float without point or exponent. */
static void write_float(FILE *file, float value)
{
    char text[24];

    /* Gains and sums can overflow float32, and JSON has no infinity. */
    snprintf(text, sizeof text, "%.9g", fminf(fmaxf(value, -FLT_MAX), FLT_MAX));
    fputs(text, file);
    if (!strpbrk(text, ".e"))
        fputs(".0", file);
}

/* Writes the names of a feature's categories, or their count where they have no names. */
static pgw_status write_categories(pgw_model_writer *writer, uint32_t feature)
{
    const pgw_schema *schema = writer->model->schema;
    uint32_t count = pgw_schema_categories(schema, feature);

    if (!pgw_schema_category(schema, feature, 0)) {
        fprintf(writer->file, "%u", count);
        return PGW_OK;
    }
    fputc('[', writer->file);
    for (uint32_t code = 0; code < count; code++) {
        fputs(pgw_comma(code), writer->file);
        PGW_TRY(pgw_model_write_name(writer, pgw_schema_category(schema, feature, code)));
    }
    fputc(']', writer->file);
    return PGW_OK;
}

static pgw_status write_own_object(pgw_model_writer *writer)
{
    const pgw_schema *schema = writer->model->schema;
    FILE *file = writer->file;
    uint32_t categorical = 0;

    fprintf(file, "{\"format\":%d,\"checksum\":\"%s\",\"label\":", PGW_MODEL_FORMAT,
            pgw_word_of_hash(pgw_model_checksum(writer->model)).text);
    PGW_TRY(pgw_model_write_name(writer, pgw_schema_label(schema)));
    fputs(",\"weight\":", file);
    PGW_TRY(pgw_model_write_name(writer, pgw_schema_weight(schema)));
    if (pgw_schema_conventions(schema)) {
        fputs(",\"conventions\":", file);
        PGW_TRY(pgw_model_write_name(writer, pgw_schema_conventions(schema)));
    }
    if (writer->model->negative_label)
        fprintf(file, ",\"negative_label\":%d", writer->model->negative_label);
    if (writer->model->had_base_margins)
        fputs(",\"base_margins\":1", file);
    if (writer->model->needs_base_margins)
        fputs(",\"needs_base_margins\":1", file);
    fputs(",\"classes\":", file);
    if (pgw_schema_is_categorical(schema, PGW_LABEL))
        PGW_TRY(write_categories(writer, PGW_LABEL));
    else
        fputs("null", file);

    fputs(",\"feature_names\":[", file);
    for (uint32_t feature = 0; pgw_schema_name(schema, feature); feature++) {
        fputs(pgw_comma(feature), file);
        PGW_TRY(pgw_model_write_name(writer, pgw_schema_name(schema, feature)));
    }
    fputs("],\"categories\":{", file);
    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++) {
        if (!pgw_schema_is_categorical(schema, feature))
            continue;
        fprintf(file, "%s\"%u\":", pgw_comma(categorical++), feature);
        PGW_TRY(write_categories(writer, feature));
    }
    fputc('}', file);
    if (writer->model->record.rounds) {
        fputs(",\"training\":", file);
        pgw_record_write(&writer->model->record, file, writer->c_locale);
    }
    fputc('}', file);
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
    pgw_model_writer inner = *writer;

    inner.file = fopencookie(writer->file, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!inner.file)
        return write_failed(writer);
    fputc('"', writer->file);

    pgw_status status = write_own_object(&inner);

    fclose(inner.file);
    fputc('"', writer->file);
    return status;
}

static void write_node_entry(pgw_model_writer *writer, pgw_tree_array array, uint32_t index)
{
    const pgw_node *node = &writer->tree.nodes[index];
    FILE *file = writer->file;
    bool split = node->left != 0;

    switch (array) {
    case PGW_LEFT_CHILDREN:
        fprintf(file, "%d", split ? (int)node->left : -1);
        break;
    case PGW_RIGHT_CHILDREN:
        fprintf(file, "%d", split ? (int)node->left + 1 : -1);
        break;
    case PGW_PARENTS:
        fprintf(file, "%u", writer->parents[index]);
        break;
    case PGW_SPLIT_INDICES:
        fprintf(file, "%u", split ? node->feature : 0);
        break;
    case PGW_DEFAULT_LEFT:
        fputc(split && node->missing_left ? '1' : '0', file);
        break;
    case PGW_SPLIT_TYPE:
        fputc(split && node->category_count ? '1' : '0', file);
        break;
    case PGW_SPLIT_CONDITIONS:
        write_float(file, node->value);
        break;
    case PGW_BASE_WEIGHTS:
        write_float(file, node->weight);
        break;
    case PGW_LOSS_CHANGES:
        write_float(file, split ? node->gain : 0);
        break;
    default:
        write_float(file, node->hessian);
    }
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
        if (array == PGW_CATEGORIES_NODES) {
            fprintf(writer->file, "%s%u", pgw_comma(start), i);
        } else if (array == PGW_CATEGORIES_SEGMENTS) {
            fprintf(writer->file, "%s%u", pgw_comma(start), start);
        } else if (array == PGW_CATEGORIES_SIZES) {
            fprintf(writer->file, "%s%u", pgw_comma(start), node->category_count);
        } else {
            for (uint32_t k = 0; k < node->category_count; k++)
                fprintf(writer->file, "%s%u", pgw_comma(start + k),
                        tree->categories[node->category_start + k]);
        }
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

static void write_tree(pgw_model_writer *writer, uint64_t id)
{
    FILE *file = writer->file;
    uint32_t nodes = writer->tree.node_count;
    locale_t host_locale = uselocale(writer->c_locale);

    fprintf(file,
            "%s\n{\"id\":%" PRIu64 ",\"tree_param\":{\"num_nodes\":\"%u\",\"num_feature\":\"%u\","
            "\"num_deleted\":\"0\",\"size_leaf_vector\":\"1\"}",
            pgw_comma(id), id, nodes, pgw_schema_features(writer->model->schema));
    for (pgw_tree_array array = 0; array < PGW_TREE_ARRAYS; array++) {
        fprintf(file, ",\"%s\":[", pgw_tree_array_keys[array]);
        if (array >= PGW_CATEGORIES_NODES) {
            write_category_entries(writer, array);
        } else {
            for (uint32_t i = 0; i < nodes; i++) {
                fputs(pgw_comma(i), file);
                write_node_entry(writer, array, i);
            }
        }
        fputc(']', file);
    }
    fputc('}', file);
    uselocale(host_locale);
}

static pgw_status write_next_tree(pgw_model_writer *writer, uint64_t *position, uint64_t id)
{
    PGW_TRY(pgw_model_read(writer->model, position, &writer->tree, writer->error));
    PGW_TRY(find_parents(writer));
    write_tree(writer, id);
    return PGW_OK;
}

static pgw_status write_trees(pgw_model_writer *writer)
{
    const pgw_model *model = writer->model;

    for (uint64_t position = 0, id = 0; id < model->tree_count; id++) {
        PGW_TRY(pgw_progress(model->engine, "saving trees", id, model->tree_count, writer->error));
        PGW_TRY(write_next_tree(writer, &position, id));
        if (ferror(writer->file))
            return write_failed(writer);
    }
    return PGW_OK;
}

pgw_status pgw_model_copy_printed(const pgw_model *model, const pgw_printed *earlier,
                                  const pgw_printed *printed, FILE *file, const char *path,
                                  pgw_error *error)
{
    uint64_t start = earlier->bytes + strlen(pgw_comma(earlier->count));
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
    FILE *file = writer->file;
    bool printed = writer->printed && writer->printed->count == model->tree_count;

    fprintf(file,
            "\"gradient_booster\":{\"name\":\"gbtree\",\"model\":{\"gbtree_model_param\":"
            "{\"num_trees\":\"%" PRIu64 "\",\"num_parallel_tree\":\"1\"},\n",
            model->tree_count);
    PGW_TRY(pgw_model_write_cats(writer));
    fputs("\"tree_info\":[", file);
    for (uint64_t id = 0; id < model->tree_count; id++)
        fprintf(file, "%s%" PRIu64, pgw_comma(id), id % model->outputs);
    /* Optional, but XGBoost cannot predict from a model that has neither this nor trees. */
    fputs("],\n\"iteration_indptr\":[", file);
    for (uint64_t id = 0; id <= model->tree_count; id += model->outputs)
        fprintf(file, "%s%" PRIu64, pgw_comma(id), id);
    fputs("],\n\"trees\":[", file);
    PGW_TRY(printed ? pgw_model_copy_printed(model, &(pgw_printed){0}, writer->printed, file,
                                             writer->path, writer->error)
                    : write_trees(writer));
    fputs("]}}", file);
    return PGW_OK;
}

static void write_field(FILE *file, const pgw_objective_field *field, double value)
{
    const pgw_option *option = &pgw_parameter_find(field->name)->option;

    if (option->type == PGW_OPTION_TEXT)
        fprintf(file, "\"%s\":\"%s\"", field->name, option->choices((size_t)value));
    else
        fprintf(file, "\"%s\":\"%.*g\"", field->name, option->type == PGW_OPTION_REAL ? 9 : 10,
                value);
}

static void write_objective(FILE *file, const pgw_model *model)
{
    const pgw_objective *objective = model->objective;
    const pgw_objective_field *fields = objective->fields;

    fprintf(file, "\"objective\":{\"name\":\"%s\"", objective->name);
    if (objective->task == PGW_MULTICLASS)
        fprintf(file, ",\"softmax_multiclass_param\":{\"num_class\":\"%u\"}", model->outputs);
    if (objective->json_constant)
        fprintf(file, ",%s", objective->json_constant);
    if (objective->json_key) {
        fprintf(file, ",\"%s\":{", objective->json_key);
        for (size_t i = 0; fields[i].name; i++) {
            fputs(pgw_comma(i), file);
            write_field(file, &fields[i], pgw_field_get(&fields[i], &model->parameters));
        }
        fputc('}', file);
    }
    fputs("},\n", file);
}

static void write_parameters(pgw_model_writer *writer)
{
    const pgw_model *model = writer->model;
    FILE *file = writer->file;
    uint32_t classes = model->objective->task == PGW_MULTICLASS ? model->outputs : 0;
    locale_t host_locale = uselocale(writer->c_locale);

    write_objective(file, model);
    /* Before 3.1, XGBoost takes a base_score of more than nine digits for 0.5, and is silent. */
    fprintf(file,
            "\"learner_model_param\":{\"base_score\":\"%.8e\",\"num_feature\":\"%u\","
            "\"num_class\":\"%u\",\"num_target\":\"%u\",\"boost_from_average\":\"1\"},\n",
            model->base_score, pgw_schema_features(model->schema), classes,
            classes ? 1 : model->outputs);
    uselocale(host_locale);
}

static pgw_status write_model(pgw_model_writer *writer)
{
    const pgw_record *record = &writer->model->record;
    FILE *file = writer->file;

    fputs(OPENING, file);
    PGW_TRY(write_own_attribute(writer));
    if (record->cut)
        fprintf(file, ",\"best_iteration\":\"%u\",\"best_score\":\"%s\"", record->best_round,
                pgw_word_of_real(record->best_score, writer->c_locale).text);
    fputs("},\n", file);
    PGW_TRY(pgw_model_write_features(writer));
    write_parameters(writer);
    PGW_TRY(write_booster(writer));
    fputs("}}\n", file);
    return PGW_OK;
}

static pgw_status begin_writing(pgw_model_writer *writer)
{
    writer->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return writer->c_locale ? PGW_OK : write_failed(writer);
}

static void end_writing(pgw_model_writer *writer)
{
    freelocale(writer->c_locale);
    pgw_tree_clear(&writer->tree);
    pgw_free(writer->parents);
}

static pgw_status fill_file(void *context, FILE *file, const char *path, pgw_error *error)
{
    pgw_model_writer *writer = context;

    writer->file = file;
    writer->path = path;
    writer->error = error;
    PGW_TRY(begin_writing(writer));

    pgw_status status = write_model(writer);

    end_writing(writer);
    return status;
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
    pgw_status status;

    PGW_TRY(begin_writing(&self.writer));
    self.writer.file = fopencookie(&self, "w", (cookie_io_functions_t){.write = append_printed});
    if (self.writer.file) {
        status = write_next_tree(&self.writer, &printed->position, printed->count++);
        fclose(self.writer.file);
    } else {
        status = write_failed(&self.writer);
    }
    end_writing(&self.writer);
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
