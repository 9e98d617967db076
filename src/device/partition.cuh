/* Partition on the device: each row walks down the tree, reading only the symbols on its way. */
#include "device/training.h"
#include "pages/routing.h"

#include <pagewood/launch.cuh>

/* The bin of `feature` among `count` rising symbols of the last stripe, or PGW_NONE. */
template <typename Symbols>
static __device__ uint32_t find_listed(const pgw_ellpack &stripe, uint32_t feature, uint32_t count,
                                       Symbols symbol_at)
{
    uint32_t at = 0;

    for (uint32_t left = count; left > 0; left /= 2) {
        uint32_t step = (left + 1) / 2;

        at += symbol_at(at + step - 1) >> stripe.bin_bits < feature ? step : 0;
    }

    uint64_t symbol = at < count ? symbol_at(at) : stripe.null_symbol;

    if (symbol == stripe.null_symbol || symbol >> stripe.bin_bits != feature)
        return PGW_NONE;
    return (uint32_t)symbol & ((1U << stripe.bin_bits) - 1);
}

static __device__ uint32_t listed_bin(const pgw_ellpack &stripe, uint32_t row, uint32_t feature)
{
    uint32_t bin = find_listed(stripe, feature, stripe.row_stride,
                               [&](uint32_t at) { return pgw_ellpack_symbol(&stripe, row, at); });

    if (bin != PGW_NONE)
        return bin;

    uint32_t begin = count_below(stripe.overflow_rows, 1, stripe.overflow_count, row);
    uint32_t end = count_below(stripe.overflow_rows, 1, stripe.overflow_count, row + 1);

    return find_listed(stripe, feature, end - begin,
                       [&](uint32_t at) { return pgw_ellpack_overflow(&stripe, begin + at); });
}

static __device__ uint32_t bin_at(const pgw_device_binning &binning, const uint8_t *const *blocks,
                                  uint32_t row, uint32_t feature)
{
    uint32_t rank = binning.ranks[feature];

    if (rank == PGW_NONE)
        return listed_bin(pgw_ellpack_view(blocks[binning.listed_stripe]), row, feature);

    pgw_ellpack stripe = pgw_ellpack_view(blocks[rank / PGW_ELLPACK_COLUMNS]);
    uint32_t slot = rank % PGW_ELLPACK_COLUMNS;
    uint32_t symbol = (uint32_t)pgw_ellpack_symbol(&stripe, row, slot);

    return symbol == stripe.columns[slot].null_symbol ? PGW_NONE : symbol;
}

static __global__ void route_rows(pgw_device_binning binning, const pgw_device_page *pages,
                                  const pgw_split *splits, pgw_device_nodes nodes)
{
    const pgw_device_page &page = pages[blockIdx.y];

    for (uint32_t row = pgw_thread(); row < page.rows; row += pgw_threads()) {
        uint32_t node = pgw_node_at(page, nodes, row);

        while (splits[node].left)
            node = child_of(&splits[node], bin_at(binning, page.blocks, row, splits[node].feature));
        pgw_set_node(page, nodes, row, node);
    }
}

static pgw_status partition(const pgw_device_binning *binning, const pgw_device_window *window,
                            const pgw_split *splits, pgw_device_nodes nodes, pgw_error *error)
{
    return pgw_launch(route_rows, pgw_grid_for_rows(window, PGW_ROWS_EACH), error, *binning,
                      window->pages, splits, nodes);
}
