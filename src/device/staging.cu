#include "device/staging.h"

#include "base/common.h"
#include "pages/lookup.h"

#include <pagewood/launch.cuh>

#define ALL_LANES 0xffffffffU
#define QUIET_NAN 0x7fc00000U /* the host's NAN */
#define INFINITE 0x7f800000U

#define LOADS_IN_FLIGHT 8
#define SURVEY_BLOCK_VALUES (128 * PGW_BLOCK_THREADS)
#define SHARED_FEATURES_MAX 4096
#define CODE_ROWS_A_THREAD 16

static __device__ uint32_t magnitude_of(uint32_t bits)
{
    return bits & 0x7fffffff;
}

static __device__ bool is_present(float value)
{
    return value == value;
}

/* Counts values by feature for one block: in shared memory, if the features are few. */
struct feature_counter {
    unsigned long long *entries;
    unsigned long long step; /* 1 or -1 */
    uint32_t shared_features;

    __device__ uint32_t *counts() const
    {
        return (uint32_t *)pgw_shared_memory;
    }

    __device__ void begin() const
    {
        for (uint32_t i = threadIdx.x; i < shared_features; i += blockDim.x)
            counts()[i] = 0;
        __syncthreads();
    }

    __device__ void add(uint32_t feature) const
    {
        if (shared_features)
            atomicAdd(&counts()[feature], 1U);
        else
            atomicAdd(&entries[feature], step);
    }

    __device__ void end() const
    {
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < shared_features; i += blockDim.x)
            if (counts()[i])
                atomicAdd(&entries[i], counts()[i] * step);
    }
};

/* The pieces go along y. This is all that reads a dense batch on its way to the binning. */
template <bool csr>
static __global__ void survey_pieces(pgw_sparse rows, pgw_piece *pieces, feature_counter features)
{
    pgw_piece *piece = &pieces[blockIdx.y];
    const uint32_t *values = (const uint32_t *)rows.values + piece->first;
    const uint32_t *indices = csr ? rows.indices + piece->first : nullptr;
    uint32_t position = piece->position;
    uint32_t begin = blockIdx.x * SURVEY_BLOCK_VALUES;
    uint32_t end = min(begin + SURVEY_BLOCK_VALUES, piece->count);
    unsigned long long hash = 0;
    uint32_t missing = 0;

    if (begin >= end)
        return;
    features.begin();
    for (uint32_t at = begin + threadIdx.x; at < end; at += LOADS_IN_FLIGHT * PGW_BLOCK_THREADS) {
        uint32_t words[LOADS_IN_FLIGHT];

#pragma unroll
        for (uint32_t k = 0, i = at; k < LOADS_IN_FLIGHT; k++, i += PGW_BLOCK_THREADS)
            words[k] = i < end ? values[i] : 0;
#pragma unroll
        for (uint32_t k = 0, i = at; k < LOADS_IN_FLIGHT; k++, i += PGW_BLOCK_THREADS) {
            if (i >= end)
                continue;
            hash += pgw_hash_term(words[k], position + i);
            if (csr) {
                hash += pgw_hash_term(indices[i], PGW_INDEX_POSITIONS + position + i);
                if (features.entries)
                    features.add(indices[i]);
            } else if (magnitude_of(words[k]) >= INFINITE) {
                missing++;
                if (magnitude_of(words[k]) == INFINITE)
                    atomicMin(&piece->finite, i);
                else if (features.entries)
                    features.add(i % rows.width);
            }
        }
    }
    features.end();
    for (uint32_t distance = 16; distance > 0; distance /= 2) {
        hash += __shfl_xor_sync(ALL_LANES, hash, distance);
        missing += __shfl_xor_sync(ALL_LANES, missing, distance);
    }
    if (threadIdx.x % 32 == 0)
        atomicAdd(&piece->hash, hash);
    if (threadIdx.x % 32 == 0 && missing)
        atomicAdd(&piece->missing, missing);
}

