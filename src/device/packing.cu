/* In a stripe of columns a lane has a column, and in the last stripe a warp has a row. */
#include "device/packing.h"

#include "pages/lookup.h"

#include <math.h>
#include <pagewood/launch.cuh>

#define LANES 32U
#define ALL_LANES 0xffffffffU
#define WARPS 16U
#define MEASURED_ROWS 512U /* by one block, so that a page's blocks fit a grid's y */
#define PACKED_ROWS 1024U  /* enough to be worth staging the thresholds */
#define LISTED_ROWS 64U
#define STAGED_THRESHOLDS 255U
#define RUN_ROWS 4U               /* however wide, so many rows are whole words */
#define RUN_WORDS (RUN_ROWS * 25) /* no symbol of a column has over 25 bits */

static_assert(PGW_ELLPACK_COLUMNS == LANES && PGW_CATEGORIES_MAX < 1U << 25, "see above");

template <bool csr>
static __device__ float value_at(const pgw_sparse &page, uint32_t row, uint32_t feature)
{
    if (!csr)
        return feature < page.width ? page.values[(size_t)row * page.width + feature] : NAN;

    const float *found = pgw_sparse_find(&page, row, feature);

    return found ? *found : NAN;
}

/* A code that the cuts do not know is missing. */
static __device__ bool is_present(pgw_packed_feature feature, float value)
{
    return feature.categorical ? value >= 0 && value < (float)feature.count : !isnan(value);
}

static __device__ uint32_t bin_of(const float *edges, pgw_packed_feature feature, float value)
{
    uint32_t bin = 0;

    if (!is_present(feature, value))
        return PGW_NONE;
    if (feature.categorical)
        return (uint32_t)value;
    for (uint32_t left = feature.count; left > 0; left /= 2) {
        uint32_t step = (left + 1) / 2;

        bin += edges[feature.first_edge + bin + step - 1] <= value ? step : 0;
    }
    return bin;
}

/* The highest bin is that of the highest value, so nothing else is binned. */
template <bool csr>
static __global__ void __launch_bounds__(WARPS *LANES)
    measure_columns(pgw_packing packing, pgw_sparse page, uint32_t rows,
                    pgw_column_measures *measures)
{
    __shared__ float highest_of[WARPS][LANES];
    uint32_t lane = threadIdx.x % LANES;
    uint32_t warp = threadIdx.x / LANES;
    uint32_t rank = min(blockIdx.x * LANES + lane, packing.dense_count - 1);
    uint32_t number = packing.dense_features[rank];
    pgw_packed_feature feature = packing.features[number];
    uint32_t row_end = min(rows, (blockIdx.y + 1) * MEASURED_ROWS);
    float highest = NAN;
    bool missing = false;

#pragma unroll 8
    for (uint32_t row = blockIdx.y * MEASURED_ROWS + warp; row < row_end; row += WARPS) {
        float value = value_at<csr>(page, row, number);
        bool present = is_present(feature, value);

        highest = present ? fmaxf(highest, value) : highest;
        missing |= !present;
    }
    highest_of[warp][lane] = highest;
    if (missing && !__ldcg(&measures[rank].missing))
        atomicOr(&measures[rank].missing, 1U);
    __syncthreads();
    if (warp > 0)
        return;
    for (uint32_t other = 1; other < WARPS; other++)
        highest = fmaxf(highest, highest_of[other][lane]);
    atomicMax(&measures[rank].bin_limit, bin_of(packing.edges, feature, highest) + 1);
}

/* Writes a symbol where the bits are still zero, and touches no word that it does not reach. */
static __device__ void put_symbol(uint32_t *words, uint64_t bit, uint64_t symbol)
{
    uint32_t shift = bit % 32;

    words += bit / 32;
    if ((uint32_t)(symbol << shift))
        atomicOr(words, (uint32_t)(symbol << shift));
    for (symbol >>= 32 - shift; symbol; symbol >>= 32)
        atomicOr(++words, (uint32_t)symbol);
}

/* `thresholds` are a lane's, in a bank of its own, and NaN after the last. */
static __device__ uint32_t staged_bin_of(const float *thresholds, float value)
{
    uint32_t bin = 0;

#pragma unroll
    for (uint32_t step = (STAGED_THRESHOLDS + 1) / 2; step > 0; step /= 2)
        bin += thresholds[(bin + step - 1) * LANES] <= value ? step : 0;
    return isnan(value) ? PGW_NONE : bin;
}

