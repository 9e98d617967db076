/* A block's threads, as fibers. One fiber runs thread after thread until one meets a barrier. */
#include "cuda_runtime.h"

#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

dim3 gridDim, blockDim, blockIdx, threadIdx;
thread_local uint4 pgw_shared_memory[stand_in::shared_bytes_max / sizeof(uint4)];

namespace
{
struct fiber {
    void *jump[5];
    unsigned thread;
    unsigned exchanges;
};

struct barrier {
    std::vector<fiber *> waiting;
    unsigned expected = 0; /* the threads that have not returned */
};

struct warp : barrier {
    uint64_t offers[2][32] = {}; /* a lane may offer again before the others have read */
};

struct scheduler {
    fiber own = {};
    fiber *current = nullptr;
    std::vector<fiber *> idle;
    std::vector<fiber *> ready;
    const std::function<void()> *body = nullptr;
    bool backward = false;
    unsigned started = 0;
    barrier block;
    warp warps[32];
};

scheduler *self;

/* swapcontext would make a system call each time. */
[[gnu::noinline]] void jump_to(fiber *to)
{
    __builtin_longjmp(to->jump, 1);
}

[[gnu::noinline]] void pass(fiber *from, fiber *to)
{
    if (__builtin_setjmp(from->jump) == 0)
        jump_to(to);
}

/* Those that can go on come first, so that one warp runs far ahead of the next. */
fiber *next_fiber()
{
    std::vector<fiber *> &from = self->ready.empty() ? self->idle : self->ready;

    if (self->ready.empty() && (self->started == blockDim.x || self->idle.empty()))
        return &self->own;
    self->current = from.back();
    from.pop_back();
    threadIdx.x = self->current->thread;
    return self->current;
}

void yield(fiber *from)
{
    fiber *to = next_fiber();

    if (to != from)
        pass(from, to);
}

void release_if_full(barrier &gate)
{
    if (gate.waiting.size() < gate.expected)
        return;
    self->ready.insert(self->ready.end(), gate.waiting.begin(), gate.waiting.end());
    gate.waiting.clear();
}

void wait_at(barrier &gate)
{
    gate.waiting.push_back(self->current);
    release_if_full(gate);
    yield(self->current);
}

void run_threads()
{
    for (fiber own = {};;) {
        self->idle.push_back(&own);
        yield(&own);
        while (self->started < blockDim.x) {
            own.thread = self->backward ? blockDim.x - ++self->started : self->started++;
            own.exchanges = 0;
            threadIdx.x = own.thread;
            (*self->body)();
            for (barrier *gate : {&self->block, (barrier *)&self->warps[own.thread / 32]}) {
                gate->expected--;
                release_if_full(*gate);
            }
        }
    }
}

/* The new fiber starts on the next thread at once. */
[[gnu::noinline]] void add_fiber()
{
    const size_t stack_bytes = 256 << 10;
    ucontext_t context;

    getcontext(&context);
    context.uc_stack.ss_size = stack_bytes;
    context.uc_stack.ss_sp =
        mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    makecontext(&context, run_threads, 0);
    if (__builtin_setjmp(self->own.jump) == 0)
        setcontext(&context);
}

void run_block()
{
    self->started = 0;
    self->block.expected = blockDim.x;
    for (unsigned first = 0; first < blockDim.x; first += 32) {
        self->warps[first / 32].expected = min(32U, blockDim.x - first);
        memset(self->warps[first / 32].offers, 0, sizeof(warp::offers));
    }
    while (self->block.expected > 0) {
        if (self->started == blockDim.x) {
            fputs("the threads of a block wait at different barriers\n", stderr);
            abort();
        }
        if (self->idle.empty())
            add_fiber();
        else
            yield(&self->own);
    }
}
} // namespace

void __syncthreads()
{
    wait_at(self->block);
}

const uint64_t *stand_in::exchange(uint64_t offered)
{
    warp &own = self->warps[threadIdx.x / 32];
    uint64_t *offers = own.offers[self->current->exchanges++ % 2];

    if (own.waiting.empty())
        memset(offers, 0, sizeof *own.offers);
    offers[threadIdx.x % 32] = offered;
    wait_at(own);
    return offers;
}

void stand_in::run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread,
                        bool backward)
{
    if (!self)
        self = new scheduler;
    self->body = &thread;
    self->backward = backward;
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    threadIdx = dim3(0, 0, 0);
    for (uint64_t i = 0, count = (uint64_t)gridDim.x * gridDim.y; i < count; i++) {
        uint64_t block = backward ? count - 1 - i : i;

        blockIdx = dim3(block % gridDim.x, block / gridDim.x, 0);
        memset(pgw_shared_memory, 0xa5, config.dynamicSmemBytes);
        run_block();
    }
}
