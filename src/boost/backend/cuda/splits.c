/* Searching a group's histograms on the device, as many buds at a time as there is room for. */
#include "backend/cuda/device_trainer.h"

/* The units change with each round. */
static pgw_status send_rules(const pgw_trainer *trainer, pgw_error *error)
{
    const pgw_device_trainer *self = trainer->device;
    pgw_device_rules copy = {trainer->rules, trainer->options, {.offsets = self->offsets}};

    copy.rules.options = &self->rules->options;
    copy.rules.cuts = &self->rules->cuts;
    copy.rules.categorical = self->categorical;
    return pgw_device_write(trainer->engine, trainer->stream, self->rules, &copy, sizeof copy,
                            error);
}

static pgw_query query_for(const pgw_group *group, const pgw_bud *bud)
{
    const pgw_grower *grower = &group->trainer->growers[bud->output];

    return (pgw_query){bud->total,
                       pgw_sums_of(group, bud),
                       bud->derived ? pgw_sums_of(group, bud - 1) : NULL,
                       {grower->choice, grower->levels[bud->depth], bud->choice}};
}

/* Answers the first `count` of the host's queries. */
static pgw_status run_queries(const pgw_group *group, uint32_t count, pgw_error *error)
{
    const pgw_trainer *trainer = group->trainer;
    const pgw_device_trainer *self = trainer->device;
    pgw_device_search search = self->search;
    uint64_t categories = (uint64_t)count * trainer->rules.categories_max;

    search.rules = &self->rules->rules;
    search.query_count = count;
    search.feature_begin = group->feature_begin;
    search.feature_end = group->feature_end;
    search.searchers = MIN(group->feature_end - group->feature_begin, self->searchers_max / count);
    PGW_TRY(pgw_device_write(trainer->engine, trainer->stream, (void *)search.queries,
                             self->queries, count * sizeof(pgw_query), error));
    PGW_TRY(pgw_cuda_search.search(&search, group->slots, trainer->stream, error));
    if (categories > 0)
        PGW_TRY(pgw_device_read(trainer->engine, trainer->stream, self->result_categories,
                                search.result_categories, categories * sizeof(uint32_t), error));
    return pgw_device_read(trainer->engine, trainer->stream, self->results, search.results,
                           count * sizeof(pgw_candidate), error);
}

static void take_results(const pgw_trainer *trainer, pgw_bud *bud, uint32_t count)
{
    const pgw_device_trainer *self = trainer->device;

    for (size_t i = 0; i < count; bud++) {
        if (!bud->splittable)
            continue;
        self->results[i].categories = self->result_categories + i * trainer->rules.categories_max;
        pgw_candidate_merge(&bud->best, &self->results[i++]);
    }
}

pgw_status pgw_device_search_group(const pgw_group *group, pgw_error *error)
{
    const pgw_device_trainer *self = group->trainer->device;

    PGW_TRY(send_rules(group->trainer, error));
    for (uint32_t begin = 0, end = 0; begin < group->bud_count; begin = end) {
        uint32_t count = 0;

        for (; end < group->bud_count && count < self->queries_max; end++)
            if (group->buds[end].splittable)
                self->queries[count++] = query_for(group, &group->buds[end]);
        if (count > 0)
            PGW_TRY(run_queries(group, count, error));
        take_results(group->trainer, &group->buds[begin], count);
    }
    return PGW_OK;
}
