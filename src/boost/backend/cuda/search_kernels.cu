/*
 * Split search on the device. Each thread runs the CPU's own search over some features of one
 * node, so gains and ties come out the same by construction.
 */
#include "backend/cuda/launches.h"

#include <pagewood/launch.cuh>

#define SEARCH_THREADS 32 /* searches are long and few, so they are spread over many processors */
#define SLOT_BLOCKS_MAX 1024

/* The histograms go along x, which has no limit to speak of, and their slots along y. */
static pgw_grid grid_for_slots(uint32_t count, uint64_t slots, pgw_stream stream)
{
    uint64_t blocks = slots / (4 * PGW_BLOCK_THREADS) + 1;

    return {dim3(count, (uint32_t)min(blocks, (uint64_t)SLOT_BLOCKS_MAX)), PGW_BLOCK_THREADS,
            stream};
}

#define FOR_OWN_SLOTS(slot, slots)                                                                 \
    for (uint64_t slot = blockIdx.y * blockDim.x + threadIdx.x; (slot) < (slots);                  \
         (slot) += (uint64_t)gridDim.y * blockDim.x)

static __global__ void clear(pgw_pair *const *sums, uint64_t slots)
{
    FOR_OWN_SLOTS(slot, slots)
    sums[blockIdx.x][slot] = {};
}

static __global__ void subtract_siblings(const pgw_query *queries, uint64_t slots)
{
    pgw_pair *sums = queries[blockIdx.x].sums;
    const pgw_pair *sibling = queries[blockIdx.x].sibling;

    FOR_OWN_SLOTS(slot, sibling ? slots : 0)
    sums[slot] = pgw_pair_subtract(sums[slot], sibling[slot]);
}

static __global__ void search_features(pgw_device_search job)
{
    uint64_t searcher = pgw_thread();

    if (searcher >= (uint64_t)job.query_count * job.searchers)
        return;

    const pgw_query &query = job.queries[searcher / job.searchers];
    const pgw_cuts *cuts = job.rules->cuts;
    pgw_search search;

    search.rules = job.rules;
    search.best.categories = job.categories + searcher * job.rules->categories_max;
    search.ranked = job.ranked + searcher * (job.rules->categories_max + 1);
    pgw_search_begin(&search, &query.limits, query.total);
    for (uint32_t feature = job.feature_begin + searcher % job.searchers; feature < job.feature_end;
         feature += job.searchers) {
        uint64_t slot = pgw_first_slot(cuts, feature) - pgw_first_slot(cuts, job.feature_begin);
        bool chosen = (!job.features || job.features[feature]) &&
                      pgw_may_interact(job.rules, &query.limits, feature);

        for (pgw_choice choice : query.choices)
            chosen &= pgw_is_chosen(job.feature_weights, choice, feature);
        if (chosen)
            pgw_search_feature(&search, feature, query.sums + slot, nullptr,
                               cuts->offsets[feature + 1] - cuts->offsets[feature]);
    }
    job.candidates[searcher] = search.best;
}

/* A block for each query. Its threads each keep the best of some, and then halve their number. */
static __global__ void choose_best(pgw_device_search job)
{
    __shared__ const pgw_candidate *bests[PGW_BLOCK_THREADS];
    const pgw_candidate *candidates = job.candidates + (uint64_t)blockIdx.x * job.searchers;
    const pgw_candidate *best = candidates;

    for (uint32_t i = threadIdx.x; i < job.searchers; i += blockDim.x)
        best = pgw_candidate_beats(&candidates[i], best) ? &candidates[i] : best;
    bests[threadIdx.x] = best;
    for (uint32_t half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half &&
            pgw_candidate_beats(bests[threadIdx.x + half], bests[threadIdx.x]))
            bests[threadIdx.x] = bests[threadIdx.x + half];
    }
    if (threadIdx.x > 0)
        return;

    pgw_candidate result = {};

    result.categories = job.result_categories + (uint64_t)blockIdx.x * job.rules->categories_max;
    pgw_candidate_merge(&result, bests[0]);
    job.results[blockIdx.x] = result;
}

static pgw_status search(const pgw_device_search *job, uint64_t slots, pgw_stream stream,
                         pgw_error *error)
{
    uint32_t searchers = job->query_count * job->searchers;
    uint32_t choosers = 1;

    while (choosers < min(job->searchers, (uint32_t)PGW_BLOCK_THREADS))
        choosers *= 2;
    PGW_TRY(pgw_launch(subtract_siblings, grid_for_slots(job->query_count, slots, stream), error,
                       job->queries, slots));
    PGW_TRY(pgw_launch(
        search_features,
        {dim3((searchers + SEARCH_THREADS - 1) / SEARCH_THREADS), SEARCH_THREADS, stream}, error,
        *job));
    return pgw_launch(choose_best, {dim3(job->query_count), choosers, stream}, error, *job);
}

const pgw_search_launches pgw_cuda_search = {
    [](pgw_pair *const *sums, uint32_t count, uint64_t slots, pgw_stream stream, pgw_error *error) {
        return pgw_launch(clear, grid_for_slots(count, slots, stream), error, sums, slots);
    },
    search,
};
