/*
 * A column's leaves do not fit shared memory, so they are counted by atomics in the L2 cache.
 * Leaves have about equal weight, which leaves only ties to contend, and a thread adds those up
 * itself.
 */
#include "device/tally.h"

#include <pagewood/launch.cuh>

#define TILE_COLUMNS 32U
#define THREAD_ROWS 16

typedef unsigned long long word; /* as the atomics spell it */

/* A thread's view of one column. Unless `weighted`, a weight is a count. */
template <bool weighted> struct column {
    const pgw_tally_pass &pass;
    pgw_tally *shared;
    pgw_tally own;

    __device__ column(const pgw_tally_pass &of, uint32_t feature)
        : pass(of),
          shared((pgw_tally *)of.arena + (feature - of.feature_begin)), own{shared->offset,
                                                                            shared->size,
                                                                            0,
                                                                            shared->range_count,
                                                                            shared->route_shift,
                                                                            shared->counted}
    {
    }

    template <typename T> __device__ T *table(uint64_t offset) const
    {
        return (T *)(pass.arena + offset);
    }

    __device__ bool is_idle() const
    {
        return own.size == 0 || (pass.previewing && !own.counted);
    }

    /* What a row of this weight adds to a leaf. */
    __device__ pgw_weight share(float weight) const
    {
        return weighted && !pass.previewing ? pgw_integer_weight(weight, pass.top_exponent) : 1;
    }

    __device__ void collect(uint32_t key, float weight) const
    {
        uint32_t *words = table<uint32_t>(own.offset);
        uint32_t at = atomicAdd(&shared->collected, 1U);

        if (at >= own.size)
            return;
        words[at] = key;
        if (weighted)
            words[own.size + at] = __float_as_uint(weight);
    }

    __device__ void count(uint32_t key, pgw_weight weight) const
    {
        pgw_tally_extents at = pgw_tally_extents_of(&own, weighted);
        uint32_t *route = table<uint32_t>(at.route);

        if (pass.previewing) {
            atomicAdd(&route[key >> PGW_SUFFIX_BITS], (uint32_t)weight);
            return;
        }

        uint32_t leaf = own.range_count ? pgw_leaf_in_ranges(table<pgw_key_range>(at.ranges), route,
                                                             own.route_shift, key, PGW_NONE)
                                        : pgw_leaf_in_shape(route[key >> PGW_SUFFIX_BITS], key);

        if (leaf == PGW_NONE)
            return;

        /* Extremes only grow, so one that is out of date costs an atomic and no more. */
        word *extremes = table<word>(at.extremes) + leaf;
        word seen = __ldcg(extremes);
        word low = (word)weight;

        if (weighted) {
            word before = atomicAdd(table<word>(at.sums) + leaf, low);
            word high = (word)(weight >> 64) + (before + low < low);

            if (high)
                atomicAdd(table<word>(at.carries) + leaf, high);
        } else {
            atomicAdd(table<word>(at.sums) + leaf, low);
        }
        if (~key > (uint32_t)seen)
            atomicMax((uint32_t *)extremes, ~key);
        if (key > seen >> 32)
            atomicMax((uint32_t *)extremes + 1, key);
    }
};

struct raw_page {
    pgw_sparse sparse;
    const float *weights;
    uint32_t rows;
};

/* How a dense page is dealt out: `lanes` columns to a tile, and `bands` blocks down each. */
struct tiling {
    uint32_t feature_end;
    uint32_t lanes;
    uint32_t bands;
};

