/* The stand-in's streams, events and memory; see cuda_runtime.h. */
#include "cuda_runtime.h"

#include "device/controls.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <vector>

/* A point in a stream: so many of its steps. */
struct CUevent_st {
    cudaStream_t stream;
    uint64_t steps;
    bool timing = false;
    std::shared_ptr<std::chrono::steady_clock::time_point> passed = nullptr; /* if it is timing */
};

struct step {
    std::function<void()> work;
    CUevent_st after;
};

struct CUstream_st {
    std::deque<step> queue;
    uint64_t done = 0;
    std::multimap<size_t, char *> freed; /* by size: what it may allocate again at once */
};

struct CUmemPool_st {
    int device;
};

namespace
{
constexpr int device_count = 2;
constexpr size_t arena_bytes = size_t(16) << 30;
constexpr size_t huge_page_bytes = 2 << 20;

struct allocation {
    size_t bytes;
    int device;
};

struct locked_range {
    size_t bytes;
    unsigned copies; /* that are queued */
};

struct machine { /* NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat */
    std::mutex lock;
    std::deque<CUstream_st> streams{1}; /* the first is the default one; none ever goes */
    std::mt19937_64 random;
    bool lazy = true;
    uint64_t calls = 0;
    uint64_t failing_call = 0;

    char *arena = (char *)mmap(nullptr, arena_bytes, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int advised = madvise(arena, arena_bytes, MADV_HUGEPAGE); /* so that mprotect is quick */
    size_t arena_used = 0;
    bool arena_open = false;
    size_t memory_bytes = size_t(2) << 30;
    size_t shared_bytes = stand_in::shared_bytes_max;
    size_t used_bytes[device_count] = {};
    std::map<const char *, allocation> allocations;
    std::map<const char *, locked_range> locked;
};

machine &gpu()
{
    static machine *self = new machine;

    return *self;
}

thread_local cudaError_t last_error;
thread_local int current_device;

void require(bool condition, const char *fault)
{
    if (!condition) {
        fprintf(stderr, "stand-in: %s\n", fault);
        abort();
    }
}

/* The range that holds `pointer`, or null. */
template <typename Range>
std::pair<const char *const, Range> *find(std::map<const char *, Range> &ranges,
                                          const void *pointer)
{
    auto found = ranges.upper_bound((const char *)pointer);

    if (found == ranges.begin())
        return nullptr;
    --found;
    return pointer < found->first + found->second.bytes ? &*found : nullptr;
}

void open_arena(bool open)
{
    if (gpu().arena_open != open)
        mprotect(gpu().arena, (gpu().arena_used / huge_page_bytes + 2) * huge_page_bytes,
                 open ? PROT_READ | PROT_WRITE : PROT_NONE);
    gpu().arena_open = open;
}

/* The legacy and per-thread streams have small numbers for handles. */
cudaStream_t stream_of(cudaStream_t handle)
{
    return (uintptr_t)handle <= 2 ? &gpu().streams.front() : handle;
}

CUevent_st end_of(cudaStream_t handle)
{
    cudaStream_t stream = stream_of(handle);

    return {stream, stream->done + stream->queue.size()};
}

void run_to(const CUevent_st &point)
{
    while (point.stream && point.stream->done < point.steps) {
        step next = std::move(point.stream->queue.front());

        run_to(next.after);
        point.stream->queue.pop_front();
        if (next.work) {
            open_arena(true);
            next.work();
        }
        point.stream->done++;
    }
}

void enqueue(cudaStream_t stream, std::function<void()> work, CUevent_st after = {})
{
    stream_of(stream)->queue.push_back({std::move(work), std::move(after)});
}

/* Every function of the runtime is one of these. Those that end something do so even if they fail.
 */
cudaError_t call(const std::function<cudaError_t()> &body, bool ending = false)
{
    std::lock_guard<std::mutex> held(gpu().lock);
    bool failing = ++gpu().calls == gpu().failing_call;
    cudaError_t code = failing && !ending ? cudaSuccess : body();

    if (!gpu().lazy && gpu().random() % 8 == 0)
        run_to(end_of(&gpu().streams[gpu().random() % gpu().streams.size()]));
    open_arena(false);
    code = failing ? cudaErrorLaunchFailure : code;
    last_error = code ? code : last_error;
    return code;
}

template <typename Body> cudaError_t sure_call(Body body, bool ending = false)
{
    return call([&] { return body(), cudaSuccess; }, ending);
}

bool is_on_device(const void *pointer, size_t bytes)
{
    if (pointer < gpu().arena || pointer >= gpu().arena + arena_bytes)
        return false;

    auto *found = find(gpu().allocations, pointer);

    require(found && (const char *)pointer + bytes <= found->first + found->second.bytes,
            "a copy runs outside its allocation");
    return true;
}

void copy(void *to, const void *from, size_t bytes, cudaStream_t stream)
{
    bool to_device = is_on_device(to, bytes);
    bool from_device = is_on_device(from, bytes);
    const char *host = (const char *)(to_device ? from : to);
    auto *locked = find(gpu().locked, host);

    if (locked) {
        require(host + bytes <= locked->first + locked->second.bytes, "a copy is partly locked");
        locked->second.copies++;
    }
    if (locked || (to_device && from_device)) {
        enqueue(stream, [=] {
            memcpy(to, from, bytes);
            if (locked)
                locked->second.copies--;
        });
    } else if (to_device) {
        enqueue(stream, [to, staged = std::vector<char>(host, host + bytes)] {
            memcpy(to, staged.data(), staged.size());
        });
    } else {
        enqueue(stream, [=] { memcpy(to, from, bytes); });
        run_to(end_of(stream));
    }
}
} // namespace

bool stand_in_is_used(void)
{
    return true;
}

void stand_in_seed(uint64_t seed)
{
    gpu().random.seed(seed);
    gpu().lazy = seed == 0;
}

void stand_in_limit(uint64_t memory_bytes, uint32_t shared_bytes)
{
    gpu().memory_bytes = memory_bytes;
    gpu().shared_bytes = shared_bytes;
}

uint64_t stand_in_fail_call(uint64_t number)
{
    uint64_t calls = gpu().calls;

    gpu().calls = 0;
    gpu().failing_call = number;
    return calls;
}

const char *cudaGetErrorString(cudaError_t code)
{
    return code == cudaErrorMemoryAllocation ? "out of memory"
           : code == cudaErrorLaunchFailure  ? "unspecified launch failure"
                                             : "invalid argument";
}

cudaError_t cudaGetLastError()
{
    cudaError_t code = last_error;

    last_error = cudaSuccess;
    return code;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return sure_call([&] { *count = device_count; });
}

cudaError_t cudaSetDevice(int number)
{
    return sure_call([&] { current_device = number; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    return sure_call([&] { *properties = {"stand-in", 3, gpu().shared_bytes, 1}; });
}

cudaError_t cudaDeviceSynchronize()
{
    return sure_call(
        [] {
            for (CUstream_st &stream : gpu().streams)
                run_to(end_of(&stream));
        },
        true);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return sure_call([&] {
        *total_bytes = gpu().memory_bytes;
        *free_bytes = gpu().memory_bytes - gpu().used_bytes[current_device];
    });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties)
{
    return sure_call([&] { *pool = new CUmemPool_st{properties->location.id}; });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void *)
{
    return sure_call([] {});
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t)
{
    return sure_call([] {});
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    return sure_call([&] { delete pool; }, true);
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return call([&] {
        auto &freed = stream_of(stream)->freed;
        auto spare = freed.find(bytes);
        char *start = gpu().arena + gpu().arena_used;

        if (gpu().used_bytes[pool->device] + bytes > gpu().memory_bytes)
            return cudaErrorMemoryAllocation;
        if (spare == freed.end()) {
            size_t taken = (bytes / 512 + 2) * 512;

            gpu().arena_used += taken;
            require(gpu().arena_used < arena_bytes / 2, "its address space is used up");
            ASAN_POISON_MEMORY_REGION(start, taken);
        } else {
            start = spare->second;
            freed.erase(spare);
        }
        enqueue(stream, [=] {
            ASAN_UNPOISON_MEMORY_REGION(start, bytes);
            memset(start, 0xa5, bytes);
        });
        gpu().used_bytes[pool->device] += bytes;
        gpu().allocations[start] = {bytes, pool->device};
        *memory = start;
        return cudaSuccess;
    });
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream)
{
    return sure_call(
        [&] {
            allocation freed = gpu().allocations.at((char *)memory);

            enqueue(stream, [=] {
                memset(memory, 0x5a, freed.bytes);
                ASAN_POISON_MEMORY_REGION(memory, freed.bytes);
            });
            gpu().used_bytes[freed.device] -= freed.bytes;
            gpu().allocations.erase((char *)memory);
            stream_of(stream)->freed.emplace(freed.bytes, (char *)memory);
        },
        true);
}

/* Not a call that can be made to fail: on a GPU it does so only when all later ones do too. */
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer)
{
    std::lock_guard<std::mutex> held(gpu().lock);
    auto *found = find(gpu().allocations, pointer);

    *attributes = {found ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered,
                   found ? found->second.device : -1};
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned)
{
    return sure_call([&] {
        require(!find(gpu().locked, memory), "host memory is locked twice");
        gpu().locked[(char *)memory] = {bytes, 0};
    });
}

cudaError_t cudaHostUnregister(void *memory)
{
    return sure_call(
        [&] {
            require(gpu().locked.at((char *)memory).copies == 0, "a copy outlives its host memory");
            gpu().locked.erase((char *)memory);
        },
        true);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int, cudaStream_t stream)
{
    return sure_call([&] {
        if (bytes)
            copy(to, from, bytes, stream);
    });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream)
{
    return sure_call([&] {
        require(bytes == 0 || is_on_device(to, bytes), "host memory is set as the device's");
        if (bytes)
            enqueue(stream, [=] { memset(to, byte, bytes); });
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned)
{
    return sure_call([&] { *stream = &gpu().streams.emplace_back(); });
}

cudaError_t cudaStreamDestroy(cudaStream_t)
{
    return sure_call([] {});
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return sure_call([&] { run_to(end_of(stream)); }, true);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned)
{
    return sure_call([&] { enqueue(stream, nullptr, *event); }, true);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return sure_call([&] { *event = new CUevent_st{nullptr, 0, flags == cudaEventDefault}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return sure_call([&] { delete event; }, true);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return sure_call(
        [&] {
            if (event->timing) {
                auto passed = std::make_shared<std::chrono::steady_clock::time_point>();

                enqueue(stream, [passed] { *passed = std::chrono::steady_clock::now(); });
                event->passed = passed;
            }
            event->stream = stream_of(stream);
            event->steps = end_of(stream).steps;
        },
        true);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return call([&] {
        if (!start->passed || !end->passed)
            return cudaErrorInvalidValue;
        if (start->stream->done < start->steps || end->stream->done < end->steps)
            return cudaErrorNotReady;
        *milliseconds =
            std::chrono::duration<float, std::milli>(*end->passed - *start->passed).count();
        return cudaSuccess;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return call([&] {
        return event->stream && event->stream->done < event->steps ? cudaErrorNotReady
                                                                   : cudaSuccess;
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return sure_call([&] { run_to(*event); });
}

cudaError_t stand_in::launch(const cudaLaunchConfig_t &config, std::function<void()> thread)
{
    return call([&] {
        bool backward = !gpu().lazy && gpu().random() % 2;

        if (config.blockDim.x > 1024 || config.gridDim.y > 65535 ||
            config.dynamicSmemBytes > gpu().shared_bytes)
            return cudaErrorInvalidValue;
        enqueue(config.stream, [=] { run_grid(config, thread, backward); });
        return cudaSuccess;
    });
}
