/*
 * As much of CUDA as Pagewood uses, on the host: its CUDA sources compile against this as C++.
 *
 * Work is queued by stream, and runs as late as the order among streams allows, or at random before
 * that. Device memory faults when the host touches it, and is scribbled on when it is freed. A
 * block's threads run one at a time, each until its next barrier. Every lane of a warp that has not
 * returned must take part in a warp's functions, whatever the mask.
 */
#ifndef PGW_TESTS_STAND_IN_CUDA_RUNTIME_H
#define PGW_TESTS_STAND_IN_CUDA_RUNTIME_H

#include <cstdint>
#include <cstring>
#include <functional>
#include <math.h>

#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ thread_local /* a launch runs on one thread of the host */

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorStubLibrary = 34,
    cudaErrorInsufficientDriver,
    cudaErrorNotReady = 600,
    cudaErrorLaunchFailure = 719,
};

enum {
    cudaMemcpyDefault,
    cudaStreamNonBlocking,
    cudaEventDefault,
    cudaEventDisableTiming,
    cudaHostRegisterDefault,
    cudaMemAllocationTypePinned,
    cudaMemLocationTypeDevice,
    cudaMemPoolAttrReleaseThreshold,
    cudaFuncAttributeMaxDynamicSharedMemorySize,
    cudaMemoryTypeUnregistered,
    cudaMemoryTypeDevice,
    cudaMemoryTypeManaged,
};

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUmemPool_st *cudaMemPool_t;

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z)
    {
    }
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

struct cudaDeviceProp {
    char name[256];
    int multiProcessorCount;
    size_t sharedMemPerBlockOptin;
    int canUseHostPointerForRegisteredMem;
};

struct cudaMemPoolProps {
    int allocType;
    struct {
        int type, id;
    } location;
};

struct cudaPointerAttributes {
    int type, device;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

const char *cudaGetErrorString(cudaError_t code);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int number);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int number);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, int attribute, void *value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes);
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool);
cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer);
cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned flags);
cudaError_t cudaHostUnregister(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace stand_in
{
constexpr size_t shared_bytes_max = 227 << 10;

cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> thread);

/* threads.cpp. Runs a grid, with each block's threads from the last to the first if `backward`. */
void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread, bool backward);

/* Gives what every lane of the warp has offered; 0 for those that have returned. */
const uint64_t *exchange(uint64_t offered);

template <typename T> T shuffle(T value, unsigned lane)
{
    uint64_t bits = 0;

    memcpy(&bits, &value, sizeof value);
    memcpy(&value, &exchange(bits)[lane < 32 ? lane : threadIdx.x % 32], sizeof value);
    return value;
}

template <typename T, typename Change> T update(T *place, Change change)
{
    T old = *place;

    *place = change(old);
    return old;
}
} // namespace stand_in

template <typename Kernel> cudaError_t cudaFuncSetAttribute(Kernel, int, int)
{
    return cudaSuccess;
}

template <typename... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Parameters... arguments)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer takes room too */
    static_assert((sizeof(Parameters) + ... + 0) <= 4096);
    return stand_in::launch(*config, [=] { kernel(arguments...); });
}

template <typename T> T __ldcg(const T *place)
{
    return *place;
}

template <typename T> T __ldcs(const T *place)
{
    return *place;
}

void __syncthreads();

inline void __syncwarp()
{
    stand_in::exchange(0);
}

template <typename T> T __shfl_sync(unsigned, T value, unsigned lane)
{
    return stand_in::shuffle(value, lane % 32);
}

template <typename T> T __shfl_up_sync(unsigned, T value, unsigned distance)
{
    return stand_in::shuffle(value, threadIdx.x % 32 - distance);
}

template <typename T> T __shfl_xor_sync(unsigned, T value, unsigned mask)
{
    return stand_in::shuffle(value, threadIdx.x % 32 ^ mask);
}

inline unsigned __ballot_sync(unsigned, bool vote)
{
    const uint64_t *votes = stand_in::exchange(vote);
    unsigned bits = 0;

    for (unsigned lane = 0; lane < 32; lane++)
        bits |= (unsigned)votes[lane] << lane;
    return bits;
}

#define STAND_IN_ATOMIC(name, result)                                                              \
    template <typename T> T name(T *place, std::remove_cv_t<T> value)                              \
    {                                                                                              \
        return stand_in::update(place, [=](T old) { return result; });                             \
    }
STAND_IN_ATOMIC(atomicAdd, old + value)
STAND_IN_ATOMIC(atomicOr, old | value)
STAND_IN_ATOMIC(atomicMin, value < old ? value : old)
STAND_IN_ATOMIC(atomicMax, value > old ? value : old)

template <typename T> T min(T a, T b)
{
    return a < b ? a : b;
}

template <typename T> T max(T a, T b)
{
    return a > b ? a : b;
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

inline int __clz(unsigned bits)
{
    return bits ? __builtin_clz(bits) : 32;
}

inline unsigned __float_as_uint(float value)
{
    return __builtin_bit_cast(unsigned, value);
}

inline float __uint_as_float(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices)
{
    uint64_t bytes = (uint64_t)high << 32 | low;
    unsigned result = 0;

    for (unsigned i = 0; i < 4; i++)
        result |= (unsigned)(bytes >> 8 * (choices >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

#endif
