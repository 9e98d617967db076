/* What training does to each row, on the device. A thread has a row, and all its outputs. */
#include "backend/cuda/launches.h"
#include "rows/row_math.h"

#include <pagewood/launch.cuh>

static __device__ float *margins_of(const pgw_device_page &page, uint32_t output)
{
    return (float *)page.states[PGW_STATE_MARGINS] + output * pgw_padded(page.rows);
}

/* An output's hessians are the array that lies the number of outputs further on. */
static __device__ float *stored_of(const pgw_device_page &page, uint32_t array)
{
    return (float *)page.states[PGW_STATE_GRADIENTS] + array * pgw_padded(page.rows);
}

/* Arrays that the page's own row numbers index. */
static __device__ pgw_gradient_inputs inputs_of(const pgw_device_page &page,
                                                const pgw_device_rows &rows, uint32_t output,
                                                const float *weights)
{
    bool normalized = rows.loss.normalized;
    bool stored = rows.loss.stored;

    return {stored ? nullptr : margins_of(page, output),
            page.labels,
            weights,
            normalized ? rows.peaks + page.first : nullptr,
            normalized ? rows.sums + page.first : nullptr,
            (float)output,
            stored ? stored_of(page, output) : nullptr,
            stored ? stored_of(page, rows.loss.outputs + output) : nullptr,
            nullptr,
            nullptr,
            rows.loss.smoothed ? rows.loss.smoothing[output] : pgw_smoothing{}};
}

/* The rows' weights in the sample, where that leaves out those with 0; or else NULL. */
static __device__ const float *sample_of(const pgw_device_page &page, const pgw_device_rows &rows)
{
    return rows.sample ? rows.sample + page.first : (const float *)page.states[PGW_STATE_WEIGHTS];
}

static __global__ void start(const pgw_device_page *pages, pgw_device_nodes nodes, uint32_t output,
                             size_t outputs, float base_margin)
{
    const pgw_device_page &page = pages[blockIdx.y];
    float *margins = margins_of(page, output);

    for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
        margins[row] = page.base_margins ? page.base_margins[row * outputs + output] : base_margin;
        pgw_set_node(page, nodes, row, 0);
    }
}

static __global__ void add_leaves(const pgw_device_page *pages, pgw_device_nodes nodes,
                                  uint32_t output, const float *values)
{
    const pgw_device_page &page = pages[blockIdx.y];
    float *margins = margins_of(page, output);

    for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
        margins[row] += values[pgw_node_at(page, nodes, row)];
        pgw_set_node(page, nodes, row, 0);
    }
}

static __global__ void store(const pgw_device_page *pages, pgw_loss loss, uint32_t *largest)
{
    const pgw_device_page &page = pages[blockIdx.y];
    pgw_gradient_inputs in = {};
    const float *sample = sample_of(page, {});
    uint32_t own[2] = {};

    in.margins = margins_of(page, 0);
    in.labels = page.labels;
    in.lower_bounds = pgw_bounds_or_labels(page.lower_bounds, page.labels);
    in.upper_bounds = pgw_bounds_or_labels(page.upper_bounds, page.labels);
    for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
        if (!pgw_is_selected(page.selected, row))
            continue;

        pgw_derivatives d = pgw_derivatives_to_store(loss.formula, &loss.parameters, &in, row);
        float pair[2] = {(float)d.grad, (float)d.hess};

        for (uint32_t i = 0; i < 2; i++) {
            stored_of(page, i)[row] = pair[i];
            if (size_bits(pair[i]) > own[i] && !(sample && sample[row] == 0))
                own[i] = size_bits(pair[i]);
        }
    }
    /* A maximum only rises, so a stale look at it spares most threads the atomic and misses none.
     */
    for (uint32_t i = 0; largest && i < 2; i++)
        if (own[i] > largest[i])
            atomicMax(&largest[i], own[i]);
}

static __device__ void normalize(const pgw_device_page &page, const pgw_device_rows &rows,
                                 uint32_t row)
{
    float peak = margins_of(page, 0)[row];
    float sum = 0;

    for (uint32_t output = 1; output < rows.loss.outputs; output++)
        peak = margins_of(page, output)[row] > peak ? margins_of(page, output)[row] : peak;
    for (uint32_t output = 0; output < rows.loss.outputs; output++)
        sum += pgw_exp(margins_of(page, output)[row] - peak);
    rows.peaks[page.first + row] = peak;
    rows.sums[page.first + row] = sum;
}