/* Neighbouring threads take neighbouring features, of every `turns`th row. */
static __global__ void check_categories(pgw_sparse rows, uint32_t row_count, pgw_code_check *checks,
                                        uint32_t count, uint32_t turns)
{
    if (pgw_thread() / count >= turns)
        return;

    pgw_code_check *check = &checks[pgw_thread() % count];
    uint32_t feature = check->feature;
    uint32_t limit = check->limit;
    uint32_t codes = 0;

    for (uint32_t row = (uint32_t)(pgw_thread() / count); row < row_count; row += turns) {
        const float *code = pgw_sparse_find(&rows, row, feature);

        if (!code || magnitude_of(__float_as_uint(*code)) >= INFINITE)
            continue;
        if (pgw_is_code(*code, limit))
            codes = max(codes, (uint32_t)*code + 1);
        else
            atomicMin(&check->valid, row);
    }
    atomicMax(&check->count, codes);
}

/* The next three kernels give a warp to each row. This is one lane's view of it. */
struct loose_row {
    const float *values;
    const uint32_t *indices;
    uint32_t count;

    __device__ loose_row(const pgw_loose_rows &rows, uint64_t row)
    {
        uint64_t begin = rows.offsets ? rows.offsets[row] : row * rows.features;

        values = rows.values + begin;
        indices = rows.offsets ? rows.indices + begin : nullptr;
        count = rows.offsets ? (uint32_t)(rows.offsets[row + 1] - begin) : rows.features;
    }

    __device__ uint32_t feature(uint32_t i) const
    {
        return indices ? indices[i] : i;
    }
};

static __global__ void measure_rows(pgw_loose_rows rows, uint32_t *lengths, uint32_t *widths)
{
    uint64_t row = pgw_thread() / 32;
    uint32_t length = 0;
    uint32_t width = 0;

    if (row >= rows.rows)
        return;

    loose_row from(rows, row);

    for (uint32_t i = threadIdx.x % 32; i < from.count; i += 32) {
        if (is_present(from.values[i])) {
            length++;
            width = max(width, from.feature(i) + 1);
        }
    }
    for (uint32_t distance = 16; distance > 0; distance /= 2) {
        length += __shfl_xor_sync(ALL_LANES, length, distance);
        width = max(width, __shfl_xor_sync(ALL_LANES, width, distance));
    }
    if (threadIdx.x % 32 == 0) {
        lengths[row] = length;
        widths[row] = width;
    }
}

/* Orders every pair of entries whose positions differ in the bits `flip`. */
static __device__ void order_pairs(uint32_t *indices, float *values, uint32_t count, uint32_t flip)
{
    for (uint32_t i = threadIdx.x % 32; i < count; i += 32) {
        uint32_t other = i ^ flip;

        if (i < other && other < count && indices[other] < indices[i]) {
            uint32_t index = indices[i];
            float value = values[i];

            indices[i] = indices[other];
            values[i] = values[other];
            indices[other] = index;
            values[other] = value;
        }
    }
    __syncwarp();
}

/* A bitonic sort whose comparisons all point one way, so that it needs no padding. */
static __device__ void sort_row(uint32_t *indices, float *values, uint32_t count)
{
    for (uint32_t half = 1; half < count; half *= 2) {
        order_pairs(indices, values, count, 2 * half - 1);
        for (uint32_t distance = half / 2; distance > 0; distance /= 2)
            order_pairs(indices, values, count, distance);
    }
}

static __global__ void pack_rows(pgw_loose_rows rows, const uint32_t *offsets, uint32_t *indices,
                                 float *values, unsigned long long *fault)
{
    unsigned long long row = pgw_thread() / 32;
    uint32_t lane = threadIdx.x % 32;
    uint32_t count = 0;
    bool unsorted = false;

    if (row >= rows.rows)
        return;

    loose_row from(rows, row);

    indices += offsets[row];
    values += offsets[row];
    for (uint32_t i = lane; i - lane < from.count; i += 32) {
        bool present = i < from.count && is_present(from.values[i]);
        uint32_t kept = __ballot_sync(ALL_LANES, present);
        uint32_t place = count + (uint32_t)__popc(kept & ((1U << lane) - 1));

        unsorted |= i > 0 && i < from.count && from.feature(i - 1) >= from.feature(i);
        if (present) {
            indices[place] = from.feature(i);
            values[place] = from.values[i];
            if (magnitude_of(__float_as_uint(from.values[i])) == INFINITE)
                atomicMin(fault, row << 32 | from.feature(i));
        }
        count += (uint32_t)__popc(kept);
    }
    if (!__ballot_sync(ALL_LANES, unsorted))
        return;
    __syncwarp();
    sort_row(indices, values, count);
    for (uint32_t i = lane + 1; i < count; i += 32)
        if (indices[i - 1] == indices[i])
            atomicMin(fault, row << 32 | PGW_FAULT_REPEATED | indices[i]);
}

