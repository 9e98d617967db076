/* Reads the trees of a model file, and checks all that prediction will rely on. */
#include "model/format.h"

#include <inttypes.h>
#include <string.h>

typedef union entry {
    int32_t integer;
    float real;
} entry;

typedef struct tree_loader {
    pgw_json *json;
    pgw_model *model;

    /* The tree being read: as the file has it, and as the model will. */
    entry *arrays[PGW_TREE_ARRAYS];
    uint32_t lengths[PGW_TREE_ARRAYS];
    pgw_tree tree;
} tree_loader;

static pgw_status read_array(tree_loader *loader, pgw_tree_array array)
{
    pgw_json *json = loader->json;
    bool real = array >= PGW_SPLIT_CONDITIONS && array <= PGW_SUM_HESSIAN;
    int32_t least = array == PGW_LEFT_CHILDREN || array == PGW_RIGHT_CHILDREN ? -1 : 0;
    int32_t most = array == PGW_DEFAULT_LEFT || array == PGW_SPLIT_TYPE ? 1 : INT32_MAX;
    pgw_json_list list;

    PGW_TRY(pgw_json_enter(json, '[', &list));
    while (pgw_json_more(json, &list)) {
        if (list.count == INT32_MAX)
            return PGW_JSON_FAIL(json, "%s is too long", pgw_tree_array_keys[array]);
        PGW_TRY(pgw_grow(json->engine, &loader->arrays[array], list.count, sizeof(entry), "a tree",
                         json->error));
        entry *last = &loader->arrays[array][list.count - 1];

        PGW_TRY(real ? pgw_json_float(json, &last->real)
                     : pgw_json_integer(json, least, most, &last->integer));
    }
    loader->lengths[array] = (uint32_t)list.count;
    return pgw_json_leave(json, &list);
}

static pgw_status read_node_count(tree_loader *loader)
{
    pgw_json *json = loader->json;
    pgw_json_list members;
    int32_t count = 0;

    PGW_TRY(pgw_json_enter(json, '{', &members));
    while (pgw_json_more(json, &members)) {
        PGW_TRY(pgw_json_key(json));
        if (strcmp(json->text, "num_nodes") == 0)
            PGW_TRY(pgw_json_integer(json, 1, INT32_MAX, &count));
        else
            PGW_TRY(pgw_json_skip(json));
    }
    loader->tree.node_count = (uint32_t)count;
    return pgw_json_leave(json, &members);
}

static pgw_status read_tree_member(tree_loader *loader)
{
    pgw_json *json = loader->json;
    int32_t id = (int32_t)loader->model->tree_count;

    PGW_TRY(pgw_json_key(json));
    for (pgw_tree_array array = 0; array < PGW_TREE_ARRAYS; array++) {
        if (strcmp(json->text, pgw_tree_array_keys[array]) == 0)
            return read_array(loader, array);
    }
    if (strcmp(json->text, "tree_param") == 0)
        return read_node_count(loader);
    if (strcmp(json->text, "id") == 0)
        return pgw_json_integer(json, id, id, &id);
    return pgw_json_skip(json);
}

static pgw_status bad_tree(const tree_loader *loader, const char *subject, const char *fault)
{
    return PGW_FAIL(loader->json->error, PGW_ERR_DAMAGED, "%s is damaged: tree %" PRIu64 ": %s %s",
                    loader->json->path, loader->model->tree_count, subject, fault);
}

static pgw_status bad_node(const tree_loader *loader, uint32_t index, const char *fault)
{
    char subject[24];

    snprintf(subject, sizeof subject, "node %u", index);
    return bad_tree(loader, subject, fault);
}

static pgw_status check_lengths(const tree_loader *loader)
{
    if (loader->tree.node_count == 0)
        return bad_tree(loader, "num_nodes", "is missing");
    for (pgw_tree_array array = 0; array < PGW_CATEGORIES; array++) {
        uint32_t wanted = array < PGW_CATEGORIES_NODES ? loader->tree.node_count
                                                       : loader->lengths[PGW_CATEGORIES_NODES];

        if (loader->lengths[array] != wanted)
            return bad_tree(loader, pgw_tree_array_keys[array], "has the wrong length");
    }
    return PGW_OK;
}

/* An entry of an integer array; the -1 of a leaf's children becomes PGW_NONE. */
static uint32_t integer_at(const tree_loader *loader, pgw_tree_array array, uint32_t index)
{
    return (uint32_t)loader->arrays[array][index].integer;
}

/* Parents and children name each other, and children come later: so the nodes form one tree. */
static pgw_status check_links(const tree_loader *loader, uint32_t index)
{
    uint32_t left = integer_at(loader, PGW_LEFT_CHILDREN, index);
    uint32_t right = integer_at(loader, PGW_RIGHT_CHILDREN, index);
    uint32_t parent = integer_at(loader, PGW_PARENTS, index);

    if (index == 0 ? parent != PGW_ROOT_PARENT
                   : parent >= index || (integer_at(loader, PGW_LEFT_CHILDREN, parent) != index &&
                                         integer_at(loader, PGW_RIGHT_CHILDREN, parent) != index))
        return bad_node(loader, index, "is not the child of its parent");
    if (left == PGW_NONE && right == PGW_NONE)
        return PGW_OK;
    if (left <= index || left >= loader->tree.node_count - 1 || right != left + 1)
        return bad_node(loader, index, "does not have two adjacent children after it");
    if (integer_at(loader, PGW_PARENTS, left) != index ||
        integer_at(loader, PGW_PARENTS, right) != index)
        return bad_node(loader, index, "is not the parent of its children");
    return PGW_OK;
}