static __global__ void prepare(const pgw_device_page *pages, pgw_device_rows rows,
                               uint64_t *bucket_counts)
{
    const pgw_device_page &page = pages[blockIdx.y];
    uint32_t row = (uint32_t)pgw_thread();
    float importance = 0;

    if (row >= page.rows)
        return;
    if (rows.loss.normalized)
        normalize(page, rows, row);
    for (uint32_t output = 0; (bucket_counts || (rows.sample && rows.chances.threshold > 0)) &&
                              output < rows.loss.outputs;
         output++) {
        pgw_gradient_inputs in = inputs_of(page, rows, output, page.weights);

        importance = add_importance(importance, pgw_derivatives_of(&rows.loss, &in, row),
                                    HESSIAN_IMPORTANCE);
    }
    if (bucket_counts && pgw_is_selected(page.selected, row))
        atomicAdd((unsigned long long *)&bucket_counts[__float_as_uint(importance) >>
                                                       PGW_IMPORTANCE_SHIFT],
                  1);
    if (!rows.sample)
        return;

    float drawn = draw_row(rows.chances, page.base_row + row, importance);

    rows.sample[page.first + row] = page.weights ? weigh_drawn(drawn, page.weights[row]) : drawn;
}

static __device__ void add_to_total(pgw_pair *total, pgw_pair own)
{
    __shared__ pgw_pair pairs[PGW_BLOCK_THREADS];

    pairs[threadIdx.x] = own;
    for (uint32_t half = PGW_BLOCK_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            pairs[threadIdx.x] = pgw_pair_add(pairs[threadIdx.x], pairs[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        pgw_add_atomically(total, pairs[0]);
}

static __global__ void fill_pairs(const pgw_device_page *pages, pgw_device_rows rows,
                                  pgw_device_nodes nodes, uint32_t output, pgw_chances chances,
                                  const uint32_t *table, pgw_pair *total, pgw_pair *votes)
{
    const pgw_device_page &page = pages[blockIdx.y];
    const uint32_t count = page.rows;
    const uint32_t first = page.first;
    const uint64_t base_row = page.base_row;
    const uint8_t *selected = page.selected;
    const float *sample = sample_of(page, rows);
    pgw_gradient_inputs in = inputs_of(page, rows, output, sample ? sample : page.weights);
    pgw_pair sum = {};
    pgw_pair own_votes = {};

    for (uint32_t row = (uint32_t)pgw_thread(); row < count; row += (uint32_t)pgw_threads()) {
        /* Every row gets its pair: its loads need not wait, and no store leaves a sector half full.
         */
        uint32_t node = pgw_node_at(page, nodes, row);
        pgw_derivatives d = pgw_derivatives_of(&rows.loss, &in, row);
        pgw_pair pair = to_fixed_point(&rows.loss, d);
        bool left_out = (sample && !(sample[row] > 0)) || !pgw_is_selected(selected, row);
        uint32_t target =
            left_out || tree_skips_row(chances, base_row + row) ? PGW_NONE : table[node];

        rows.targets[first + row] = target;
        rows.pairs[first + row] = pair;
        sum = target == PGW_NONE ? sum : pgw_pair_add(sum, pair);
        if (votes && !left_out)
            own_votes = pgw_pair_add(own_votes, votes_of(&rows.loss, d));
    }
    if (total)
        add_to_total(total, sum);
    if (votes) {
        __syncthreads(); /* the two sums go through the same shared memory */
        add_to_total(votes, own_votes);
    }
}

static __global__ void count_exponents(const pgw_device_page *pages, pgw_device_rows rows,
                                       uint64_t *counts)
{
    __shared__ uint32_t own[PGW_SIZE_COUNTS];
    const pgw_device_page &page = pages[blockIdx.y];
    const float *weights = sample_of(page, rows) ? sample_of(page, rows) : page.weights;

    for (uint32_t i = threadIdx.x; i < PGW_SIZE_COUNTS; i += blockDim.x)
        own[i] = 0;
    __syncthreads();
    for (uint32_t output = 0; output < rows.loss.outputs; output++) {
        pgw_gradient_inputs in = inputs_of(page, rows, output, weights);

        for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
            if (!pgw_is_selected(page.selected, row))
                continue;

            pgw_derivatives d = pgw_derivatives_of(&rows.loss, &in, row);

            atomicAdd(&own[size_class(d.grad)], 1U);
            atomicAdd(&own[PGW_EXPONENTS + size_class(d.hess)], 1U);
        }
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < PGW_SIZE_COUNTS; i += blockDim.x)
        if (own[i])
            atomicAdd((unsigned long long *)&counts[i], (unsigned long long)own[i]);
}

static_assert(PGW_BLOCK_THREADS * PGW_ROWS_EACH < 1 << 14, "a block's units fit 32 bits");

static __global__ void sum_residuals(const pgw_device_page *pages, pgw_device_rows rows,
                                     uint64_t *sums)
{
    __shared__ uint32_t own[PGW_SUM_LIMBS];
    const pgw_device_page &page = pages[blockIdx.y];
    const float *weights = sample_of(page, rows) ? sample_of(page, rows) : page.weights;

    for (uint32_t sum = 0; sum <= rows.loss.outputs; sum++, sums += PGW_SUM_LIMBS) {
        const float *margins = sum < rows.loss.outputs ? margins_of(page, sum) : nullptr;

        /* A thread clears only the limbs that it has passed on, so this needs no barrier first. */
        for (uint32_t i = threadIdx.x; i < PGW_SUM_LIMBS; i += blockDim.x)
            own[i] = 0;
        __syncthreads();
        for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
            pgw_limb_term term = residual_term(margins, page.labels, weights, row);

            if (pgw_is_selected(page.selected, row))
                atomicAdd(&own[term.limb], term.units);
        }
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < PGW_SUM_LIMBS; i += blockDim.x)
            if (own[i])
                atomicAdd((unsigned long long *)&sums[i], (unsigned long long)own[i]);
    }
}

