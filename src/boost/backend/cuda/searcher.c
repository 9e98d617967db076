#include "backend/cuda/searcher.h"

/* The rules of a search with the structs that they point to, as the device has them. */
typedef struct pgw_device_rules {
    pgw_split_rules rules;
    pgw_train_options options;
    pgw_cuts cuts;
} pgw_device_rules;

void pgw_searcher_lay_out(pgw_cuda_searcher *self, const pgw_config *config, pgw_cuda_layout *all)
{
    pgw_device_search *search = &self->search;
    uint64_t features = config->info->features;
    uint64_t categories = config->categories_max;

    self->rules = pgw_lay(all, 1, sizeof *self->rules);
    self->offsets = pgw_lay(all, features + 1, sizeof(uint32_t));
    self->categorical = pgw_lay(all, features, sizeof(bool));
    self->directions = pgw_lay(all, config->options.monotone_constraints ? features : 0, 1);
    self->lists =
        pgw_lay(all, config->options.interaction_constraints ? features : 0, sizeof(pgw_list_set));
    search->feature_weights =
        pgw_lay(all, config->options.feature_weights ? features : 0, sizeof(float));
    search->features = pgw_lay(all, config->info->selected_features ? features : 0, sizeof(bool));
    search->queries = pgw_lay(all, self->queries_max, sizeof(pgw_query));
    search->results = pgw_lay(all, self->queries_max, sizeof(pgw_candidate));
    search->result_categories = pgw_lay(all, self->queries_max * categories, sizeof(uint32_t));
    search->candidates = pgw_lay(all, self->searchers_max, sizeof(pgw_candidate));
    search->categories = pgw_lay(all, self->searchers_max * categories, sizeof(uint32_t));
    search->ranked = pgw_lay(all, self->searchers_max * (categories + 1), sizeof(pgw_ranked));
}

static pgw_status send(const pgw_cuda_searcher *self, const void *into, const void *from,
                       uint64_t bytes, pgw_error *error)
{
    return pgw_device_write(self->grower->config->engine, self->stream, (void *)into, from, bytes,
                            error);
}

pgw_status pgw_searcher_open(pgw_cuda_searcher *self, const pgw_grower *grower, pgw_stream stream,
                             pgw_error *error)
{
    static const char what[] = "training";
    const pgw_config *config = grower->config;
    pgw_engine *engine = config->engine;
    uint64_t features = config->info->features;

    self->grower = grower;
    self->stream = stream;
    PGW_TRY(pgw_alloc(engine, &self->queries, self->queries_max, sizeof(pgw_query), what, error));
    PGW_TRY(
        pgw_alloc(engine, &self->results, self->queries_max, sizeof(pgw_candidate), what, error));
    PGW_TRY(pgw_alloc(engine, &self->result_categories, self->queries_max,
                      config->categories_max * sizeof(uint32_t), what, error));
    PGW_TRY(send(self, self->offsets, config->info->cuts->offsets,
                 (features + 1) * sizeof(uint32_t), error));
    PGW_TRY(send(self, self->categorical, grower->rules.categorical, features, error));
    if (grower->rules.directions)
        PGW_TRY(send(self, self->directions, grower->rules.directions, features, error));
    if (grower->rules.lists)
        PGW_TRY(
            send(self, self->lists, grower->rules.lists, features * sizeof(pgw_list_set), error));
    if (config->info->selected_features)
        PGW_TRY(
            send(self, self->search.features, config->info->selected_features, features, error));
    if (!config->options.feature_weights)
        return PGW_OK;
    return send(self, self->search.feature_weights, config->options.feature_weights,
                features * sizeof(float), error);
}

void pgw_searcher_close(pgw_cuda_searcher *self)
{
    pgw_free(self->queries);
    pgw_free(self->results);
    pgw_free(self->result_categories);
}

static pgw_status send_rules(const pgw_cuda_searcher *self, const pgw_split_rules *rules,
                             pgw_error *error)
{
    pgw_device_rules copy = {*rules, *rules->options, {.offsets = self->offsets}};

    copy.rules.options = &self->rules->options;
    copy.rules.cuts = &self->rules->cuts;
    copy.rules.categorical = self->categorical;
    copy.rules.directions = rules->directions ? self->directions : NULL;
    copy.rules.lists = rules->lists ? self->lists : NULL;
    return send(self, self->rules, &copy, sizeof copy, error);
}

static pgw_query query_for(const pgw_grower *grower, const pgw_node_batch *batch,
                           const pgw_open_node *node)
{
    const pgw_column_sample *columns = &grower->trees[node->tree].columns;

    return (pgw_query){node->total,
                       pgw_sums_of(batch, node),
                       node->derived ? pgw_sums_of(batch, node - 1) : NULL,
                       {columns->tree, pgw_level_choice(columns, node->depth), node->choice},
                       node->limits};
}

/* Answers the first `count` of the host's queries. */
static pgw_status run_queries(const pgw_cuda_searcher *self, const pgw_node_batch *batch,
                              uint32_t count, pgw_error *error)
{
    const pgw_config *config = self->grower->config;
    pgw_device_search search = self->search;
    uint64_t categories = (uint64_t)count * config->categories_max;

    search.rules = &self->rules->rules;
    search.query_count = count;
    search.feature_begin = batch->feature_begin;
    search.feature_end = batch->feature_end;
    search.searchers = MIN(batch->feature_end - batch->feature_begin, self->searchers_max / count);
    PGW_TRY(send(self, search.queries, self->queries, count * sizeof(pgw_query), error));
    PGW_TRY(pgw_cuda_search.search(&search, batch->slots, self->stream, error));
    if (categories > 0)
        PGW_TRY(pgw_device_read(config->engine, self->stream, self->result_categories,
                                search.result_categories, categories * sizeof(uint32_t), error));
    return pgw_device_read(config->engine, self->stream, self->results, search.results,
                           count * sizeof(pgw_candidate), error);
}

static void take_results(const pgw_cuda_searcher *self, pgw_open_node *node, uint32_t count)
{
    for (size_t i = 0; i < count; node++) {
        if (!node->splittable)
            continue;
        self->results[i].categories =
            self->result_categories + i * self->grower->config->categories_max;
        pgw_candidate_merge(&node->best, &self->results[i++]);
    }
}

pgw_status pgw_searcher_search(const pgw_cuda_searcher *self, const pgw_node_batch *batch,
                               const pgw_split_rules *rules, pgw_error *error)
{
    PGW_TRY(send_rules(self, rules, error));
    for (uint32_t begin = 0, end = 0; begin < batch->node_count; begin = end) {
        uint32_t count = 0;

        for (; end < batch->node_count && count < self->queries_max; end++)
            if (batch->nodes[end].splittable)
                self->queries[count++] = query_for(self->grower, batch, &batch->nodes[end]);
        if (count > 0)
            PGW_TRY(run_queries(self, batch, count, error));
        take_results(self, &batch->nodes[begin], count);
    }
    return PGW_OK;
}
