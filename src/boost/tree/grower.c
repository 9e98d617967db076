#include "tree/grower.h"

#include "tree/constraints.h"

static const char what[] = "the nodes of a level";

pgw_status pgw_grower_open(pgw_grower *self, const pgw_config *config, pgw_error *error)
{
    *self = (pgw_grower){
        .config = config,
        .rules = {&config->options, config->info->cuts, .categories_max = config->categories_max},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return pgw_alloc(config->engine, &self->trees, config->round_trees, sizeof *self->trees,
                     "training", error);
}

void pgw_grower_reserve(pgw_grower *self, pgw_fixed_memory *memory)
{
    const pgw_config *config = self->config;
    bool some_features = config->options.colsample_bytree < 1 || config->info->selected_features;

    pgw_reserve(memory, &self->rules.categorical, config->info->features, sizeof(bool));
    if (config->options.monotone_constraints)
        pgw_reserve(memory, &self->rules.directions, config->info->features, sizeof(int8_t));
    if (config->options.interaction_constraints)
        pgw_reserve(memory, &self->rules.lists, config->info->features, sizeof(pgw_list_set));
    for (uint32_t i = 0; some_features && i < config->round_trees; i++)
        pgw_reserve(memory, &self->trees[i].columns.features, config->info->features, sizeof(bool));
}

pgw_status pgw_grower_start(pgw_grower *self, pgw_error *error)
{
    const pgw_info *info = self->config->info;

    for (uint32_t feature = 0; feature < info->features; feature++)
        ((bool *)self->rules.categorical)[feature] =
            pgw_schema_is_categorical(info->schema, feature);
    return pgw_read_constraints(&self->config->options, info, (int8_t *)self->rules.directions,
                                (pgw_list_set *)self->rules.lists, error);
}

void pgw_grower_close(pgw_grower *self)
{
    for (uint32_t i = 0; self->trees && i < self->config->round_trees; i++) {
        pgw_builder_clear(&self->trees[i].builder);
        pgw_routes_clear(&self->trees[i].routes);
        pgw_free(self->trees[i].columns.features);
    }
    pgw_free((void *)self->rules.categorical);
    pgw_free((void *)self->rules.directions);
    pgw_free((void *)self->rules.lists);
    pgw_free(self->children);
    pgw_free(self->nodes);
    pgw_free(self->trees);
}

void pgw_grower_sample_columns(pgw_grower *self, uint32_t round)
{
    const pgw_config *config = self->config;
    uint64_t seed = pgw_derive(~pgw_scramble(config->options.seed), round);

    for (uint32_t tree = 0; tree < config->round_trees; tree++)
        pgw_sample_columns(&self->trees[tree].columns, config, pgw_derive(seed, tree));
}

pgw_status pgw_grower_reset(pgw_grower *self, const pgw_loss *loss, pgw_error *error)
{
    const pgw_config *config = self->config;

    self->rules.grad_unit = 1 / loss->grad_scale;
    self->rules.hess_unit = 1 / loss->hess_scale;
    self->rules.count_mask = loss->count_mask;
    self->rules.row_hess_max = loss->hess_bound * loss->hess_scale + (double)loss->count_mask + 2;
    pgw_free(self->children);
    self->children = NULL;
    self->node_count = config->round_trees;
    PGW_TRY(
        pgw_grow(config->engine, &self->nodes, self->node_count, sizeof *self->nodes, what, error));
    for (uint32_t tree = 0; tree < config->round_trees; tree++) {
        self->nodes[tree] = (pgw_open_node){
            .tree = tree, .path = 1, .splittable = true, .limits = pgw_root_limits()};
        PGW_TRY(pgw_builder_reset(config->engine, &self->trees[tree].builder, &self->rules,
                                  (pgw_pair){0}, error));
    }
    return PGW_OK;
}

pgw_status pgw_grower_ready(pgw_grower *self, pgw_error *error)
{
    const pgw_config *config = self->config;

    /* The candidates' categories are only needed until the children are made, so they go behind. */
    PGW_TRY(pgw_alloc(config->engine, &self->children, self->node_count,
                      2 * sizeof(pgw_open_node) + config->categories_max * sizeof(uint32_t), what,
                      error));

    uint32_t *categories = (uint32_t *)(self->children + 2 * (size_t)self->node_count);

#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(pgw_whole_team(config)) if (config->options.colsample_bynode < 1)
    for (uint32_t i = 0; i < self->node_count; i++) {
        pgw_open_node *node = &self->nodes[i];

        node->choice = pgw_choose_node_features(self, node);
        node->best = (pgw_candidate){.categories = categories + (size_t)i * config->categories_max};
    }
    return PGW_OK;
}

void pgw_grower_forget_histograms(pgw_grower *self)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < self->node_count; i++) {
        pgw_open_node node = self->nodes[i];

        node.histogram = PGW_NONE;
        node.derived = false;
        if (node.splittable)
            self->nodes[kept++] = node;
    }
    self->node_count = kept;
}

/* The same under any budget. Only best-first trees are deep enough to run out of bits. */
static uint32_t child_path(const pgw_open_node *node, uint32_t side)
{
    return node->depth < 31 ? 2 * node->path + side : (uint32_t)pgw_derive(node->path, side);
}

pgw_status pgw_grower_split(pgw_grower *self, const pgw_open_node *node, pgw_open_node children[2],
                            pgw_error *error)
{
    pgw_status status;
    uint32_t left;

    pthread_mutex_lock(&self->lock);
    status = pgw_builder_split(self->config->engine, &self->trees[node->tree].builder, &self->rules,
                               node->number, node->limits.weights, node->total, &node->best, &left,
                               error);
    self->any_split = true;
    pthread_mutex_unlock(&self->lock);

    for (uint32_t side = 0; side < 2; side++) {
        pgw_pair total = side ? pgw_pair_subtract(node->total, node->best.left) : node->best.left;

        children[side] = (pgw_open_node){
            .total = total,
            .tree = node->tree,
            .number = left + side,
            .depth = node->depth + 1,
            .path = child_path(node, side),
            .histogram = PGW_NONE,
            .splittable =
                node->depth + 1 < self->config->depth_max && pgw_can_split(&self->rules, total),
            .limits = pgw_child_limits(&self->rules, &node->limits, node->total, &node->best, side),
        };
    }
    return status;
}

pgw_status pgw_grower_route(pgw_grower *self, pgw_error *error)
{
    for (uint32_t i = 0; i < self->config->round_trees; i++)
        PGW_TRY(pgw_builder_route(self->config->engine, &self->trees[i].builder,
                                  &self->trees[i].routes, error));
    return PGW_OK;
}

void pgw_grower_rewind(pgw_grower *self)
{
    for (uint32_t i = 0; i < self->config->round_trees; i++)
        self->trees[i].routes.first = 0;
}

void pgw_grower_flag_features(const pgw_grower *self, bool *features)
{
    for (uint32_t i = 0; i < self->config->round_trees; i++)
        pgw_routes_flag_features(&self->trees[i].routes, 0, features);
}
