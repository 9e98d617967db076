/*
 * A counting sort of a window's rows by target. Sums are integers, so the order within a target is
 * free; rows that are near each other stay so.
 */
#include "device/training.h"

#include <pagewood/launch.cuh>

#define SORTED_ROWS_EACH 16
#define TALLIED_TARGETS_MAX 1024 /* with more, few rows of a block share one */
#define SCAN_THREADS 1024

/* Each block counts its rows by target, takes room for them from `cursors`, and may fill it. */
template <bool placing>
static __global__ void tally_rows(const pgw_device_page *pages, pgw_device_job job,
                                  pgw_row_order order)
{
    __shared__ uint32_t tallies[TALLIED_TARGETS_MAX];
    const pgw_device_page &page = pages[blockIdx.y];
    uint32_t first_row = blockIdx.x * blockDim.x * SORTED_ROWS_EACH + threadIdx.x;
    uint32_t tallied = job.targets <= TALLIED_TARGETS_MAX ? job.targets : 0;
    uint32_t targets[SORTED_ROWS_EACH];
    uint32_t places[SORTED_ROWS_EACH];

    for (uint32_t target = threadIdx.x; target < tallied; target += blockDim.x)
        tallies[target] = 0;
#pragma unroll
    for (uint32_t i = 0; i < SORTED_ROWS_EACH; i++) {
        uint32_t row = first_row + i * blockDim.x;

        targets[i] = row < page.rows ? job.row_targets[page.first + row] : PGW_NONE;
    }
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < SORTED_ROWS_EACH; i++)
        places[i] = targets[i] == PGW_NONE ? 0
                    : tallied              ? atomicAdd(&tallies[targets[i]], 1)
                                           : atomicAdd(&order.cursors[targets[i]], 1);
    __syncthreads();
    for (uint32_t target = threadIdx.x; target < tallied; target += blockDim.x)
        if (tallies[target] > 0)
            tallies[target] = atomicAdd(&order.cursors[target], tallies[target]);
    if (!placing)
        return;
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < SORTED_ROWS_EACH; i++)
        if (targets[i] != PGW_NONE)
            order.rows[(tallied ? tallies[targets[i]] : 0) + places[i]] =
                blockIdx.y << 24 | (first_row + i * blockDim.x);
}

/* Turns the counts in `cursors` into starts. One block. */
static __global__ void find_starts(uint32_t targets, pgw_row_order order)
{
    __shared__ uint32_t sums[SCAN_THREADS];
    uint32_t each = (targets + blockDim.x - 1) / blockDim.x;
    uint32_t begin = min(threadIdx.x * each, targets);
    uint32_t end = min(begin + each, targets);
    uint32_t sum = 0;

    for (uint32_t target = begin; target < end; target++)
        sum += order.cursors[target];
    sums[threadIdx.x] = sum;
    __syncthreads();
    sum = 0;
    for (uint32_t thread = 0; thread < threadIdx.x; thread++)
        sum += sums[thread];
    for (uint32_t target = begin; target < end; target++) {
        uint32_t count = order.cursors[target];

        order.starts[target] = order.cursors[target] = sum;
        sum += count;
    }
    if (threadIdx.x == blockDim.x - 1)
        order.starts[targets] = sum;
}

static pgw_status sort(const pgw_device_window *window, const pgw_device_job *job,
                       pgw_row_order order, pgw_error *error)
{
    pgw_grid rows = pgw_grid_for_rows(window, SORTED_ROWS_EACH);
    pgw_grid scan = {dim3(1), min(job->targets, (uint32_t)SCAN_THREADS), window->stream};

    PGW_TRY(pgw_launch(tally_rows<false>, rows, error, window->pages, *job, order));
    PGW_TRY(pgw_launch(find_starts, scan, error, job->targets, order));
    return pgw_launch(tally_rows<true>, rows, error, window->pages, *job, order);
}