template <bool csr>
static __global__ void __launch_bounds__(WARPS *LANES)
    pack_columns(pgw_packing packing, pgw_sparse page, const pgw_stripe_plan *plans,
                 uint8_t *output)
{
    __shared__ float thresholds[STAGED_THRESHOLDS * LANES];
    __shared__ uint32_t runs[WARPS][RUN_WORDS];
    const pgw_stripe_plan *plan = &plans[blockIdx.x];
    uint32_t lane = threadIdx.x % LANES;
    uint32_t warp = threadIdx.x / LANES;
    uint32_t row_bytes = plan->header.row_bytes;
    uint32_t row_end = min(plan->header.rows, (blockIdx.y + 1) * PACKED_ROWS);
    uint8_t *block = output + plan->offset;
    uint8_t *symbols = block + pgw_ellpack_extents_of(&plan->header).symbols;

    /* A lane past the last column has one that no row has, of no bits. */
    bool used = lane < plan->header.row_stride;
    pgw_ellpack_column column = used ? plan->columns[lane] : pgw_ellpack_column{PGW_NONE, 0, 0, 0};
    pgw_packed_feature feature = used ? packing.features[column.feature] : pgw_packed_feature{};
    bool staged = !feature.categorical && feature.count <= STAGED_THRESHOLDS;
    bool bytewise = __ballot_sync(ALL_LANES, used && column.bits != 8) == 0;

    if (blockIdx.y == 0 && threadIdx.x == 0)
        *(pgw_ellpack_header *)block = plan->header;
    if (blockIdx.y == 0 && warp == 0 && used)
        ((pgw_ellpack_column *)(block + sizeof plan->header))[lane] = column;
    for (uint32_t i = warp; staged && i < STAGED_THRESHOLDS; i += WARPS)
        thresholds[i * LANES + lane] =
            i < feature.count ? packing.edges[feature.first_edge + i] : NAN;
    for (uint32_t i = lane; i < RUN_WORDS; i += LANES)
        runs[warp][i] = 0;
    __syncthreads();

    for (uint32_t row = blockIdx.y * PACKED_ROWS + warp * RUN_ROWS; row < row_end;
         row += WARPS * RUN_ROWS) {
        uint32_t count = min(row_end - row, RUN_ROWS);
        uint8_t *run = symbols + (size_t)row * row_bytes;
        float values[RUN_ROWS];

#pragma unroll
        for (uint32_t i = 0; i < RUN_ROWS; i++)
            values[i] = i < count ? value_at<csr>(page, row + i, column.feature) : NAN;
#pragma unroll
        for (uint32_t i = 0; i < RUN_ROWS; i++) {
            uint32_t bin = staged ? staged_bin_of(thresholds + lane, values[i])
                                  : bin_of(packing.edges, feature, values[i]);
            uint32_t symbol = min(bin, column.null_symbol);

            if (i >= count || !used)
                continue;
            if (bytewise)
                run[i * row_bytes + lane] = (uint8_t)symbol;
            else
                put_symbol(runs[warp], 8 * i * row_bytes + column.bit_offset, symbol);
        }
        if (bytewise)
            continue;
        __syncwarp();
        for (uint32_t i = lane; 4 * i < count * row_bytes; i += LANES) {
            ((uint32_t *)run)[i] = runs[warp][i];
            runs[warp][i] = 0;
        }
        __syncwarp();
    }
}

/* A whole warp calls `visit(slot, feature, bin)` for a row's listed values. Returns how many. */
template <typename Visit>
static __device__ uint32_t walk_listed(const pgw_packing &packing, const pgw_sparse &page,
                                       uint32_t row, Visit visit)
{
    uint32_t lane = threadIdx.x % LANES;
    size_t begin = page.offsets ? page.offsets[row] : (size_t)row * page.width;
    uint32_t length = page.offsets ? page.offsets[row + 1] - (uint32_t)begin : page.width;
    uint32_t count = 0;

    for (uint32_t at = lane; at - lane < length; at += LANES) {
        uint32_t number = at >= length ? PGW_NONE : page.offsets ? page.indices[begin + at] : at;
        uint32_t bin = PGW_NONE;

        if (number < packing.feature_count && !packing.features[number].dense)
            bin = bin_of(packing.edges, packing.features[number], page.values[begin + at]);

        uint32_t present = __ballot_sync(ALL_LANES, bin != PGW_NONE);

        if (bin != PGW_NONE)
            visit(count + __popc(present & ((1U << lane) - 1)), number, bin);
        count += __popc(present);
    }
    return count;
}

/* Nearly all threads find that another has been higher, and need no atomic. */
static __device__ void raise_to(uint32_t *most, uint32_t value)
{
    if (value > __ldcg(most))
        atomicMax(most, value);
}

