/* Model files and prediction, on trees that are built by hand or at random rather than trained. */
#include "boost/math/arithmetic.h"
#include "boost/model/format.h"
#include "support/objectives.h"
#include "support/support.h"

#include <float.h>
#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static pgw_engine *engine;

static pgw_schema *make_schema(uint32_t features, const char *const *names)
{
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, features, &schema, &test_error));
    for (; names && *names; names++)
        ASSERT_OK(pgw_schema_add_name(schema, *names, &test_error));
    return schema;
}

static void add_categories(pgw_schema *schema, uint32_t feature, const char *const *names)
{
    for (; *names; names++)
        ASSERT_OK(
            pgw_schema_add_category(schema, feature, *names, strlen(*names), NULL, &test_error));
}

/* Takes over the schema. */
static pgw_model *make_model(pgw_schema *schema, test_objective objective, uint32_t outputs,
                             float base_score)
{
    pgw_model *model;

    ASSERT_OK(pgw_model_create(engine, schema, objective_of(objective), outputs, base_score, &model,
                               &test_error));
    pgw_schema_release(schema);
    return model;
}

/* Each tree owns a decimal digit of the prediction, which shows where a row went in it. */
static pgw_model *make_shop_model(void)
{
    pgw_schema *schema = make_schema(3, NAMES("size", "colour", "shelf"));
    uint32_t codes[] = {0, 2, 7};
    pgw_node trees[3][5] = {
        {{.left = 1, .feature = 0, .value = 1.5F, .gain = 0.1F},
         {.left = 3, .feature = 0, .value = -FLT_MAX, .missing_left = 1},
         {.value = 1},
         {.value = 2},
         {.value = 3}},
        {{.left = 1, .feature = 1, .value = -FLT_MAX, .missing_left = 1},
         {.value = 10},
         {.left = 3, .feature = 1, .category_count = 2},
         {.value = 20},
         {.value = 30}},
        {{.left = 1, .feature = 2, .category_start = 2, .category_count = 1},
         {.value = 100},
         {.value = 200}},
    };

    add_categories(schema, 1, NAMES("blue", "green", "red"));
    ASSERT_OK(pgw_schema_set_categorical(schema, 2, 9, &test_error));
    ASSERT_OK(pgw_schema_set_roles(schema, "price", NULL, &test_error));

    pgw_model *model = make_model(schema, PGW_SQUARED_ERROR, 1, 0.5F);

    for (int i = 0; i < 3; i++) {
        pgw_tree tree = {0, i < 2 ? 5 : 3, 3, trees[i], codes};

        ASSERT_OK(pgw_model_append(model, &tree, &test_error));
    }
    return model;
}

/* Few distinct values, so that rows often sit on a threshold. */
static float random_value(uint64_t *seed)
{
    static const float values[] = {-FLT_MAX, -2.5F, -1, -0.0F, 0, FLT_TRUE_MIN, 0.1F, 1, FLT_MAX};

    return values[test_random(seed) % (sizeof values / sizeof *values)];
}

/* Adds trees of uneven depth. Feature 0 is split by category if the schema allows it. */
static void add_random_trees(pgw_model *model, uint32_t count, uint32_t node_count, uint64_t seed)
{
    uint32_t codes[] = {0, 1, 3, 4, 6};
    pgw_node *nodes = calloc(node_count, sizeof *nodes);

    for (uint32_t t = 0; t < count; t++) {
        pgw_tree tree = {t % model->outputs, 1, 5, nodes, codes};

        for (uint32_t i = 0; i < tree.node_count; i++) {
            pgw_node *node = &nodes[i];

            *node = (pgw_node){.value = test_normal(&seed), .weight = 1e-7F, .hessian = 3e10F};
            if (tree.node_count + 2 > node_count || (i > 8 && test_uniform(&seed) < 0.1))
                continue;
            node->left = tree.node_count;
            tree.node_count += 2;
            node->feature = test_random(&seed) % pgw_schema_features(model->schema);
            node->value = random_value(&seed);
            node->missing_left = test_random(&seed) % 2;
            if (pgw_schema_is_categorical(model->schema, node->feature)) {
                node->category_start = test_random(&seed) % 2;
                node->category_count = 1 + test_random(&seed) % 4;
            }
        }
        ASSERT_OK(pgw_model_append(model, &tree, &test_error));
    }
    free(nodes);
}