/* Blocks go down one tile before the next, so that few columns' leaves are in use at a time. */
template <bool weighted>
static __global__ void add_dense(const __grid_constant__ pgw_tally_pass pass, raw_page page,
                                 tiling tiles)
{
    uint32_t step = PGW_BLOCK_THREADS / tiles.lanes;
    uint32_t feature =
        pass.feature_begin + blockIdx.x / tiles.bands * tiles.lanes + threadIdx.x % tiles.lanes;
    uint32_t row = blockIdx.x % tiles.bands * step * THREAD_ROWS + threadIdx.x / tiles.lanes;
    uint32_t row_end = min(page.rows, row + step * THREAD_ROWS);

    if (feature >= tiles.feature_end || threadIdx.x >= step * tiles.lanes)
        return;

    column<weighted> into(pass, feature);
    uint32_t held_key = 0;
    pgw_weight held_weight = 0;
    bool repeated = false; /* the held key has come twice, and is kept from then on */

    if (into.is_idle())
        return;
    for (; row < row_end; row += step) {
        float value = __ldcs(&page.sparse.values[(size_t)row * page.sparse.width + feature]);
        float weight = weighted ? page.weights[row] : 1;
        uint32_t key = pgw_key_of(value);

        if (isnan(value) || weight == 0)
            continue;
        if (!into.own.counted) {
            into.collect(key, weight);
            continue;
        }
        if (key == held_key) {
            held_weight += into.share(weight);
            repeated = true;
            continue;
        }

        uint32_t added_key = repeated ? key : held_key;
        pgw_weight added_weight = repeated ? into.share(weight) : held_weight;

        if (!repeated) {
            held_key = key;
            held_weight = into.share(weight);
        }
        if (added_key)
            into.count(added_key, added_weight);
    }
    if (held_key)
        into.count(held_key, held_weight);
}

static __device__ uint32_t row_of(const raw_page &page, uint64_t entry)
{
    uint32_t low = 0;

    for (uint32_t high = page.rows; low + 1 < high;) {
        uint32_t middle = (low + high) / 2;

        if (page.sparse.offsets[middle] <= entry)
            low = middle;
        else
            high = middle;
    }
    return low;
}

template <bool weighted>
static __global__ void add_csr(const __grid_constant__ pgw_tally_pass pass, raw_page page)
{
    uint32_t entries = page.sparse.offsets[page.rows];

    for (uint64_t entry = pgw_thread(); entry < entries; entry += pgw_threads()) {
        uint32_t feature = __ldcs(&page.sparse.indices[entry]);

        if (feature < pass.feature_begin || feature >= pass.feature_end)
            continue;

        column<weighted> into(pass, feature);

        if (into.is_idle())
            continue;

        float value = __ldcs(&page.sparse.values[entry]);
        float weight = weighted ? page.weights[row_of(page, entry)] : 1;

        if (isnan(value) || weight == 0)
            continue;
        if (into.own.counted)
            into.count(pgw_key_of(value), into.share(weight));
        else
            into.collect(pgw_key_of(value), weight);
    }
}

static pgw_status add(const pgw_tally_pass *pass, const pgw_page *page, pgw_error *error)
{
    raw_page raw = {page->sparse, page->weights, page->rows};
    tiling tiles = {MIN(pass->feature_end, page->sparse.width), 0, 0};

    if (tiles.feature_end <= pass->feature_begin)
        return PGW_OK;
    if (page->sparse.offsets) {
        /* Only the device knows how many entries there are. */
        uint64_t threads =
            MIN((uint64_t)page->rows * page->sparse.width, pass->processors * UINT64_C(2048));

        return pgw_launch(pass->weighted ? add_csr<true> : add_csr<false>,
                          pgw_grid_for(threads, pass->stream), error, *pass, raw);
    }

    uint32_t columns = tiles.feature_end - pass->feature_begin;

    tiles.lanes = MIN(columns, TILE_COLUMNS);
    tiles.bands = (uint32_t)divide_up(page->rows, PGW_BLOCK_THREADS / tiles.lanes * THREAD_ROWS);

    pgw_grid grid = {dim3(tiles.bands * (uint32_t)divide_up(columns, tiles.lanes)),
                     PGW_BLOCK_THREADS, pass->stream};

    return pgw_launch(pass->weighted ? add_dense<true> : add_dense<false>, grid, error, *pass, raw,
                      tiles);
}

const pgw_tally_table pgw_cuda_tally = {.add = add};