const pgw_row_launches pgw_cuda_rows = {
    [](const pgw_device_window *window, pgw_device_nodes nodes, uint32_t output, uint32_t outputs,
       float base_margin, pgw_error *error) {
        return pgw_launch(start, pgw_grid_for_rows(window, PGW_ROWS_EACH), error, window->pages,
                          nodes, output, (size_t)outputs, base_margin);
    },
    [](const pgw_device_window *window, pgw_device_nodes nodes, uint32_t output,
       const float *values, pgw_error *error) {
        return pgw_launch(add_leaves, pgw_grid_for_rows(window, PGW_ROWS_EACH), error,
                          window->pages, nodes, output, values);
    },
    [](const pgw_device_window *window, const pgw_loss *loss, uint32_t *largest, pgw_error *error) {
        return pgw_launch(store, pgw_grid_for_rows(window, PGW_ROWS_EACH), error, window->pages,
                          *loss, largest);
    },
    [](const pgw_device_window *window, const pgw_device_rows *rows, uint64_t *bucket_counts,
       pgw_error *error) {
        return pgw_launch(prepare, pgw_grid_for_rows(window), error, window->pages, *rows,
                          bucket_counts);
    },
    [](const pgw_device_window *window, const pgw_device_rows *rows, pgw_device_nodes nodes,
       uint32_t output, pgw_chances chances, const uint32_t *table, pgw_pair *total,
       pgw_pair *votes, pgw_error *error) {
        return pgw_launch(fill_pairs, pgw_grid_for_rows(window, PGW_ROWS_EACH), error,
                          window->pages, *rows, nodes, output, chances, table, total, votes);
    },
    [](const pgw_device_window *window, const pgw_device_rows *rows, uint64_t *counts,
       pgw_error *error) {
        return pgw_launch(count_exponents, pgw_grid_for_rows(window, PGW_ROWS_EACH), error,
                          window->pages, *rows, counts);
    },
    [](const pgw_device_window *window, const pgw_device_rows *rows, uint64_t *sums,
       pgw_error *error) {
        return pgw_launch(sum_residuals, pgw_grid_for_rows(window, PGW_ROWS_EACH), error,
                          window->pages, *rows, sums);
    },
};