static void save_and_close(pgw_model *model, const char *path)
{
    ASSERT_OK(pgw_model_save(model, path, &test_error));
    pgw_model_close(model);
}

static void assert_resaves_as(const char *path, const char *original)
{
    pgw_model *model;

    ASSERT_OK(pgw_model_load(engine, path, &model, &test_error));
    save_and_close(model, "again.json");

    char *before = test_read_file(original, NULL);
    char *after = test_read_file("again.json", NULL);

    ck_assert(strcmp(before, after) == 0);
    free(before);
    free(after);
}

START_TEST(a_model_survives_its_file_and_a_key_sorter)
{
    engine = test_engine(16 * MIB);

    pgw_schema *schema = make_schema(12, NULL);
    test_objective objective = (test_objective)_i;

    ASSERT_OK(pgw_schema_set_categorical(schema, 2, 7, &test_error));
    add_categories(schema, 11, NAMES("a", "b", "c", "d", "e", "f", "g"));
    add_categories(schema, PGW_LABEL, NAMES("x", "y", "z"));

    pgw_model *model = make_model(schema, objective, objective == PGW_SOFTPROB ? 3 : 1, 0.3F);

    add_random_trees(model, 6, 41, 1);
    save_and_close(model, "model.json");
    assert_resaves_as("model.json", "model.json");

    json_t *document = json_load_file("model.json", JSON_REJECT_DUPLICATES, NULL);

    ck_assert_ptr_nonnull(document);
    ck_assert_int_eq(json_dump_file(document, "sorted.json", JSON_INDENT(2) | JSON_SORT_KEYS), 0);
    assert_resaves_as("sorted.json", "model.json");
    json_decref(document);
    test_engine_close(engine);
}
END_TEST

START_TEST(hostile_names_come_back_unchanged)
{
    const char *const *names = NAMES("", "\"],\"trees\":[", "back\\", "\\b\\f", "\b\f\n\t\x1b[2J",
                                     "größe 日本 \xf0\x9f\x8c\xb2", "%s%n", "null", "7");
    pgw_model *model;

    engine = test_engine(16 * MIB);

    pgw_schema *schema = make_schema(9, names);

    add_categories(schema, 4, names);
    add_categories(schema, PGW_LABEL, names);
    ASSERT_OK(pgw_schema_set_roles(schema, names[7], names[1], &test_error));
    save_and_close(make_model(schema, PGW_SOFTPROB, 9, 0), "model.json");

    ASSERT_OK(pgw_model_load(engine, "model.json", &model, &test_error));
    for (uint32_t i = 0; names[i]; i++) {
        ck_assert_str_eq(pgw_schema_name(model->schema, i), names[i]);
        ck_assert_str_eq(pgw_schema_category(model->schema, 4, i), names[i]);
        ck_assert_str_eq(pgw_schema_category(model->schema, PGW_LABEL, i), names[i]);
    }
    ck_assert_str_eq(pgw_schema_label(model->schema), names[7]);
    ck_assert_str_eq(pgw_schema_weight(model->schema), names[1]);
    pgw_model_close(model);

    /* XGBoost cannot read the short escapes for these two. */
    char *text = test_read_file("model.json", NULL);

    ck_assert_ptr_nonnull(strstr(text, "\"\\u0008\\u000C\\n"));
    free(text);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_decimal_comma_in_the_host_changes_nothing)
{
    char text[8];

    engine = test_engine(16 * MIB);
    save_and_close(make_shop_model(), "model.json");
    test_use_german_numbers();
    assert_resaves_as("model.json", "model.json");
    snprintf(text, sizeof text, "%.1f", 0.5);
    ck_assert_str_eq(text, "0,5");
    test_engine_close(engine);
}
END_TEST

/* A string within the "pagewood" attribute. */
#define INNER(text) "\\\"" text "\\\""