static __global__ void __launch_bounds__(WARPS *LANES)
    measure_lists(pgw_packing packing, pgw_sparse page, uint32_t rows, uint32_t *measures)
{
    uint32_t row_end = min(rows, (blockIdx.x + 1) * LISTED_ROWS);
    pgw_list_measures own = {};

    for (uint32_t row = blockIdx.x * LISTED_ROWS + threadIdx.x / LANES; row < row_end;
         row += WARPS) {
        uint32_t length =
            walk_listed(packing, page, row, [&](uint32_t, uint32_t feature, uint32_t bin) {
                own.feature_limit = max(own.feature_limit, feature + 1);
                own.highest_bin = max(own.highest_bin, bin);
            });

        if (threadIdx.x % LANES == 0)
            pgw_measured_rows(&packing, measures)[row] = length;
    }
    raise_to(&((pgw_list_measures *)measures)->feature_limit, own.feature_limit);
    raise_to(&((pgw_list_measures *)measures)->highest_bin, own.highest_bin);
}

static __global__ void __launch_bounds__(WARPS *LANES)
    pack_lists(pgw_packing packing, pgw_sparse page, pgw_ellpack_header header, uint32_t rows,
               const uint32_t *overflow_starts, uint8_t *block)
{
    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);
    uint32_t *symbols = (uint32_t *)(block + at.symbols);
    uint32_t row_end = min(rows, (blockIdx.x + 1) * LISTED_ROWS);
    uint64_t bits = header.symbol_bits;

    if (pgw_thread() == 0)
        *(pgw_ellpack_header *)block = header;
    for (uint32_t row = blockIdx.x * LISTED_ROWS + threadIdx.x / LANES; row < row_end;
         row += WARPS) {
        uint64_t row_bit = UINT64_C(8) * row * header.row_bytes;
        uint32_t length =
            walk_listed(packing, page, row, [&](uint32_t slot, uint32_t feature, uint32_t bin) {
                uint64_t symbol = (uint64_t)feature << header.bin_bits | bin;

                if (slot < header.row_stride) {
                    put_symbol(symbols, row_bit + slot * bits, symbol);
                    return;
                }

                uint32_t place = overflow_starts[row] + slot - header.row_stride;

                ((uint32_t *)(block + at.overflow_rows))[place] = row;
                put_symbol((uint32_t *)(block + at.overflow_symbols), place * bits, symbol);
            });

        for (uint32_t slot = length + threadIdx.x % LANES; slot < header.row_stride; slot += LANES)
            put_symbol(symbols, row_bit + slot * bits, (UINT64_C(1) << bits) - 1);
    }
}

/* Stripes are along x, so that the blocks which run together read whole rows. */
static pgw_grid grid_for_columns(const pgw_packing *packing, uint32_t rows, uint32_t block_rows)
{
    return {dim3((uint32_t)divide_up(packing->dense_count, LANES),
                 (uint32_t)divide_up(rows, block_rows)),
            WARPS * LANES, packing->stream};
}

static pgw_grid grid_for_lists(const pgw_packing *packing, uint32_t rows)
{
    return {dim3((uint32_t)divide_up(rows, LISTED_ROWS)), WARPS * LANES, packing->stream};
}

static pgw_status launch_measure(const pgw_packing *packing, const pgw_page *page,
                                 uint32_t *measures, pgw_error *error)
{
    PGW_TRY(pgw_launch(page->sparse.offsets ? measure_columns<true> : measure_columns<false>,
                       grid_for_columns(packing, page->rows, MEASURED_ROWS), error, *packing,
                       page->sparse, page->rows, pgw_measured_columns(measures)));
    if (packing->dense_count == packing->feature_count)
        return PGW_OK;
    return pgw_launch(measure_lists, grid_for_lists(packing, page->rows), error, *packing,
                      page->sparse, page->rows, measures);
}

static pgw_status launch_columns(const pgw_packing *packing, const pgw_page *page,
                                 const pgw_stripe_plan *plans, uint8_t *output, pgw_error *error)
{
    return pgw_launch(page->sparse.offsets ? pack_columns<true> : pack_columns<false>,
                      grid_for_columns(packing, page->rows, PACKED_ROWS), error, *packing,
                      page->sparse, plans, output);
}

static pgw_status launch_lists(const pgw_packing *packing, const pgw_page *page,
                               pgw_ellpack_header header, const uint32_t *overflow_starts,
                               uint8_t *block, pgw_error *error)
{
    /* With nothing listed there is still the header to write. */
    uint32_t rows = header.row_stride || header.overflow_count ? page->rows : 0;

    return pgw_launch(pack_lists, grid_for_lists(packing, MAX(rows, 1)), error, *packing,
                      page->sparse, header, rows, overflow_starts, block);
}

const pgw_packing_table pgw_cuda_packing = {
    .measure = launch_measure, .pack_columns = launch_columns, .pack_lists = launch_lists};
