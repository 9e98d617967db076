#include "device/arrays.h"

#include "base/half.h"

#include <pagewood/launch.cuh>

#define ALL_LANES 0xffffffffU
#define QUIET_NAN 0x7fc00000U /* the host's NAN */
#define CELLS_A_THREAD 16

template <typename T> static __device__ T load(const char *cell)
{
    T value;

    if ((uintptr_t)cell % sizeof(T) == 0)
        return *(const T *)cell;
    for (uint32_t i = 0; i < sizeof(T); i++)
        ((char *)&value)[i] = cell[i];
    return value;
}

static __device__ const char *cell_at(const pgw_cells &cells, uint32_t row, uint32_t column)
{
    return cells.bytes + row * cells.row_stride + column * cells.column_stride;
}

static __device__ uint64_t integer_in(const char *cell, pgw_type type)
{
    switch (type) {
    case PGW_TYPE_INT8:
        return (uint64_t)load<int8_t>(cell);
    case PGW_TYPE_INT16:
        return (uint64_t)load<int16_t>(cell);
    case PGW_TYPE_INT32:
        return (uint64_t)load<int32_t>(cell);
    case PGW_TYPE_UINT8:
        return load<uint8_t>(cell);
    case PGW_TYPE_UINT16:
        return load<uint16_t>(cell);
    case PGW_TYPE_UINT32:
        return load<uint32_t>(cell);
    default:
        return load<uint64_t>(cell);
    }
}

static __device__ uint64_t integer_at(const pgw_cells &cells, uint32_t row)
{
    return integer_in(cell_at(cells, row, 0), cells.type);
}

/* A NaN keeps its sign and the top of its payload, as it does on the host. */
static __device__ float narrow(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    if (value == value)
        return (float)value;
    return __uint_as_float((uint32_t)(bits >> 63) << 31 | QUIET_NAN |
                           (uint32_t)(bits >> 29 & 0x7fffff));
}

static __device__ float float_in(const char *cell, pgw_type type, const pgw_sentinel &missing)
{
    const float absent = __uint_as_float(QUIET_NAN);
    float value;

    if (type == PGW_TYPE_FLOAT32) {
        value = load<float>(cell);
    } else if (type == PGW_TYPE_FLOAT16) {
        value = pgw_float_of_half(load<uint16_t>(cell));
    } else if (type == PGW_TYPE_BFLOAT16) {
        value = pgw_float_of_bfloat(load<uint16_t>(cell));
    } else if (type == PGW_TYPE_FLOAT64) {
        double wide = load<double>(cell);

        return missing.exists && wide == missing.real ? absent : narrow(wide);
    } else {
        uint64_t integer = integer_in(cell, type);

        if (missing.exists && integer == missing.integer)
            return absent;
        return type == PGW_TYPE_UINT64 ? (float)integer : (float)(int64_t)integer;
    }
    return missing.exists && value == (float)missing.real ? absent : value;
}

static __global__ void convert_floats(pgw_cells cells, pgw_cells mask, pgw_sentinel missing,
                                      const uint32_t *order, float *floats)
{
    uint32_t count = cells.rows * cells.columns;

    for (uint32_t i = (uint32_t)pgw_thread(); i < count; i += (uint32_t)pgw_threads()) {
        uint32_t row = i / cells.columns;
        uint32_t column = i - row * cells.columns;
        float value = float_in(cell_at(cells, row, column), cells.type, missing);

        if (mask.bytes && !*cell_at(mask, row, column))
            value = __uint_as_float(QUIET_NAN);
        floats[order ? i - column + order[column] : i] = value;
    }
}

static __global__ void convert_field(pgw_cells cells, float *floats, pgw_ordered_range *extremes)
{
    uint32_t count = cells.rows * cells.columns;
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;

    for (uint32_t i = (uint32_t)pgw_thread(); i < count; i += (uint32_t)pgw_threads()) {
        const char *cell = cell_at(cells, i / cells.columns, i % cells.columns);
        float value = float_in(cell, cells.type, pgw_sentinel{});
        /* What adding 0 does on the host. Here it would also lose a NaN's payload. */
        uint32_t bits = value == 0 ? 0 : __float_as_uint(value) | (value == value ? 0 : QUIET_NAN);

        floats[i] = __uint_as_float(bits);
        least = min(least, pgw_rank_of_bits(bits));
        most = max(most, pgw_rank_of_bits(bits));
    }
    for (uint32_t distance = 16; distance > 0; distance /= 2) {
        least = min(least, __shfl_xor_sync(ALL_LANES, least, distance));
        most = max(most, __shfl_xor_sync(ALL_LANES, most, distance));
    }
    if (threadIdx.x % 32 == 0) {
        atomicMin(&extremes->least, least);
        atomicMax(&extremes->most, most);
    }
}

