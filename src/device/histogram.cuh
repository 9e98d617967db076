/*
 * Histograms on the device.
 *
 * A block takes one stripe of columns and a share of the sorted rows, and sums one target after
 * another in shared memory, where each column has a bank to itself. A thread has a row, and at
 * step s lane l adds to column l ^ s. So no two lanes ever meet in a bank, and none needs anything
 * from another. Shared memory adds only 32 bits natively, so a sum is two words and a carry.
 */
#include "device/training.h"

#include <pagewood/launch.cuh>

#define SUM_THREADS 1024
#define SHARE_ROWS_MIN 4096
#define RUN_ROWS_MIN 512 /* for fewer, emptying shared memory would cost more than it saved */
#define BANKS PGW_ELLPACK_COLUMNS

struct bin_sums {
    uint32_t grad_low[BANKS];
    uint32_t grad_high[BANKS];
    uint32_t hess_low[BANKS];
    uint32_t hess_high[BANKS];
};

/* What a block knows of its stripe. */
struct stripe_plan {
    const uint8_t *blocks[PGW_WINDOW_PAGES_MAX];
    uint32_t firsts[PGW_WINDOW_PAGES_MAX];
    uint32_t irregular[PGW_WINDOW_PAGES_MAX]; /* unless a row is 32 bins of a byte each */
    uint64_t first_slots[BANKS];              /* UINT64_MAX for a bank that is not wanted */
    uint32_t steps; /* a power of two. A narrow stripe's columns repeat across the banks */
};

static __device__ void add_shared(uint32_t bin, uint32_t bank, pgw_pair pair)
{
    bin_sums &sums = ((bin_sums *)pgw_shared_memory)[bin];
    uint64_t grad = atomicAdd(&sums.grad_low[bank], (uint32_t)pair.grad) + (uint64_t)pair.grad;
    uint64_t hess = atomicAdd(&sums.hess_low[bank], (uint32_t)pair.hess) + (uint64_t)pair.hess;

    atomicAdd(&sums.grad_high[bank], (uint32_t)(grad >> 32));
    atomicAdd(&sums.hess_high[bank], (uint32_t)(hess >> 32));
}

/* Registers cannot be indexed, so the row's words first change places to suit the lane. */
static __device__ void add_bytes(const uint8_t *block, uint32_t row, pgw_pair pair)
{
    const uint32_t lane = threadIdx.x % BANKS;
    const uint4 *halves =
        (const uint4 *)(block + sizeof(pgw_ellpack_header) + BANKS * sizeof(pgw_ellpack_column)) +
        2 * (size_t)row;
    uint4 first = halves[lane / 16];
    uint4 second = halves[1 - lane / 16];
    uint32_t words[8] = {first.x,  first.y,  first.z,  first.w,
                         second.x, second.y, second.z, second.w};

#pragma unroll
    for (uint32_t distance = 1; distance < 4; distance *= 2) {
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            uint32_t word = words[i];

            if (!(i & distance) && lane / 4 & distance) {
                words[i] = words[i + distance];
                words[i + distance] = word;
            }
        }
    }
#pragma unroll
    for (uint32_t step = 0; step < BANKS; step++)
        add_shared(__byte_perm(words[step / 4], 0, 0x4440 | (lane ^ step) % 4), lane ^ step, pair);
}

/* Bins from `shared_bins` on go straight to the histogram. */
static __device__ void add_symbols(const stripe_plan &plan, const uint8_t *block, uint32_t row,
                                   pgw_pair pair, uint32_t shared_bins, pgw_pair *sums)
{
    pgw_ellpack stripe = pgw_ellpack_view(block);
    const uint8_t *symbols = stripe.symbols + (size_t)row * stripe.row_bytes;

    for (uint32_t step = 0; step < plan.steps; step++) {
        uint32_t bank = (threadIdx.x ^ step) % BANKS;

        if (plan.first_slots[bank] == UINT64_MAX)
            continue;

        pgw_ellpack_column column;

        *(uint4 *)&column = ((const uint4 *)stripe.columns)[bank & (plan.steps - 1)];

        uint32_t bin = (uint32_t)pgw_bits_at(symbols, column.bit_offset, column.bits);

        if (bin == column.null_symbol)
            continue;
        if (bin < shared_bins)
            add_shared(bin, bank, pair);
        else
            pgw_add_atomically(&sums[plan.first_slots[bank] + bin], pair);
    }
}