static const struct {
    const char *sound;
    const char *changed;
    pgw_status status;
    const char *message;
} faults[] = {
    {"{\"version\"", "a,b\n1,2\n", PGW_ERR_FOREIGN, "not a Pagewood model"},
    {"\"pagewood\"", "\"other\"", PGW_ERR_FOREIGN, "not a Pagewood model"},
    {INNER("format") ":2", INNER("format") ":3", PGW_ERR_VERSION, "newer"},
    {INNER("format") ":2", INNER("format") ":3.0", PGW_ERR_VERSION, "has model format 3,"},
    {"{\"version\":[1", "\xEF\xBB\xBF{\"version\":[3", PGW_ERR_FOREIGN, "XGBoost has written it"},
    {INNER("format") ":2", INNER("format") ":1.5", PGW_ERR_DAMAGED, "not an integer"},
    {"}\"},", "}}\"},", PGW_ERR_DAMAGED, "expected '\"'"},
    {"}\"},", "\"},", PGW_ERR_DAMAGED, "expected '}'"},
    {"[1.5,", "[1.6,", PGW_ERR_DAMAGED, "checksum"},
    {",200.0]", ",201.0]", PGW_ERR_DAMAGED, "checksum"},
    {"5.00000000e-01", "5.00000000e-02", PGW_ERR_DAMAGED, "checksum"},
    {"reg:squarederror", "binary:logistic", PGW_ERR_DAMAGED, "checksum"},
    {"green", "grean", PGW_ERR_DAMAGED, "checksum"},
    {"shelf", "shell", PGW_ERR_DAMAGED, "checksum"},
    {INNER("2") ":9", INNER("2") ":8", PGW_ERR_DAMAGED, "checksum"},
    {"reg:squarederror", "survival:cox", PGW_ERR_VERSION, "survival:cox"},
    {"reg:squarederror\"",
     "reg:quantileerror\",\"quantile_loss_param\":{\"quantile_alpha\":\"[0.1,0.9]\"}",
     PGW_ERR_DAMAGED, "does not match num_target"},
    {"reg:squarederror\"",
     "reg:quantileerror\",\"quantile_loss_param\":{\"quantile_alpha\":\"[2]\"}", PGW_ERR_DAMAGED,
     "quantile_alpha is not above 0"},
    {"reg:squarederror", "rank:ndcg", PGW_ERR_DAMAGED, "lambdarank_pair_method"},
    {"]}}}}", "]}}}}{}", PGW_ERR_DAMAGED, "more after"},
    {"\"base_score\"", "\"other\"", PGW_ERR_DAMAGED, "base_score"},
    {"\"num_trees\":\"3\"", "\"num_trees\":\"4\"", PGW_ERR_DAMAGED, "num_trees"},
    {"\"tree_info\":[0,0", "\"tree_info\":[0,1", PGW_ERR_DAMAGED, "from 0 to 0"},
    {"\"id\":1", "\"id\":2", PGW_ERR_DAMAGED, "from 1 to 1"},
    {"shelf", "size", PGW_ERR_DAMAGED, "two features"},
    {"," INNER("shelf"), "", PGW_ERR_DAMAGED, "2 names for 3"},
    {"green", "blue", PGW_ERR_DAMAGED, "two categories"},
    {"green", "gr\\\\u0000", PGW_ERR_DAMAGED, "at byte"},
    {INNER("2") ":9", INNER("3") ":9", PGW_ERR_DAMAGED, "number of a feature"},
    {INNER("2") ":9", INNER("2") ":7", PGW_ERR_DAMAGED, "tree 2: node 0 lists a category"},
    {"\"num_nodes\":\"5\"", "\"num_nodes\":\"2000000000\"", PGW_ERR_DAMAGED, "wrong length"},
    {"\"left_children\":[1,3", "\"left_children\":[1,1", PGW_ERR_DAMAGED, "adjacent"},
    {"\"right_children\":[2,4", "\"right_children\":[2,5", PGW_ERR_DAMAGED, "adjacent"},
    {"647,0,0,1,1]", "647,0,0,1,2]", PGW_ERR_DAMAGED, "parent"},
    {"\"split_indices\":[0", "\"split_indices\":[3", PGW_ERR_DAMAGED, "feature"},
    {"[1.5,", "[1e39,", PGW_ERR_DAMAGED, "finite"},
    {"\"categories\":[0,2]", "\"categories\":[2,0]", PGW_ERR_DAMAGED, "out of order"},
    {"\"categories_sizes\":[2]", "\"categories_sizes\":[3]", PGW_ERR_DAMAGED, "segment"},
    {"\"categories_nodes\":[2]", "\"categories_nodes\":[1]", PGW_ERR_DAMAGED, "categories_nodes"},
};

