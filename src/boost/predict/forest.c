/* Compiles trees so that a step down one takes no branch, and walks blocks of rows down them. */
#include "predict/forest.h"

#include <float.h>

static uint32_t count_list_words(const pgw_tree *tree)
{
    uint32_t words = 0;

    for (uint32_t i = 0; i < tree->node_count; i++) {
        const pgw_node *node = &tree->nodes[i];

        if (node->left && node->category_count)
            words += node->category_count + !node->missing_left;
    }
    return words;
}

pgw_status pgw_forest_open(pgw_forest *forest, const pgw_model *model, pgw_error *error)
{
    uint32_t features = pgw_schema_features(model->schema);
    pgw_tree *tree = &forest->tree;

    *forest = (pgw_forest){.model = model};
    PGW_TRY(pgw_alloc(model->engine, &forest->slots, features, sizeof(uint32_t),
                      "the model's features", error));
    for (uint64_t position = 0, done = 0; done < model->tree_count; done++) {
        PGW_TRY(pgw_progress(model->engine, "measuring trees", done, model->tree_count, error));
        PGW_TRY(pgw_model_read(model, &position, tree, error));
        uint64_t bytes = pgw_compiled_bytes(tree->node_count, count_list_words(tree));

        forest->bytes += bytes;
        if (bytes > forest->tree_bytes_max)
            forest->tree_bytes_max = bytes;
        for (uint32_t i = 0; i < tree->node_count; i++) {
            if (tree->nodes[i].left)
                forest->slots[tree->nodes[i].feature] = true;
        }
    }
    for (uint32_t feature = 0; feature < features; feature++)
        forest->slots[feature] = forest->slots[feature] ? forest->slot_count++ : PGW_NONE;
    return PGW_OK;
}

void pgw_forest_close(pgw_forest *forest)
{
    pgw_free(forest->slots);
    pgw_free(forest->shifts);
    pgw_free(forest->group);
    pgw_tree_clear(&forest->tree);
}

pgw_status pgw_forest_reserve(pgw_forest *forest, uint64_t bytes, pgw_error *error)
{
    bytes = bytes < forest->tree_bytes_max ? forest->tree_bytes_max : bytes;
    forest->group_capacity = bytes < forest->bytes ? bytes : forest->bytes;
    return pgw_alloc(forest->model->engine, &forest->group, forest->group_capacity, 1,
                     "the model's trees", error);
}

static float value_of_key(uint32_t key)
{
    uint32_t bits = key >> 31 ? key & INT32_MAX : ~key;
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

float pgw_shift_threshold(float threshold, double shift)
{
    uint32_t low = pgw_order_key(-FLT_MAX);

    if (shift == 0)
        return threshold;
    for (uint32_t high = pgw_order_key(FLT_MAX); low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if ((float)(value_of_key(middle) + shift) < threshold)
            low = middle + 1;
        else
            high = middle;
    }
    return value_of_key(low);
}

float pgw_forest_threshold(const pgw_forest *forest, const pgw_node *split)
{
    return pgw_shift_threshold(split->value,
                               forest->shifts ? forest->shifts[forest->slots[split->feature]] : 0);
}

static pgw_step compile_node(const pgw_forest *forest, uint32_t index, uint32_t *lists,
                             uint32_t *list_words)
{
    const pgw_node *node = &forest->tree.nodes[index];
    pgw_step result = {.left = index, .limit = UINT32_MAX};

    if (!node->left) {
        memcpy(&result.shift, &node->value, sizeof node->value);
        return result;
    }
    result.left = node->left;
    result.slot = forest->slots[node->feature];
    if (!node->category_count) {
        result.shift = !node->missing_left;
        result.limit = pgw_order_key(pgw_forest_threshold(forest, node)) - 1 - result.shift;
        return result;
    }
    result.slot |= PGW_STEP_CATEGORICAL;
    result.limit = *list_words;
    if (!node->missing_left)
        lists[(*list_words)++] = 0;
    for (uint32_t k = 0; k < node->category_count; k++)
        lists[(*list_words)++] =
            pgw_order_key((float)forest->tree.categories[node->category_start + k]);
    result.shift = *list_words - result.limit;
    return result;
}

static void compile_tree(const pgw_forest *forest, pgw_compiled_tree *compiled)
{
    const pgw_tree *tree = &forest->tree;
    pgw_step *steps = compiled->steps;

    *compiled = (pgw_compiled_tree){.output = tree->output, .step_count = tree->node_count};
    /* Until a node's turn comes, its step holds its depth. */
    steps[0].left = 0;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        uint32_t depth = steps[i].left;
        uint32_t left = tree->nodes[i].left;

        if (left)
            steps[left].left = steps[left + 1].left = depth + 1;
        if (depth > compiled->depth)
            compiled->depth = depth;
        steps[i] =
            compile_node(forest, i, (uint32_t *)(steps + tree->node_count), &compiled->list_words);
    }
}

pgw_status pgw_forest_load(pgw_forest *forest, uint64_t position, pgw_error *error)
{
    if (forest->group_bytes && forest->group_start == position)
        return PGW_OK;
    forest->group_start = forest->group_end = position;
    forest->group_bytes = forest->group_steps = 0;
    while (position < forest->model->tree_bytes) {
        pgw_compiled_tree *compiled = (pgw_compiled_tree *)(forest->group + forest->group_bytes);

        PGW_TRY(pgw_model_read(forest->model, &position, &forest->tree, error));
        uint64_t bytes =
            pgw_compiled_bytes(forest->tree.node_count, count_list_words(&forest->tree));

        if (forest->group_bytes + bytes > forest->group_capacity)
            break;
        compile_tree(forest, compiled);
        forest->group_bytes += bytes;
        forest->group_steps += compiled->depth + 1;
        forest->group_end = position;
    }
    return PGW_OK;
}

/* Rows take each level together, so that one row's wait for its node overlaps the others'. */
static inline void descend(const pgw_compiled_tree *tree, bool has_lists, const uint32_t *keys,
                           size_t slots, uint32_t rows, uint32_t *restrict places)
{
    for (uint32_t level = 0; level < tree->depth; level++) {
        const uint32_t *row_keys = keys;

        for (uint32_t row = 0; row < rows; row++, row_keys += slots)
            places[row] = pgw_take_step(tree, has_lists, places[row], row_keys, 1);
    }
}

void pgw_forest_add(const pgw_forest *forest, const uint32_t *keys, uint32_t rows, float *margins)
{
    size_t outputs = forest->model->outputs;

    for (uint64_t offset = 0; offset < forest->group_bytes;) {
        const pgw_compiled_tree *tree = (const pgw_compiled_tree *)(forest->group + offset);
        uint32_t places[PGW_BLOCK_ROWS_MAX] = {0};

        /* The constants give a tree without categorical splits a loop of its own. */
        if (tree->list_words)
            descend(tree, true, keys, forest->slot_count, rows, places);
        else
            descend(tree, false, keys, forest->slot_count, rows, places);
        for (uint32_t row = 0; row < rows; row++)
            margins[row * outputs + tree->output] += pgw_leaf_at(tree, places[row]);
        offset += pgw_compiled_bytes(tree->step_count, tree->list_words);
    }
}