/* Moves shared memory's sums to a histogram, or discards them if that is NULL. */
static __device__ void empty_shared(const stripe_plan &plan, uint32_t shared_bins, pgw_pair *sums)
{
    uint32_t bank = threadIdx.x % BANKS;

    __syncthreads();
    for (uint32_t bin = threadIdx.x / BANKS; bin < shared_bins; bin += blockDim.x / BANKS) {
        bin_sums &own = ((bin_sums *)pgw_shared_memory)[bin];
        pgw_pair pair = {(int64_t)((uint64_t)own.grad_high[bank] << 32 | own.grad_low[bank]),
                         (int64_t)((uint64_t)own.hess_high[bank] << 32 | own.hess_low[bank])};

        if (sums && (pair.grad | pair.hess) && plan.first_slots[bank] != UINT64_MAX)
            pgw_add_atomically(&sums[plan.first_slots[bank] + bin], pair);
        own.grad_low[bank] = own.grad_high[bank] = own.hess_low[bank] = own.hess_high[bank] = 0;
    }
    __syncthreads();
}

static __device__ void plan_stripe(stripe_plan &plan, const pgw_device_binning &binning,
                                   const pgw_device_window &window, const pgw_device_job &job,
                                   uint32_t number, uint32_t shared_bins)
{
    uint32_t bank = threadIdx.x % BANKS;
    pgw_ellpack first = pgw_ellpack_view(window.pages[0].blocks[number]);
    uint32_t steps = 1U << (32 - __clz(first.row_stride - 1));
    uint32_t slot = bank % steps;
    bool bytes_fit = shared_bins >= min(256U, binning.dense_bins_max);

    for (uint32_t page = threadIdx.x / BANKS; page < window.count; page += blockDim.x / BANKS) {
        const uint8_t *block = window.pages[page].blocks[number];
        pgw_ellpack stripe = pgw_ellpack_view(block);
        uint32_t irregular =
            __ballot_sync(UINT32_MAX, !bytes_fit || !stripe.dense || bank >= stripe.row_stride ||
                                          stripe.columns[bank].bits != 8);

        if (bank == 0) {
            plan.blocks[page] = block;
            plan.firsts[page] = window.pages[page].first;
            plan.irregular[page] = irregular;
        }
    }
    if (threadIdx.x < BANKS) {
        uint32_t feature = slot < first.row_stride ? first.columns[slot].feature : PGW_NONE;

        plan.first_slots[bank] = feature >= job.feature_begin && feature < job.feature_end
                                     ? pgw_first_slot(&binning.cuts, feature) -
                                           pgw_first_slot(&binning.cuts, job.feature_begin)
                                     : UINT64_MAX;
    }
    if (threadIdx.x == 0)
        plan.steps = steps;
}