START_TEST(each_fault_in_a_file_is_named)
{
    pgw_model *model;

    engine = test_engine(16 * MIB);
    save_and_close(make_shop_model(), "model.json");

    char *text = test_read_file("model.json", NULL);
    const char *place = strstr(text, faults[_i].sound);
    FILE *file = fopen("bad.json", "w");

    ck_assert_ptr_nonnull(place);
    fprintf(file, "%.*s%s%s", (int)(place - text), text, faults[_i].changed,
            place + strlen(faults[_i].sound));
    fclose(file);
    ASSERT_FAILS(pgw_model_load(engine, "bad.json", &model, &test_error), faults[_i].status,
                 faults[_i].message);
    ck_assert_ptr_nonnull(strstr(test_error.message, "bad.json"));
    ck_assert_ptr_null(model);
    free(text);
    test_engine_close(engine);
}
END_TEST

START_TEST(no_cut_or_changed_byte_gets_past_the_checks_unsafely)
{
    size_t length;

    engine = test_engine(16 * MIB);

    pgw_model *model = make_shop_model();
    uint64_t checksum = pgw_model_checksum(model);

    save_and_close(model, "model.json");

    char *text = test_read_file("model.json", &length);

    for (size_t at = 0; at + 1 < length; at++) {
        test_write_file("cut.json", text, at);
        ASSERT(pgw_model_load(engine, "cut.json", &model, NULL) != PGW_OK, "cut at %zu", at);
        unlink("cut.json");

        /* What is there only for other programs may change, and must leave the same model. */
        text[at] ^= 1;
        test_write_file("changed.json", text, length);
        text[at] ^= 1;
        if (pgw_model_load(engine, "changed.json", &model, &test_error) == PGW_OK) {
            ASSERT(pgw_model_checksum(model) == checksum, "changed at %zu", at);
            save_and_close(model, "/dev/null");
        } else {
            ASSERT(strstr(test_error.message, "changed.json"), "%s", test_error.message);
        }
        unlink("changed.json");
    }
    free(text);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_failed_save_leaves_the_old_file_and_nothing_else)
{
    struct rlimit limit;
    struct stat link;
    glob_t debris;

    engine = test_engine(16 * MIB);

    pgw_model *model = make_shop_model();

    test_write_file("model.json", "old", 3);
    ck_assert_int_eq(symlink("model.json", "link.json"), 0);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});

    pgw_status status = pgw_model_save(model, "link.json", &test_error);

    setrlimit(RLIMIT_FSIZE, &limit);
    ASSERT_FAILS(status, PGW_ERR_IO, "/model.json: File too large");
    ck_assert_int_eq(glob(".*pagewood*", 0, NULL, &debris), GLOB_NOMATCH);

    char *text = test_read_file("model.json", NULL);

    ck_assert_str_eq(text, "old");
    free(text);
    save_and_close(model, "link.json");
    ck_assert(lstat("link.json", &link) == 0 && S_ISLNK(link.st_mode));
    assert_resaves_as("model.json", "model.json");
    test_engine_close(engine);
}
END_TEST

START_TEST(a_huge_dictionary_and_tree_load_in_128_megabytes)
{
    engine = test_engine(128 * MIB);

    pgw_schema *schema = make_schema(5, NULL);

    for (uint32_t code = 0; code < 1000000; code++) {
        char name[24];

        snprintf(name, sizeof name, "customer-%u", code);
        add_categories(schema, 0, NAMES(name));
    }

    pgw_model *model = make_model(schema, PGW_SQUARED_ERROR, 1, 0);

    add_random_trees(model, 1, 500001, 2);
    ck_assert_uint_gt(model->tree_bytes, 500000 * sizeof(pgw_node));
    save_and_close(model, "model.json");
    assert_resaves_as("model.json", "model.json");
    test_engine_close(engine);
}
END_TEST

/* Takes over the schema, which may be NULL. */
static pgw_dataset *make_dataset(pgw_schema *schema, const pgw_batch *batch, uint32_t page_rows)
{
    pgw_build_options options = {.raw_only = true, .schema = schema, .page_rows = page_rows};
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_schema_release(schema);
    return dataset;
}

typedef struct collector {
    float *values;
    uint64_t rows;
    uint32_t outputs;
} collector;

static pgw_status collect(void *context, uint64_t base_row, uint32_t rows, const float *values,
                          pgw_error *error)
{
    collector *sink = context;

    if (base_row != sink->rows)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "rows are out of order");
    memcpy(sink->values + base_row * sink->outputs, values, sizeof(float) * rows * sink->outputs);
    sink->rows += rows;
    return PGW_OK;
}