/* Gives a node the codes of the tree's categorical split number `split`. */
static pgw_status attach_categories(tree_loader *loader, uint32_t index, uint32_t split)
{
    pgw_tree *tree = &loader->tree;
    pgw_node *node = &tree->nodes[index];
    uint32_t known = pgw_schema_categories(loader->model->schema, node->feature);
    uint32_t start = tree->category_count;

    if (split == loader->lengths[PGW_CATEGORIES_NODES] ||
        integer_at(loader, PGW_CATEGORIES_NODES, split) != index)
        return bad_node(loader, index, "is not in its place in categories_nodes");
    node->category_start = start;
    node->category_count = integer_at(loader, PGW_CATEGORIES_SIZES, split);
    if (integer_at(loader, PGW_CATEGORIES_SEGMENTS, split) != start || node->category_count == 0 ||
        node->category_count > loader->lengths[PGW_CATEGORIES] - start)
        return bad_node(loader, index, "has a wrong segment of categories");

    tree->category_count += node->category_count;
    for (uint32_t k = start; k < tree->category_count; k++) {
        tree->categories[k] = integer_at(loader, PGW_CATEGORIES, k);
        if (tree->categories[k] >= known)
            return bad_node(loader, index, "lists a category that its feature lacks");
        if (k > start && tree->categories[k] <= tree->categories[k - 1])
            return bad_node(loader, index, "lists categories out of order");
    }
    return PGW_OK;
}

static pgw_status build_node(tree_loader *loader, uint32_t index, uint32_t *categorical_splits)
{
    pgw_node *node = &loader->tree.nodes[index];
    uint32_t left = integer_at(loader, PGW_LEFT_CHILDREN, index);
    bool categorical = integer_at(loader, PGW_SPLIT_TYPE, index);

    PGW_TRY(check_links(loader, index));
    *node = (pgw_node){
        .value = loader->arrays[PGW_SPLIT_CONDITIONS][index].real,
        .weight = loader->arrays[PGW_BASE_WEIGHTS][index].real,
        .hessian = loader->arrays[PGW_SUM_HESSIAN][index].real,
    };
    if (left == PGW_NONE)
        return PGW_OK;
    node->left = left;
    node->feature = integer_at(loader, PGW_SPLIT_INDICES, index);
    node->gain = loader->arrays[PGW_LOSS_CHANGES][index].real;
    node->missing_left = integer_at(loader, PGW_DEFAULT_LEFT, index);
    if (node->feature >= pgw_schema_features(loader->model->schema))
        return bad_node(loader, index, "splits on a feature that the model lacks");
    if (!categorical)
        return PGW_OK;
    return attach_categories(loader, index, (*categorical_splits)++);
}

static pgw_status read_tree(tree_loader *loader)
{
    pgw_json *json = loader->json;
    pgw_tree *tree = &loader->tree;
    uint32_t categorical_splits = 0;
    pgw_json_list members;

    memset(loader->lengths, 0, sizeof loader->lengths);
    tree->output = pgw_tree_output(loader->model, loader->model->tree_count);
    tree->node_count = 0;
    tree->category_count = 0;
    PGW_TRY(pgw_json_enter(json, '{', &members));
    while (pgw_json_more(json, &members))
        PGW_TRY(read_tree_member(loader));
    PGW_TRY(pgw_json_leave(json, &members));

    PGW_TRY(check_lengths(loader));
    PGW_TRY(pgw_grow(json->engine, &tree->nodes, tree->node_count, sizeof(pgw_node), "a tree",
                     json->error));
    PGW_TRY(pgw_grow(json->engine, &tree->categories, loader->lengths[PGW_CATEGORIES],
                     sizeof(uint32_t), "a tree", json->error));
    for (uint32_t i = 0; i < tree->node_count; i++)
        PGW_TRY(build_node(loader, i, &categorical_splits));
    if (categorical_splits != loader->lengths[PGW_CATEGORIES_NODES] ||
        tree->category_count != loader->lengths[PGW_CATEGORIES])
        return bad_tree(loader, "some categories", "belong to no split");
    return pgw_model_append(loader->model, tree, json->error);
}

static pgw_status read_trees(tree_loader *loader, uint32_t count)
{
    pgw_json *json = loader->json;
    pgw_json_list list;

    PGW_TRY(pgw_json_enter(json, '[', &list));
    while (pgw_json_more(json, &list)) {
        PGW_TRY(pgw_progress(json->engine, "loading trees", list.count - 1,
                             count == PGW_NONE ? 0 : count, json->error));
        PGW_TRY(read_tree(loader));
    }
    if (count != PGW_NONE && list.count != count)
        return PGW_JSON_FAIL(json, "%" PRIu64 " trees, but num_trees is %u", list.count, count);
    return pgw_json_leave(json, &list);
}

pgw_status pgw_model_load_trees(pgw_model *model, pgw_json *json, uint32_t count)
{
    tree_loader loader = {.json = json, .model = model};
    pgw_status status = read_trees(&loader, count);

    for (pgw_tree_array array = 0; array < PGW_TREE_ARRAYS; array++)
        pgw_free(loader.arrays[array]);
    pgw_tree_clear(&loader.tree);
    return status;
}
