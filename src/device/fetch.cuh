/*
 * Fetching rows of the stripes that an iterator left on the host. The link moves 64 bytes at the
 * least, and a request costs as much again, so this saves less than the share of rows left out.
 */
#include "device/training.h"

#include <pagewood/launch.cuh>

#define FETCHED_ROWS_EACH 4

/* Whether any of 16 bytes of a block come before its rows, or belong to one that has a target. */
static __device__ bool is_wanted(uint32_t offset, uint32_t rows_offset, uint32_t row_bytes,
                                 uint32_t rows, const uint32_t *targets)
{
    bool wanted = offset < rows_offset;

    if (wanted || row_bytes == 0)
        return wanted;

    uint32_t last = min((offset - rows_offset + 15) / row_bytes, rows - 1);

    for (uint32_t row = (offset - rows_offset) / row_bytes; row <= last; row++)
        wanted |= targets[row] != PGW_NONE;
    return wanted;
}

static __global__ void fetch_stripe(const pgw_device_page *pages, const uint32_t *row_targets,
                                    uint32_t first_stripe, uint32_t stripes)
{
    __shared__ pgw_ellpack_header header;
    const pgw_device_page &page = pages[blockIdx.y];
    uint32_t stripe = first_stripe + blockIdx.x % stripes;
    const uint4 *from = page.host_blocks ? (const uint4 *)page.host_blocks[stripe] : nullptr;

    if (!from)
        return;
    if (threadIdx.x < sizeof header / sizeof(uint32_t))
        ((uint32_t *)&header)[threadIdx.x] = ((const uint32_t *)from)[threadIdx.x];
    __syncthreads();

    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);
    const uint32_t *targets = row_targets + page.first;
    uint4 *to = (uint4 *)page.blocks[stripe];

    for (uint32_t i = blockIdx.x / stripes * blockDim.x + threadIdx.x;
         i * sizeof(uint4) < at.overflow_rows; i += gridDim.x / stripes * blockDim.x)
        if (is_wanted(i * sizeof(uint4), at.symbols, header.row_bytes, header.rows, targets))
            to[i] = from[i];
}

static pgw_status fetch(const pgw_device_window *window, const pgw_device_job *job,
                        uint32_t first_stripe, uint32_t stripes, pgw_error *error)
{
    pgw_grid grid = pgw_grid_for_rows(window, FETCHED_ROWS_EACH);

    grid.blocks.x *= stripes;
    return pgw_launch(fetch_stripe, grid, error, window->pages, job->row_targets, first_stripe,
                      stripes);
}
