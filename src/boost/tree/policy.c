#include "tree/policy.h"

/* A leaf that waits for its turn to be split. */
typedef struct waiting {
    double priority;
    uint32_t arrival; /* breaks ties, as XGBoost's node numbers do */
    uint32_t node;
} waiting;

typedef struct leaf_heap {
    waiting *leaves;
    uint32_t count;
    uint32_t arrivals;
    bool by_gain; /* or else only by arrival, which is level by level */
} leaf_heap;

static bool goes_before(waiting one, waiting other)
{
    return one.priority > other.priority ||
           (one.priority == other.priority && one.arrival < other.arrival);
}

static void push(leaf_heap *self, const pgw_tree_builder *builder, uint32_t node)
{
    double gain = builder->nodes[node].gain;
    waiting leaf = {self->by_gain ? gain : 0, self->arrivals++, node};

    if (gain == 0)
        return;

    uint32_t at = self->count++;

    for (; at > 0 && goes_before(leaf, self->leaves[(at - 1) / 2]); at = (at - 1) / 2)
        self->leaves[at] = self->leaves[(at - 1) / 2];
    self->leaves[at] = leaf;
}

static uint32_t pop(leaf_heap *self)
{
    uint32_t first = self->leaves[0].node;
    waiting last = self->leaves[--self->count];
    uint32_t at = 0;

    for (uint32_t child; (child = 2 * at + 1) < self->count; at = child) {
        child +=
            child + 1 < self->count && goes_before(self->leaves[child + 1], self->leaves[child]);
        if (!goes_before(self->leaves[child], last))
            break;
        self->leaves[at] = self->leaves[child];
    }
    self->leaves[at] = last;
    return first;
}

/* Gives turns to as many of the known splits as the limit allows, and prunes the others. */
static pgw_status limit_leaves(const pgw_grower *grower, pgw_tree_builder *builder,
                               pgw_error *error)
{
    const pgw_config *config = grower->config;
    const char *policy = config->options.grow_policy;
    leaf_heap heap = {.by_gain = strcmp(policy, "lossguide") == 0};

    PGW_TRY(pgw_alloc(config->engine, &heap.leaves, MIN(builder->count, config->leaves_max),
                      sizeof(waiting), "the trees of a round", error));
    for (uint32_t i = 0; i < builder->count; i++)
        builder->nodes[i].turn = 0;
    push(&heap, builder, 0);
    for (uint32_t turn = 1; turn < config->leaves_max && heap.count > 0; turn++) {
        pgw_built_node *built = &builder->nodes[pop(&heap)];

        built->turn = turn;
        for (uint32_t side = 0; built->children && side < 2; side++)
            push(&heap, builder, built->children + side);
    }
    pgw_free(heap.leaves);
    pgw_builder_prune(builder, &grower->rules);
    return PGW_OK;
}

/* Tells the builders what the search has found. */
static pgw_status note_gains(pgw_grower *grower, pgw_error *error)
{
    for (const pgw_open_node *node = grower->nodes; node < grower->nodes + grower->node_count;
         node++) {
        pgw_tree_builder *builder = &grower->trees[node->tree].builder;

        /* A root's total, and so its value, is only known now. */
        if (node->depth == 0)
            PGW_TRY(pgw_builder_reset(grower->config->engine, builder, &grower->rules, node->total,
                                      error));
        if (pgw_should_split(&grower->rules, node))
            builder->nodes[node->number].gain = node->best.gain;
    }
    return PGW_OK;
}

pgw_status pgw_expand(pgw_grower *grower, pgw_error *error)
{
    uint32_t leaves_max = grower->config->leaves_max;
    pgw_open_node *next = grower->children;
    uint32_t count = 0;

    PGW_TRY(note_gains(grower, error));
    for (uint32_t i = 0; leaves_max && i < grower->config->round_trees; i++)
        PGW_TRY(limit_leaves(grower, &grower->trees[i].builder, error));
    for (uint32_t i = 0; i < grower->node_count; i++) {
        const pgw_open_node *node = &grower->nodes[i];
        const pgw_built_node built = grower->trees[node->tree].builder.nodes[node->number];
        pgw_open_node children[2];

        if (leaves_max ? built.turn == 0 : built.gain == 0)
            continue;
        PGW_TRY(pgw_grower_split(grower, node, children, error));

        /* If the larger child cannot be split, neither can the smaller. Nor can the last leaves. */
        bool larger = children[1].total.hess > children[0].total.hess;

        if (children[larger].splittable && built.turn + 1 != leaves_max) {
            children[larger].derived = true;
            children[larger].histogram = node->histogram;
            next[count++] = children[!larger];
            next[count++] = children[larger];
        }
    }
    pgw_free(grower->nodes);
    grower->nodes = next;
    grower->node_count = count;
    grower->children = NULL;
    return PGW_OK;
}
