#include "tree/sapling.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static const char what[] = "the trees of a round";

static float value_of(const pgw_split_rules *rules, float weight)
{
    return weight * (float)rules->options->eta;
}

static pgw_status add_leaf(pgw_engine *engine, pgw_sapling *sapling, const pgw_split_rules *rules,
                           pgw_pair total, pgw_error *error)
{
    float weight = (float)pgw_node_weight(rules, total);
    float value = value_of(rules, weight);

    if (!isfinite(value))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "a leaf's value is too large for float32: scale the "
                        "labels down, lower eta or raise lambda");
    PGW_TRY(pgw_grow(engine, &sapling->nodes, sapling->count + 1, sizeof(pgw_grown), what, error));
    sapling->nodes[sapling->count++] = (pgw_grown){
        .node = {.value = value,
                 .weight = weight,
                 .hessian = (float)fmin((double)total.hess * rules->hess_unit, FLT_MAX)},
    };
    return PGW_OK;
}

pgw_status pgw_sapling_plant(pgw_engine *engine, pgw_sapling *sapling, const pgw_split_rules *rules,
                             pgw_pair total, pgw_error *error)
{
    sapling->count = sapling->category_count = 0;
    sapling->first_unrouted = UINT32_MAX;
    return add_leaf(engine, sapling, rules, total, error);
}

static int compare_codes(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static float threshold_of(const pgw_cuts *cuts, const pgw_candidate *split)
{
    if (split->category_count)
        return 0;
    return split->bin ? cuts->values[cuts->offsets[split->feature] + split->bin - 1] : -FLT_MAX;
}

pgw_status pgw_sapling_split(pgw_engine *engine, pgw_sapling *sapling, const pgw_split_rules *rules,
                             uint32_t node, pgw_pair total, const pgw_candidate *split,
                             uint32_t *left, pgw_error *error)
{
    uint32_t category_start = split->category_count ? sapling->category_count : 0;

    *left = sapling->count;
    PGW_TRY(add_leaf(engine, sapling, rules, split->left, error));
    PGW_TRY(add_leaf(engine, sapling, rules, pgw_pair_subtract(total, split->left), error));
    if (split->category_count) {
        PGW_TRY(pgw_grow(engine, &sapling->categories,
                         (uint64_t)category_start + split->category_count, sizeof(uint32_t), what,
                         error));
        qsort(memcpy(sapling->categories + category_start, split->categories,
                     split->category_count * sizeof(uint32_t)),
              split->category_count, sizeof(uint32_t), compare_codes);
        sapling->category_count += split->category_count;
    }

    pgw_grown *parent = &sapling->nodes[node];

    parent->bin = split->bin;
    parent->node.left = *left;
    parent->node.feature = split->feature;
    parent->node.value = threshold_of(rules->cuts, split);
    parent->node.gain = (float)fmin(fmax(split->gain, FLT_MIN), FLT_MAX);
    parent->node.category_start = category_start;
    parent->node.category_count = split->category_count;
    parent->node.missing_left = split->missing_left;
    sapling->first_unrouted = MIN(sapling->first_unrouted, node);
    return PGW_OK;
}

pgw_status pgw_sapling_route(pgw_engine *engine, pgw_sapling *sapling, pgw_routes *routes,
                             pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &routes->splits, sapling->count, sizeof(pgw_split), what, error));
    PGW_TRY(pgw_grow(engine, &routes->values, sapling->count, sizeof(float), what, error));
    PGW_TRY(pgw_grow(engine, &routes->categories, sapling->category_count, sizeof(uint32_t), what,
                     error));
    if (sapling->category_count)
        memcpy(routes->categories, sapling->categories, sapling->category_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < sapling->count; i++) {
        const pgw_node *node = &sapling->nodes[i].node;

        routes->values[i] = node->left ? 0 : node->value;
        routes->splits[i] = (pgw_split){
            node->left,         node->feature,        sapling->nodes[i].bin,
            node->missing_left, node->category_count, routes->categories + node->category_start};
    }
    routes->count = sapling->count;
    routes->first = MIN(sapling->first_unrouted, sapling->count);
    sapling->first_unrouted = UINT32_MAX;
    return PGW_OK;
}

void pgw_routes_flag_features(const pgw_routes *routes, bool *features)
{
    for (uint32_t i = routes->first; i < routes->count; i++)
        if (routes->splits[i].left)
            features[routes->splits[i].feature] = true;
}

