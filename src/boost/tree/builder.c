#include "tree/builder.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static const char what[] = "the trees of a round";

static float value_of(const pgw_split_rules *rules, float weight)
{
    return weight * ((float)rules->options->eta / (float)rules->options->num_parallel_tree);
}

static pgw_status add_leaf(pgw_engine *engine, pgw_tree_builder *builder,
                           const pgw_split_rules *rules, pgw_weight_range weights, pgw_pair total,
                           pgw_error *error)
{
    float weight = (float)pgw_node_weight(rules, weights, total);
    float value = value_of(rules, weight);

    if (!isfinite(value))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "a leaf's value is too large for float32: scale the "
                        "labels down, lower eta or raise lambda");
    PGW_TRY(
        pgw_grow(engine, &builder->nodes, builder->count + 1, sizeof(pgw_built_node), what, error));
    builder->nodes[builder->count++] = (pgw_built_node){
        .node = {.value = value,
                 .weight = weight,
                 .hessian = (float)fmin((double)total.hess * rules->hess_unit, FLT_MAX)},
    };
    return PGW_OK;
}

pgw_status pgw_builder_reset(pgw_engine *engine, pgw_tree_builder *builder,
                             const pgw_split_rules *rules, pgw_pair total, pgw_error *error)
{
    builder->count = builder->category_count = 0;
    builder->first_unrouted = UINT32_MAX;
    return add_leaf(engine, builder, rules, (pgw_weight_range){-INFINITY, INFINITY}, total, error);
}

static float threshold_of(const pgw_cuts *cuts, const pgw_candidate *split)
{
    if (split->category_count)
        return 0;
    return split->bin ? cuts->values[cuts->offsets[split->feature] + split->bin - 1] : -FLT_MAX;
}

pgw_status pgw_builder_split(pgw_engine *engine, pgw_tree_builder *builder,
                             const pgw_split_rules *rules, uint32_t node, pgw_weight_range weights,
                             pgw_pair total, const pgw_candidate *split, uint32_t *left,
                             pgw_error *error)
{
    uint32_t category_start = split->category_count ? builder->category_count : 0;

    *left = builder->count;
    PGW_TRY(add_leaf(engine, builder, rules, weights, split->left, error));
    PGW_TRY(
        add_leaf(engine, builder, rules, weights, pgw_pair_subtract(total, split->left), error));
    if (split->category_count) {
        PGW_TRY(pgw_grow(engine, &builder->categories,
                         (uint64_t)category_start + split->category_count, sizeof(uint32_t), what,
                         error));
        memcpy(builder->categories + category_start, split->categories,
               split->category_count * sizeof(uint32_t));
        pgw_sort_codes(builder->categories + category_start, split->category_count);
        builder->category_count += split->category_count;
    }

    pgw_built_node *parent = &builder->nodes[node];

    parent->bin = split->bin;
    parent->node.left = parent->children = *left;
    parent->node.feature = split->feature;
    parent->node.value = threshold_of(rules->cuts, split);
    parent->node.gain = (float)fmin(fmax(split->gain, FLT_MIN), FLT_MAX);
    parent->node.category_start = category_start;
    parent->node.category_count = split->category_count;
    parent->node.missing_left = split->missing_left;
    builder->first_unrouted = MIN(builder->first_unrouted, node);
    return PGW_OK;
}

void pgw_builder_prune(pgw_tree_builder *builder, const pgw_split_rules *rules)
{
    for (pgw_built_node *built = builder->nodes; built < builder->nodes + builder->count; built++) {
        if (built->turn || !built->children)
            continue;
        built->node = (pgw_node){.value = value_of(rules, built->node.weight),
                                 .weight = built->node.weight,
                                 .hessian = built->node.hessian};
        builder->nodes[built->children].node = builder->nodes[built->children + 1].node =
            built->node;
    }
}

pgw_status pgw_builder_route(pgw_engine *engine, pgw_tree_builder *builder, pgw_routes *routes,
                             pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &routes->splits, builder->count, sizeof(pgw_split), what, error));
    PGW_TRY(pgw_grow(engine, &routes->values, builder->count, sizeof(float), what, error));
    PGW_TRY(pgw_grow(engine, &routes->categories, builder->category_count, sizeof(uint32_t), what,
                     error));
    if (builder->category_count)
        memcpy(routes->categories, builder->categories, builder->category_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < builder->count; i++) {
        const pgw_node *node = &builder->nodes[i].node;

        routes->values[i] = node->left ? 0 : node->value;
        routes->splits[i] = (pgw_split){
            node->left,         node->feature,        builder->nodes[i].bin,
            node->missing_left, node->category_count, routes->categories + node->category_start};
    }
    routes->count = builder->count;
    routes->category_count = builder->category_count;
    routes->first = MIN(builder->first_unrouted, builder->count);
    builder->first_unrouted = UINT32_MAX;
    return PGW_OK;
}