static __global__ void convert_integers(pgw_cells cells, uint64_t *integers)
{
    for (uint32_t i = (uint32_t)pgw_thread(); i < cells.rows; i += (uint32_t)pgw_threads())
        integers[i] = integer_at(cells, i);
}

static __global__ void convert_indices(pgw_cells cells, uint32_t limit, const uint32_t *order,
                                       uint32_t *indices, uint32_t *valid)
{
    for (uint32_t i = (uint32_t)pgw_thread(); i < cells.rows; i += (uint32_t)pgw_threads()) {
        uint64_t index = integer_at(cells, i);

        if (index >= limit)
            atomicMin(valid, i);
        else
            indices[i] = order ? order[index] : (uint32_t)index;
    }
}

/* A warp for each tile. */
static __global__ void scan_runs(pgw_cells cells, uint32_t *tiles, uint64_t *runs)
{
    uint64_t tile = pgw_thread() / 32;
    uint32_t lane = threadIdx.x % 32;

    if (tile * PGW_RUN_TILE_ROWS >= cells.rows)
        return;

    uint32_t first = (uint32_t)tile * PGW_RUN_TILE_ROWS;
    uint32_t end = min(first + PGW_RUN_TILE_ROWS, cells.rows);
    uint32_t found = runs ? tiles[tile] : 0;

    for (uint32_t row = first + lane; row - lane < end; row += 32) {
        uint64_t id = row < end ? integer_at(cells, row) : 0;
        bool starts = row < end && (row == 0 || id != integer_at(cells, row - 1));
        uint32_t starting = __ballot_sync(ALL_LANES, starts);
        uint64_t run = found + (uint32_t)__popc(starting & ((1U << lane) - 1));

        if (starts && runs) {
            runs[2 * run] = id;
            runs[2 * run + 1] = row;
        }
        found += (uint32_t)__popc(starting);
    }
    if (!runs && lane == 0)
        tiles[tile] = found;
}

static __global__ void flag_large(const float *floats, uint32_t count, uint32_t columns,
                                  uint32_t *flags)
{
    for (uint32_t i = (uint32_t)pgw_thread(); i < count; i += (uint32_t)pgw_threads())
        if (fabsf(floats[i]) >= 0x1p24F && !flags[i % columns])
            atomicMax(&flags[i % columns], 1U);
}

static __global__ void scatter_floats(const float *floats, uint32_t count, float *into,
                                      uint32_t step)
{
    for (uint32_t i = (uint32_t)pgw_thread(); i < count; i += (uint32_t)pgw_threads())
        into[(uint64_t)i * step] = floats[i];
}

static pgw_grid grid_for(const pgw_cells &cells, pgw_stream stream)
{
    return pgw_grid_for(divide_up((uint64_t)cells.rows * cells.columns, CELLS_A_THREAD), stream);
}

const pgw_array_kernels pgw_cuda_arrays = {
    .to_floats =
        [](pgw_cells cells, pgw_cells mask, pgw_sentinel missing, const uint32_t *order,
           float *floats, pgw_stream stream, pgw_error *error) {
            return pgw_launch(convert_floats, grid_for(cells, stream), error, cells, mask, missing,
                              order, floats);
        },
    .to_field =
        [](pgw_cells cells, float *floats, pgw_ordered_range *extremes, pgw_stream stream,
           pgw_error *error) {
            return pgw_launch(convert_field, grid_for(cells, stream), error, cells, floats,
                              extremes);
        },
    .to_integers =
        [](pgw_cells cells, uint64_t *integers, pgw_stream stream, pgw_error *error) {
            return pgw_launch(convert_integers, grid_for(cells, stream), error, cells, integers);
        },
    .to_indices =
        [](pgw_cells cells, uint32_t limit, const uint32_t *order, uint32_t *indices,
           uint32_t *valid, pgw_stream stream, pgw_error *error) {
            return pgw_launch(convert_indices, grid_for(cells, stream), error, cells, limit, order,
                              indices, valid);
        },
    .find_runs =
        [](pgw_cells cells, uint32_t *tiles, uint64_t *runs, pgw_stream stream, pgw_error *error) {
            return pgw_launch(scan_runs,
                              pgw_grid_for(32 * divide_up(cells.rows, PGW_RUN_TILE_ROWS), stream),
                              error, cells, tiles, runs);
        },
    .find_large =
        [](const float *floats, uint32_t count, uint32_t columns, uint32_t *flags,
           pgw_stream stream, pgw_error *error) {
            return pgw_launch(flag_large, pgw_grid_for(divide_up(count, CELLS_A_THREAD), stream),
                              error, floats, count, columns, flags);
        },
    .scatter =
        [](const float *floats, uint32_t count, float *into, uint32_t step, pgw_stream stream,
           pgw_error *error) {
            return pgw_launch(scatter_floats, pgw_grid_for(count, stream), error, floats, count,
                              into, step);
        },
};
