/* A thread takes one row through all of a group's trees, which keeps its sums in tree order. */
#include "predict/predict_kernels.h"

#include <pagewood/launch.cuh>

static __device__ const pgw_device_page *page_of(const pgw_device_window &window, uint32_t row)
{
    const pgw_device_page *page = window.pages;

    for (uint32_t count = window.count; count > 1; count -= count / 2)
        page += page[count / 2].first <= row ? count / 2 : 0;
    return page;
}

/* The first of the overflow's symbols that is of `row` or a later one. */
static __device__ uint32_t overflow_start(const pgw_ellpack &stripe, uint32_t row)
{
    uint32_t low = 0;

    for (uint32_t high = stripe.overflow_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (stripe.overflow_rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Calls `take(feature, bin)` for each value that a row has in a stripe. */
template <typename Take>
static __device__ void for_each_bin(const pgw_ellpack &stripe, uint32_t row, Take take)
{
    auto take_listed = [&](uint64_t symbol) {
        take((uint32_t)(symbol >> stripe.bin_bits),
             (uint32_t)symbol & ((1U << stripe.bin_bits) - 1));
    };

    for (uint32_t slot = 0; slot < stripe.row_stride; slot++) {
        uint64_t symbol = pgw_ellpack_symbol(&stripe, row, slot);

        if (stripe.columns) {
            if (symbol != stripe.columns[slot].null_symbol)
                take(stripe.columns[slot].feature, (uint32_t)symbol);
        } else if (symbol != stripe.null_symbol) {
            take_listed(symbol);
        } else {
            return;
        }
    }
    for (uint32_t at = overflow_start(stripe, row);
         at < stripe.overflow_count && stripe.overflow_rows[at] == row; at++)
        take_listed(pgw_ellpack_overflow(&stripe, at));
}

static __global__ void begin_rows(pgw_device_slice slice, pgw_device_window window,
                                  uint32_t stripes, pgw_matching matching, float base)
{
    uint32_t own = (uint32_t)pgw_thread();

    if (own >= slice.rows)
        return;

    const pgw_device_page *page = page_of(window, slice.first + own);
    uint32_t row = slice.first + own - page->first;
    uint32_t *keys = slice.keys + own;

    if (stripes == 0)
        pgw_put_keys(&matching, &page->sparse, row, keys, slice.rows);
    for (uint32_t stripe = 0; stripe < stripes; stripe++)
        for_each_bin(pgw_ellpack_view(page->blocks[stripe]), row,
                     [&](uint32_t feature, uint32_t bin) {
                         pgw_put_key(&matching, feature, (float)bin, keys, slice.rows);
                     });
    for (size_t output = 0; output < slice.outputs; output++)
        slice.margins[(size_t)own * slice.outputs + output] =
            page->base_margins ? page->base_margins[(size_t)row * slice.outputs + output] : base;
}

static __device__ float leaf_of(const pgw_compiled_tree *tree, const uint32_t *keys, size_t stride)
{
    uint32_t place = 0;

    while (tree->steps[place].left != place)
        place = pgw_take_step(tree, true, place, keys, stride);
    return pgw_leaf_at(tree, place);
}

static __global__ void add_trees(pgw_device_slice slice, const char *group, uint64_t group_bytes)
{
    uint64_t own = pgw_thread();

    if (own >= slice.rows)
        return;

    /* A margin stays in a register for as long as the trees add to it. */
    float *margins = slice.margins + own * slice.outputs;
    uint32_t output = 0;
    float margin = margins[0];

    for (uint64_t offset = 0; offset < group_bytes;) {
        const pgw_compiled_tree *tree = (const pgw_compiled_tree *)(group + offset);

        if (tree->output != output) {
            margins[output] = margin;
            output = tree->output;
            margin = margins[output];
        }
        margin += leaf_of(tree, slice.keys + own, slice.rows);
        offset += pgw_compiled_bytes(tree->step_count, tree->list_words);
    }
    margins[output] = margin;
}

static pgw_status begin(const pgw_device_slice *slice, const pgw_device_window *window,
                        uint32_t stripes, const pgw_matching *matching, float base,
                        pgw_error *error)
{
    return pgw_launch(begin_rows, pgw_grid_for(slice->rows, window->stream), error, *slice, *window,
                      stripes, *matching, base);
}

static pgw_status add(const pgw_device_slice *slice, const char *group, uint64_t group_bytes,
                      pgw_stream stream, pgw_error *error)
{
    return pgw_launch(add_trees, pgw_grid_for(slice->rows, stream), error, *slice, group,
                      group_bytes);
}

const pgw_predict_kernels pgw_cuda_predict = {.begin = begin, .add = add};
