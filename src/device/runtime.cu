#include "device/runtime.h"

#include <pagewood/launch.cuh>
#include <stdio.h>

/* Past this, a copy is worth its place in the queue of the copy engine. */
#define PUT_BYTES_MAX (64 << 10)

/* Also clears the error, which would otherwise be reported again by whoever asks next. */
static int code_of(cudaError_t code)
{
    if (code != cudaSuccess)
        cudaGetLastError();
    return code == cudaErrorMemoryAllocation ? PGW_DEVICE_OUT_OF_MEMORY : (int)code;
}

static const char *describe(int code)
{
    return cudaGetErrorString(code < 0 ? cudaErrorMemoryAllocation : (cudaError_t)code);
}

static uint32_t count_devices(void)
{
    int count = 0;

    return code_of(cudaGetDeviceCount(&count)) ? 0 : (uint32_t)count;
}

static pgw_status find_device(uint32_t number, pgw_error *error)
{
    int count = 0;
    int code = code_of(cudaGetDeviceCount(&count));

    if (code == cudaErrorInsufficientDriver || code == cudaErrorStubLibrary)
        return PGW_FAIL(error, PGW_ERR_DEVICE,
                        "cannot use a GPU: this machine has no NVIDIA driver for CUDA %d",
                        CUDART_VERSION / 1000);
    if (code)
        return PGW_FAIL(error, PGW_ERR_DEVICE, "cannot use a GPU: %s", describe(code));
    if (number >= (uint32_t)count)
        return PGW_FAIL(error, PGW_ERR_DEVICE,
                        "cannot use GPU %u: this machine has %d, numbered from 0", number, count);
    return PGW_OK;
}

/* The heap keeps what is released, since streamed pages take it again at once. */
static cudaError_t create_heap(int number, cudaMemPool_t *heap)
{
    cudaMemPoolProps properties = {};
    uint64_t kept_bytes = UINT64_MAX;

    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = number;

    cudaError_t code = cudaMemPoolCreate(heap, &properties);

    return code ? code
                : cudaMemPoolSetAttribute(*heap, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
}

static pgw_status open_device(pgw_device_info *info, uint64_t *free_bytes, void **heap,
                              pgw_error *error)
{
    cudaDeviceProp properties;
    size_t total_bytes;

    PGW_TRY(find_device(info->number, error));

    int code = code_of(cudaSetDevice((int)info->number));

    code = code ? code : code_of(cudaGetDeviceProperties(&properties, (int)info->number));
    code = code ? code : code_of(cudaMemGetInfo(free_bytes, &total_bytes));
    code = code ? code : code_of(create_heap((int)info->number, (cudaMemPool_t *)heap));
    if (code)
        return PGW_FAIL(error, PGW_ERR_DEVICE, "cannot use GPU %u: %s", info->number,
                        describe(code));
    info->processors = (uint32_t)properties.multiProcessorCount;
    info->shared_bytes = (uint32_t)properties.sharedMemPerBlockOptin;
    info->reads_host = properties.canUseHostPointerForRegisteredMem;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    return PGW_OK;
}

static uint32_t locate(const void *pointer)
{
    cudaPointerAttributes attributes;

    if (code_of(cudaPointerGetAttributes(&attributes, pointer)) != 0 ||
        (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged))
        return PGW_NONE;
    return (uint32_t)attributes.device;
}

struct upload_buffer {
    uint8_t bytes[4000]; /* a launch takes 4 KiB of arguments */
};

static __global__ void unpack(const __grid_constant__ upload_buffer contents, uint8_t *to,
                              uint32_t bytes)
{
    for (uint32_t i = threadIdx.x; i < bytes; i += blockDim.x)
        to[i] = contents.bytes[i];
}

static int copy(void *to, const void *from, uint64_t bytes, pgw_stream stream)
{
    return code_of(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

/* A few bytes travel as a kernel's arguments, and so never queue behind the copies of pages. */
static int put(void *to, const void *from, uint64_t bytes, pgw_stream stream)
{
    if (bytes > PUT_BYTES_MAX) {
        int code = copy(to, from, bytes, stream);

        return code ? code : code_of(cudaStreamSynchronize(stream));
    }
    for (uint64_t done = 0; done < bytes; done += sizeof(upload_buffer)) {
        uint64_t length =
            bytes - done < sizeof(upload_buffer) ? bytes - done : sizeof(upload_buffer);
        upload_buffer contents;

        memcpy(contents.bytes, (const uint8_t *)from + done, length);
        if (pgw_launch(unpack, pgw_grid_for(1, stream), nullptr, contents, (uint8_t *)to + done,
                       length) != PGW_OK)
            return code_of(cudaGetLastError());
    }
    return 0;
}

static int poll(void *event, bool *passed)
{
    int code = code_of(cudaEventQuery((cudaEvent_t)event));

    *passed = code == 0;
    return code == cudaErrorNotReady ? 0 : code;
}

const pgw_device_table pgw_cuda_runtime = {
    .describe = describe,
    .open = open_device,
    .close = [](void *heap) { code_of(cudaMemPoolDestroy((cudaMemPool_t)heap)); },
    .count = count_devices,
    .locate = locate,
    .select = [](uint32_t number) { return code_of(cudaSetDevice((int)number)); },
    .wait_for_all = []() { return code_of(cudaDeviceSynchronize()); },
    .allocate =
        [](void *heap, uint64_t bytes, pgw_stream stream, void **memory) {
            return code_of(cudaMallocFromPoolAsync(memory, bytes, (cudaMemPool_t)heap, stream));
        },
    .release = [](void *memory,
                  pgw_stream stream) { return code_of(cudaFreeAsync(memory, stream)); },
    .trim = [](void *heap) { return code_of(cudaMemPoolTrimTo((cudaMemPool_t)heap, 0)); },
    .lock_host =
        [](void *memory, uint64_t bytes) {
            return code_of(cudaHostRegister(memory, bytes, cudaHostRegisterDefault));
        },
    .unlock_host = [](void *memory) { return code_of(cudaHostUnregister(memory)); },
    .copy = copy,
    .put = put,
    .zero = [](void *to, uint64_t bytes,
               pgw_stream stream) { return code_of(cudaMemsetAsync(to, 0, bytes, stream)); },
    .stream_create =
        [](pgw_stream *stream) {
            return code_of(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
        },
    .stream_destroy = [](pgw_stream stream) { return code_of(cudaStreamDestroy(stream)); },
    .stream_wait = [](pgw_stream stream) { return code_of(cudaStreamSynchronize(stream)); },
    .stream_follow =
        [](pgw_stream stream, void *event) {
            return code_of(cudaStreamWaitEvent(stream, (cudaEvent_t)event, 0));
        },
    .event_create =
        [](void **event) {
            return code_of(cudaEventCreateWithFlags((cudaEvent_t *)event, cudaEventDisableTiming));
        },
    .event_destroy = [](void *event) { return code_of(cudaEventDestroy((cudaEvent_t)event)); },
    .event_record =
        [](void *event, pgw_stream stream) {
            return code_of(cudaEventRecord((cudaEvent_t)event, stream));
        },
    .event_poll = poll,
    .event_wait = [](void *event) { return code_of(cudaEventSynchronize((cudaEvent_t)event)); },
    .timer_create =
        [](void **event) {
            return code_of(cudaEventCreateWithFlags((cudaEvent_t *)event, cudaEventDefault));
        },
    .timer_between =
        [](void *start, void *end, float *milliseconds) {
            return code_of(
                cudaEventElapsedTime(milliseconds, (cudaEvent_t)start, (cudaEvent_t)end));
        },
};