/* Closes the dataset. */
static pgw_status predict(const pgw_model *model, pgw_dataset *dataset, bool margins, float *values)
{
    collector sink = {values, 0, model->outputs};
    pgw_status status = pgw_predict(
        model, dataset, &(pgw_predict_options){margins, collect, .context = &sink}, &test_error);

    ck_assert(status != PGW_OK || sink.rows == pgw_dataset_info(dataset)->rows);
    pgw_dataset_close(dataset);
    return status;
}

START_TEST(features_and_categories_are_matched_by_name)
{
    engine = test_engine(32 * MIB);

    pgw_model *model = make_shop_model();
    pgw_schema *schema = make_schema(4, NAMES("shelf", "extra", "colour", "size"));
    const float rows[][4] = {{0, 5, 0, 1.5F}, {1, 5, 1, 1.4F}, {2, 5, 2, NAN}, {3, 5, 3, -FLT_MAX}};
    float values[4];

    add_categories(schema, 0, NAMES("7", "3", "9", "top"));
    add_categories(schema, 2, NAMES("red", "green", "mauve", "blue"));
    ASSERT_OK(predict(model, make_dataset(schema, &(pgw_batch){4, 4, .values = *rows}, 0), false,
                      values));
    ck_assert_float_eq(values[0], 231.5F);
    ck_assert_float_eq(values[1], 123.5F);
    ck_assert_float_eq(values[2], 211.5F); /* all missing: 9 is past the shelves, mauve is new */
    ck_assert_float_eq(values[3], 233.5F);
    pgw_model_close(model);
    test_engine_close(engine);
}
END_TEST

START_TEST(other_data_is_matched_by_position_or_refused)
{
    const float row[] = {1, 0, 0};
    pgw_batch one = {1, 1, .values = row};
    pgw_batch two = {1, 2, .values = row};
    pgw_batch three = {1, 3, .values = row};
    float value;

    engine = test_engine(32 * MIB);

    pgw_model *model = make_shop_model();
    pgw_schema *renamed = make_schema(3, NAMES("f1", "f2", "f3"));

    add_categories(renamed, 1, NAMES("green"));
    ASSERT_OK(pgw_schema_set_categorical(renamed, 2, 1, &test_error));
    ASSERT_OK(predict(model, make_dataset(renamed, &three, 0), false, &value));
    ck_assert_float_eq(value, 123.5F);
    ASSERT_OK(predict(model, make_dataset(NULL, &one, 0), false, &value));
    ck_assert_float_eq(value, 213.5F);

    ASSERT_FAILS(predict(model, make_dataset(NULL, &three, 0), false, &value), PGW_ERR_INPUT,
                 "\"colour\" is categorical in the model but numeric");
    ASSERT_FAILS(predict(model, make_dataset(make_schema(2, NAMES("size", "colour")), &two, 0),
                         false, &value),
                 PGW_ERR_INPUT, "no feature \"shelf\"");
    ASSERT_FAILS(predict(model,
                         make_dataset(make_schema(3, NAMES("colour", "size", "c")), &three, 0),
                         false, &value),
                 PGW_ERR_INPUT, "give its columns the model's names");
    pgw_model_close(model);
    test_engine_close(engine);
}
END_TEST

/* The rule of the model file, stated plainly. */
static float leaf_for(const pgw_tree *tree, const float *row)
{
    const pgw_node *node = tree->nodes;

    while (node->left) {
        float value = row[node->feature];
        bool right = !node->category_count && value >= node->value;

        for (uint32_t k = 0; k < node->category_count; k++)
            right |= value == (float)tree->categories[node->category_start + k];
        node = &tree->nodes[node->left + (isnan(value) ? !node->missing_left : right)];
    }
    return node->value;
}

static float *plain_margins(const pgw_model *model, const pgw_batch *batch)
{
    float *margins = calloc(batch->rows * model->outputs, sizeof(float));
    pgw_tree tree = {0};

    for (uint64_t i = 0; i < batch->rows * model->outputs; i++)
        margins[i] = which_objective(model->objective) == PGW_LOGISTIC
                         ? pgw_logit(model->base_score)
                         : model->base_score;
    for (uint64_t position = 0; position < model->tree_bytes;) {
        ASSERT_OK(pgw_model_read(model, &position, &tree, &test_error));
        for (uint64_t row = 0; row < batch->rows; row++)
            margins[row * model->outputs + tree.output] +=
                leaf_for(&tree, (const float *)batch->values + row * batch->features);
    }
    pgw_tree_clear(&tree);
    return margins;
}

