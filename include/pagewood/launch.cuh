/* For CUDA sources: launching kernels with Pagewood's errors, and over the rows of a window. */
#ifndef PAGEWOOD_LAUNCH_CUH
#define PAGEWOOD_LAUNCH_CUH

#include <cuda_runtime.h>
#include <pagewood/device.h>

/* A launch's dynamic shared memory. */
extern __shared__ uint4 pgw_shared_memory[];

struct pgw_grid {
    dim3 blocks;
    uint32_t threads;
    pgw_stream stream;
    uint32_t shared_bytes = 0;
};

template <typename... Parameters, typename... Arguments>
static pgw_status pgw_launch(void (*kernel)(Parameters...), const pgw_grid &grid, pgw_error *error,
                             Arguments... arguments)
{
    const uint32_t shared_bytes_unasked = 32 << 10;
    cudaLaunchConfig_t launch = {};
    cudaError_t code = cudaSuccess;

    if (grid.blocks.x == 0 || grid.blocks.y == 0)
        return PGW_OK;
    launch.gridDim = grid.blocks;
    launch.blockDim = dim3(grid.threads);
    launch.dynamicSmemBytes = grid.shared_bytes;
    launch.stream = grid.stream;
    if (grid.shared_bytes > shared_bytes_unasked)
        code = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    (int)grid.shared_bytes);
    if (code == cudaSuccess)
        code = cudaLaunchKernelEx(&launch, kernel, Parameters(arguments)...);
    if (code != cudaSuccess)
        return PGW_FAIL(error, PGW_ERR_DEVICE, "the GPU failed: %s", cudaGetErrorString(code));
    return PGW_OK;
}

#define PGW_BLOCK_THREADS 256

/* A thread for each of `count` items. */
static inline pgw_grid pgw_grid_for(uint64_t count, pgw_stream stream)
{
    return {dim3((uint32_t)((count + PGW_BLOCK_THREADS - 1) / PGW_BLOCK_THREADS)),
            PGW_BLOCK_THREADS, stream};
}

/* Rows for a thread that strides over its page: enough to pay for finding the page's arrays. */
#define PGW_ROWS_EACH 8

/* A thread for each `rows_each` rows of the longest page, and the pages along y. */
static inline pgw_grid pgw_grid_for_rows(const pgw_device_window *window, uint32_t rows_each = 1)
{
    pgw_grid grid =
        pgw_grid_for((window->page_rows_max + rows_each - 1) / rows_each, window->stream);

    grid.blocks.y = window->count;
    return grid;
}

/* The thread's number along x in its grid, and how many there are. */
static inline __device__ uint64_t pgw_thread(void)
{
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

static inline __device__ uint64_t pgw_threads(void)
{
    return (uint64_t)gridDim.x * blockDim.x;
}

static inline __device__ void *pgw_node_place(const pgw_device_page &page, pgw_device_nodes nodes,
                                              uint32_t row)
{
    uint64_t array_rows = (page.rows + 63) / 64 * 64;

    return (uint8_t *)page.states[nodes.state] +
           (nodes.array * array_rows + row) * nodes.node_bytes;
}

static inline __device__ uint32_t pgw_node_at(const pgw_device_page &page, pgw_device_nodes nodes,
                                              uint32_t row)
{
    const void *place = pgw_node_place(page, nodes, row);

    if (nodes.node_bytes == 1)
        return *(const uint8_t *)place;
    return nodes.node_bytes == 2 ? *(const uint16_t *)place : *(const uint32_t *)place;
}

static inline __device__ void pgw_set_node(const pgw_device_page &page, pgw_device_nodes nodes,
                                           uint32_t row, uint32_t node)
{
    void *place = pgw_node_place(page, nodes, row);

    if (nodes.node_bytes == 1)
        *(uint8_t *)place = (uint8_t)node;
    else if (nodes.node_bytes == 2)
        *(uint16_t *)place = (uint16_t)node;
    else
        *(uint32_t *)place = node;
}

static inline __device__ void pgw_add_atomically(pgw_pair *sum, pgw_pair more)
{
    atomicAdd((unsigned long long *)&sum->grad, (unsigned long long)more.grad);
    atomicAdd((unsigned long long *)&sum->hess, (unsigned long long)more.hess);
}

#endif