static __global__ void __launch_bounds__(SUM_THREADS)
    sum_stripe(pgw_device_binning binning, pgw_device_window window, pgw_device_job job,
               pgw_row_order order, uint32_t first_stripe, uint32_t shared_bins)
{
    __shared__ stripe_plan plan;
    uint64_t count = order.starts[job.targets];
    uint32_t at = (uint32_t)(count * blockIdx.y / gridDim.y);
    uint32_t end = (uint32_t)(count * (blockIdx.y + 1) / gridDim.y);

    plan_stripe(plan, binning, window, job, first_stripe + blockIdx.x, shared_bins);
    empty_shared(plan, shared_bins, nullptr);
    while (at < end) {
        uint32_t leader = order.rows[at];
        uint32_t target = job.row_targets[plan.firsts[leader >> 24] + (leader & 0xffffff)];
        uint32_t run_end = min(end, order.starts[target + 1]);
        bool sharing = run_end - at >= RUN_ROWS_MIN;

        /* Short runs are taken together, a row for each thread whatever its target. */
        if (!sharing)
            run_end = min(end, at + blockDim.x);
        for (uint32_t i = at + threadIdx.x; i < run_end; i += blockDim.x) {
            uint32_t page = order.rows[i] >> 24;
            uint32_t row = order.rows[i] & 0xffffff;
            pgw_pair pair = job.row_pairs[plan.firsts[page] + row];

            if (sharing && !plan.irregular[page])
                add_bytes(plan.blocks[page], row, pair);
            else
                add_symbols(plan, plan.blocks[page], row, pair, sharing ? shared_bins : 0,
                            job.sums[sharing ? target : job.row_targets[plan.firsts[page] + row]]);
        }
        if (sharing)
            empty_shared(plan, shared_bins, job.sums[target]);
        at = run_end;
    }
}

static pgw_status sum_stripes(const pgw_device_info *device, const pgw_device_binning *binning,
                              const pgw_device_window *window, const pgw_device_job *job,
                              pgw_row_order order, uint32_t first_stripe, uint32_t stripes,
                              pgw_error *error)
{
    uint32_t shared_bins =
        min(binning->dense_bins_max,
            (uint32_t)((device->shared_bytes - sizeof(stripe_plan)) / sizeof(bin_sums)) / 32 * 32);
    /* A block fills a processor, and those of one share run together and find its rows in L2. */
    uint32_t shares = max(1U, min(device->processors / stripes, window->rows / SHARE_ROWS_MIN));
    pgw_grid grid = {dim3(stripes, shares), SUM_THREADS, window->stream,
                     shared_bins * (uint32_t)sizeof(bin_sums)};

    return pgw_launch(sum_stripe, grid, error, *binning, *window, *job, order, first_stripe,
                      shared_bins);
}

/* The last stripe's features are rare, so their sums are too many and too cold to share. */
static __global__ void sum_symbols(pgw_device_binning binning, const pgw_device_page *pages,
                                   pgw_device_job job)
{
    const pgw_device_page &page = pages[blockIdx.y];
    pgw_ellpack stripe = pgw_ellpack_view(page.blocks[binning.listed_stripe]);
    uint64_t slots = (uint64_t)page.rows * stripe.row_stride;
    uint64_t first_slot = pgw_first_slot(&binning.cuts, job.feature_begin);

    for (uint64_t i = pgw_thread(); i < slots + stripe.overflow_count; i += pgw_threads()) {
        uint32_t row = i < slots ? i / stripe.row_stride : stripe.overflow_rows[i - slots];
        uint32_t target = job.row_targets[page.first + row];

        if (target == PGW_NONE)
            continue;

        uint64_t symbol =
            i < slots ? pgw_ellpack_symbol(&stripe, row, i - (uint64_t)row * stripe.row_stride)
                      : pgw_ellpack_overflow(&stripe, i - slots);
        uint32_t feature = (uint32_t)(symbol >> stripe.bin_bits);
        uint32_t bin = (uint32_t)symbol & ((1U << stripe.bin_bits) - 1);

        if (symbol != stripe.null_symbol && feature >= job.feature_begin &&
            feature < job.feature_end)
            pgw_add_atomically(
                &job.sums[target][pgw_first_slot(&binning.cuts, feature) - first_slot + bin],
                job.row_pairs[page.first + row]);
    }
}

static pgw_status sum_listed(const pgw_device_binning *binning, const pgw_device_window *window,
                             const pgw_device_job *job, pgw_error *error)
{
    return pgw_launch(sum_symbols, pgw_grid_for_rows(window), error, *binning, window->pages, *job);
}