static const struct {
    test_objective objective;
    uint32_t outputs, features, trees, nodes, page_rows;
    double present; /* in the later rows; the first hundred are nearly full */
} shapes[] = {
    {PGW_SQUARED_ERROR, 1, 6, 0, 1, 0, 0.9},     /* no trees */
    {PGW_SQUARED_ERROR, 1, 6, 3, 1, 0, 0.9},     /* no splits */
    {PGW_LOGISTIC, 1, 6, 20, 101, 7, 0.9},       /* blocks that span pages */
    {PGW_SOFTPROB, 5, 2000, 20, 801, 100, 0.02}, /* dense pages, then sparse ones */
    {PGW_SOFTPROB, 1500, 6, 1500, 3, 0, 0.9},    /* margins of a page exceed the budget */
    {PGW_SOFTPROB, 3, 30, 150, 8001, 300, 0.9},  /* trees exceed the budget */
};

static void assert_probabilities(const pgw_model *model, const float *margins, const float *values)
{
    double sum = which_objective(model->objective) == PGW_LOGISTIC ? 1 : 0;

    for (uint32_t k = 0; k < model->outputs; k++)
        sum += exp((double)margins[k]);
    for (uint32_t k = 0; k < model->outputs; k++)
        ASSERT(fabs(values[k] - exp((double)margins[k]) / sum) < 1e-6, "output %u", k);
}

START_TEST(predictions_equal_a_plain_walk_to_the_bit)
{
    const uint32_t rows = 3001;
    const uint32_t features = shapes[_i].features;
    const size_t count = (size_t)rows * shapes[_i].outputs;
    float *cells = calloc((size_t)rows * features, sizeof(float));
    float *values = calloc(count, sizeof(float));
    pgw_batch batch = {rows, features, .values = cells};
    uint64_t seed = 3;

    engine = test_engine(17 * MIB);

    pgw_schema *schema = make_schema(features, NULL);

    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 8, &test_error));

    pgw_model *model = make_model(schema, shapes[_i].objective, shapes[_i].outputs, 0.25F);

    add_random_trees(model, shapes[_i].trees, shapes[_i].nodes, 4);
    for (size_t i = 0; i < (size_t)rows * features; i++) {
        cells[i] = i % features ? random_value(&seed) : (float)(test_random(&seed) % 8);
        if (test_uniform(&seed) > (i / features < 100 ? 0.9 : shapes[_i].present))
            cells[i] = NAN;
    }

    float *margins = plain_margins(model, &batch);

    ASSERT_OK(predict(model, make_dataset(pgw_schema_retain(schema), &batch, shapes[_i].page_rows),
                      true, values));
    ck_assert(memcmp((void *)values, margins, count * sizeof(float)) == 0);
    ASSERT_OK(predict(model, make_dataset(pgw_schema_retain(schema), &batch, 50), false, values));
    for (size_t i = 0; i < count; i += model->outputs) {
        if (which_objective(model->objective) == PGW_SQUARED_ERROR)
            ASSERT(values[i] == margins[i], "row %zu", i);
        else
            assert_probabilities(model, margins + i, values + i);
    }
    free(margins);
    free(values);
    free(cells);
    pgw_model_close(model);
    test_engine_close(engine);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_model_survives_its_file_and_a_key_sorter, 0, PGW_SOFTPROB + 1);
    tcase_add_test(tests, hostile_names_come_back_unchanged);
    tcase_add_test(tests, a_decimal_comma_in_the_host_changes_nothing);
    tcase_add_loop_test(tests, each_fault_in_a_file_is_named, 0, sizeof faults / sizeof *faults);
    tcase_add_test(tests, no_cut_or_changed_byte_gets_past_the_checks_unsafely);
    tcase_add_test(tests, a_failed_save_leaves_the_old_file_and_nothing_else);
    test_add_large(tests, a_huge_dictionary_and_tree_load_in_128_megabytes);
    tcase_add_test(tests, features_and_categories_are_matched_by_name);
    tcase_add_test(tests, other_data_is_matched_by_position_or_refused);
    tcase_add_loop_test(tests, predictions_equal_a_plain_walk_to_the_bit, 0,
                        sizeof shapes / sizeof *shapes);
}