uint32_t pgw_model_number(const pgw_split_rules *rules, uint32_t feature)
{
    if (!rules->listed)
        return feature;

    const uint32_t *found =
        bsearch(&feature, rules->listed, rules->listed_count, sizeof feature, compare_codes);

    return (uint32_t)(found - rules->listed);
}

/* The reverse; PGW_NONE if the model has no such feature. */
static uint32_t table_number(const pgw_split_rules *rules, uint32_t number)
{
    if (!rules->listed)
        return number;
    return number < rules->listed_count ? rules->listed[number] : PGW_NONE;
}

static void translate(const pgw_translation *into, pgw_node *split, uint32_t *categories)
{
    if (into->codes && split->category_count) {
        uint32_t *codes = categories + split->category_start;

        for (uint32_t i = 0; i < split->category_count; i++)
            codes[i] = into->codes[split->feature][codes[i]];
        qsort(codes, split->category_count, sizeof *codes, compare_codes);
    }
    if (into->shifts && !split->category_count)
        split->value = (float)(split->value + into->shifts[split->feature]);
    split->feature = into->features[split->feature];
}

/* The tree's own array is the queue: a node's children join it when the node is reached. */
static void renumber(const pgw_sapling *sapling, const pgw_split_rules *rules, float intercept,
                     pgw_tree *tree)
{
    tree->nodes[tree->node_count++] = sapling->nodes[0].node;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        pgw_node *node = &tree->nodes[i];

        if (!node->left) {
            node->value += intercept;
            continue;
        }
        tree->nodes[tree->node_count] = sapling->nodes[node->left].node;
        tree->nodes[tree->node_count + 1] = sapling->nodes[node->left + 1].node;
        node->left = tree->node_count;
        tree->node_count += 2;
        if (node->category_count) {
            memcpy(tree->categories + tree->category_count,
                   sapling->categories + node->category_start,
                   node->category_count * sizeof(uint32_t));
            node->category_start = tree->category_count;
            tree->category_count += node->category_count;
        }
        if (rules->translation)
            translate(rules->translation, node, tree->categories);
        else
            node->feature = pgw_model_number(rules, node->feature);
    }
}

pgw_status pgw_sapling_harvest(const pgw_sapling *sapling, const pgw_split_rules *rules,
                               uint32_t output, float intercept, pgw_model *model, pgw_error *error)
{
    pgw_tree tree = {.output = output};
    pgw_status status =
        pgw_alloc(model->engine, &tree.nodes, sapling->count, sizeof(pgw_node), what, error);

    if (status == PGW_OK)
        status = pgw_alloc(model->engine, &tree.categories, sapling->category_count,
                           sizeof(uint32_t), what, error);
    if (status == PGW_OK) {
        renumber(sapling, rules, intercept, &tree);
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

pgw_status pgw_sapling_restore(pgw_engine *engine, pgw_sapling *sapling,
                               const pgw_split_rules *rules, const pgw_tree *tree, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &sapling->nodes, tree->node_count, sizeof(pgw_grown), what, error));
    PGW_TRY(pgw_grow(engine, &sapling->categories, tree->category_count, sizeof(uint32_t), what,
                     error));
    if (tree->category_count)
        memcpy(sapling->categories, tree->categories, tree->category_count * sizeof(uint32_t));
    sapling->count = tree->node_count;
    sapling->category_count = tree->category_count;
    sapling->first_unrouted = 0;
    for (uint32_t i = 0; i < tree->node_count; i++) {
        pgw_grown *grown = &sapling->nodes[i];

        *grown = (pgw_grown){.node = tree->nodes[i]};
        if (!grown->node.left) {
            grown->node.value = value_of(rules, grown->node.weight);
            continue;
        }
        grown->node.feature = table_number(rules, grown->node.feature);
        if ((grown->bin = bin_of(rules->cuts, tree, &grown->node)) == PGW_NONE)
            return PGW_ERR_DAMAGED;
    }
    return PGW_OK;
}

void pgw_sapling_clear(pgw_sapling *sapling)
{
    pgw_free(sapling->nodes);
    pgw_free(sapling->categories);
}

void pgw_routes_clear(pgw_routes *routes)
{
    pgw_free(routes->splits);
    pgw_free(routes->values);
    pgw_free(routes->categories);
}