static __global__ void spread_rows(pgw_sparse rows, uint32_t row_count, float *values)
{
    uint64_t row = pgw_thread() / 32;
    uint32_t lane = threadIdx.x % 32;

    if (row >= row_count)
        return;
    values += row * rows.width;
    for (uint32_t feature = lane; feature < rows.width; feature += 32)
        values[feature] = __uint_as_float(QUIET_NAN);
    __syncwarp();
    for (uint32_t i = rows.offsets[row] + lane; i < rows.offsets[row + 1]; i += 32)
        values[rows.indices[i]] = rows.values[i];
}

static __global__ void copy_words(uint32_t *__restrict__ to, const uint32_t *__restrict__ from,
                                  uint64_t count, uint32_t shift)
{
#pragma unroll 4
    for (uint64_t i = pgw_thread(); i < count; i += pgw_threads())
        to[i] = from[i] + shift;
}

static pgw_status survey(pgw_sparse rows, pgw_piece *pieces, uint32_t count, uint32_t count_max,
                         unsigned long long *entries, pgw_stream stream, pgw_error *error)
{
    feature_counter counts = {entries, rows.offsets ? 1 : ~0ULL,
                              entries && rows.width <= SHARED_FEATURES_MAX ? rows.width : 0};
    pgw_grid grid = {dim3((uint32_t)divide_up(count_max, SURVEY_BLOCK_VALUES), count),
                     PGW_BLOCK_THREADS, stream, counts.shared_features * 4};

    return pgw_launch(rows.offsets ? survey_pieces<true> : survey_pieces<false>, grid, error, rows,
                      pieces, counts);
}

static pgw_grid grid_of_warps(uint64_t rows, pgw_stream stream)
{
    return pgw_grid_for(32 * rows, stream);
}

const pgw_staging_kernels pgw_cuda_staging = {
    .survey = survey,
    .check_codes =
        [](pgw_sparse rows, uint32_t row_count, pgw_code_check *checks, uint32_t count,
           pgw_stream stream, pgw_error *error) {
            uint64_t turns = divide_up(row_count, CODE_ROWS_A_THREAD);

            return pgw_launch(check_categories, pgw_grid_for(turns * count, stream), error, rows,
                              row_count, checks, count, turns);
        },
    .measure =
        [](pgw_loose_rows rows, uint32_t *lengths, uint32_t *widths, pgw_stream stream,
           pgw_error *error) {
            return pgw_launch(measure_rows, grid_of_warps(rows.rows, stream), error, rows, lengths,
                              widths);
        },
    .pack =
        [](pgw_loose_rows rows, const uint32_t *offsets, uint32_t *indices, float *values,
           unsigned long long *fault, pgw_stream stream, pgw_error *error) {
            return pgw_launch(pack_rows, grid_of_warps(rows.rows, stream), error, rows, offsets,
                              indices, values, fault);
        },
    .spread =
        [](pgw_sparse rows, uint32_t row_count, float *values, pgw_stream stream,
           pgw_error *error) {
            return pgw_launch(spread_rows, grid_of_warps(row_count, stream), error, rows, row_count,
                              values);
        },
    .copy =
        [](void *to, const void *from, uint64_t words, uint32_t shift, pgw_stream stream,
           pgw_error *error) {
            return pgw_launch(copy_words, pgw_grid_for(divide_up(words, 8), stream), error, to,
                              from, words, shift);
        },
};
