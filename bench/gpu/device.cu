/* The benchmark's own use of CUDA: making the rows, and timing the link. */
#include "bench.h"

#include <pagewood/launch.cuh>

#define LANES 32
#define LANE_FEATURES (FEATURES / LANES)
#define COPIES 4

/* Box and Muller's transform of two numbers from SplitMix64. */
static __device__ float normal_at(uint64_t counter)
{
    uint64_t bits = (counter + 1) * UINT64_C(0x9E3779B97F4A7C15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    bits ^= bits >> 31;

    float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24F));

    return radius * cosf((float)(uint32_t)bits * 0x1p-32F * 6.2831853F);
}

/* A warp makes a row. Its first lane has the features that the label is not linear in. */
static __global__ void make_rows(uint64_t rows, float4 *values, float *labels)
{
    uint64_t row = pgw_thread() / LANES;
    uint32_t first = threadIdx.x % LANES * LANE_FEATURES;
    uint64_t counter = row * (FEATURES + 1);
    float x[LANE_FEATURES];
    float sum = 0;

    if (row >= rows)
        return;
    for (uint32_t i = 0; i < LANE_FEATURES; i++) {
        x[i] = normal_at(counter + first + i);
        sum += x[i] / (1 + (float)(first + i) / 4);
    }
    values[pgw_thread()] = {x[0], x[1], x[2], x[3]};
    for (uint32_t distance = LANES / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(~0U, sum, distance);
    if (first == 0)
        labels[row] = sum + x[0] * x[1] + sinf(3 * x[2]) + normal_at(counter + FEATURES) > 0;
}

pgw_status generate_rows(uint64_t rows, float *values, float *labels, pgw_error *error)
{
    return pgw_launch(make_rows, pgw_grid_for(rows * LANES, nullptr), error, rows, (float4 *)values,
                      labels);
}

static pgw_status outcome(cudaError_t code, pgw_error *error)
{
    if (code != cudaSuccess)
        return PGW_FAIL(error, PGW_ERR_DEVICE, "the GPU failed: %s", cudaGetErrorString(code));
    return PGW_OK;
}

pgw_status wait_for_device(pgw_error *error)
{
    return outcome(cudaDeviceSynchronize(), error);
}

pgw_status measure_copies(void *device, void *host, uint64_t bytes, double *rate, pgw_error *error)
{
    cudaError_t code = cudaHostRegister(host, bytes, cudaHostRegisterDefault);

    *rate = 0;
    if (code == cudaSuccess) {
        for (uint32_t copy = 0; copy < COPIES && code == cudaSuccess; copy++) {
            double start = seconds_now();

            code = cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, nullptr);
            code = code ? code : cudaStreamSynchronize(nullptr);
            *rate = fmax(*rate, (double)bytes / (seconds_now() - start));
        }
        cudaHostUnregister(host);
    }
    return outcome(code, error);
}