void pgw_routes_flag_features(const pgw_routes *routes, uint32_t first, bool *features)
{
    for (uint32_t i = first; i < routes->count; i++)
        if (routes->splits[i].left)
            features[routes->splits[i].feature] = true;
}

/* The tree's own array is the queue: a node's children join it when the node is reached. */
static void renumber(const pgw_tree_builder *builder, const pgw_numbering *numbering,
                     float intercept, pgw_tree *tree)
{
    tree->nodes[tree->node_count++] = builder->nodes[0].node;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        pgw_node *node = &tree->nodes[i];

        if (!node->left) {
            node->value += intercept;
            continue;
        }
        tree->nodes[tree->node_count] = builder->nodes[node->left].node;
        tree->nodes[tree->node_count + 1] = builder->nodes[node->left + 1].node;
        node->left = tree->node_count;
        tree->node_count += 2;
        if (node->category_count) {
            memcpy(tree->categories + tree->category_count,
                   builder->categories + node->category_start,
                   node->category_count * sizeof(uint32_t));
            node->category_start = tree->category_count;
            tree->category_count += node->category_count;
        }
        pgw_renumber_split(numbering, node, tree->categories);
    }
}

pgw_status pgw_builder_finish(const pgw_tree_builder *builder, const pgw_numbering *numbering,
                              uint32_t output, float intercept, pgw_model *model, pgw_error *error)
{
    pgw_tree tree = {.output = output};
    pgw_status status =
        pgw_alloc(model->engine, &tree.nodes, builder->count, sizeof(pgw_node), what, error);

    if (status == PGW_OK)
        status = pgw_alloc(model->engine, &tree.categories, builder->category_count,
                           sizeof(uint32_t), what, error);
    if (status == PGW_OK) {
        renumber(builder, numbering, intercept, &tree);
        status = pgw_model_append(model, &tree, error);
    }
    pgw_tree_clear(&tree);
    return status;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The bin that threshold_of was given for a split, or PGW_NONE. */
static uint32_t bin_of(const pgw_cuts *cuts, const pgw_tree *tree, const pgw_node *split)
{
    if (split->feature >= cuts->features)
        return PGW_NONE;

    const float *edges = cuts->values + cuts->offsets[split->feature];
    uint32_t bins = cuts->offsets[split->feature + 1] - cuts->offsets[split->feature];

    if (split->category_count)
        return tree->categories[split->category_start + split->category_count - 1] < bins
                   ? 0
                   : PGW_NONE;

    const float *edge = bsearch(&split->value, edges, bins, sizeof *edges, compare_floats);

    return edge ? (uint32_t)(edge - edges) + 1 : split->value == -FLT_MAX ? 0 : PGW_NONE;
}

pgw_status pgw_builder_restore(pgw_engine *engine, pgw_tree_builder *builder,
                               const pgw_split_rules *rules, const pgw_numbering *numbering,
                               const pgw_tree *tree, pgw_error *error)
{
    PGW_TRY(
        pgw_grow(engine, &builder->nodes, tree->node_count, sizeof(pgw_built_node), what, error));
    PGW_TRY(pgw_grow(engine, &builder->categories, tree->category_count, sizeof(uint32_t), what,
                     error));
    if (tree->category_count)
        memcpy(builder->categories, tree->categories, tree->category_count * sizeof(uint32_t));
    builder->count = tree->node_count;
    builder->category_count = tree->category_count;
    builder->first_unrouted = 0;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        pgw_built_node *built = &builder->nodes[i];

        *built = (pgw_built_node){.node = tree->nodes[i]};
        if (!built->node.left) {
            built->node.value = value_of(rules, built->node.weight);
            continue;
        }
        built->node.feature = pgw_table_number(numbering, built->node.feature);
        if ((built->bin = bin_of(rules->cuts, tree, &built->node)) == PGW_NONE)
            return PGW_ERR_DAMAGED;
    }
    return PGW_OK;
}

void pgw_builder_clear(pgw_tree_builder *builder)
{
    pgw_free(builder->nodes);
    pgw_free(builder->categories);
}

void pgw_routes_clear(pgw_routes *routes)
{
    pgw_free(routes->splits);
    pgw_free(routes->values);
    pgw_free(routes->categories);
}
