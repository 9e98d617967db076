/* The budget, and the allocator that charges it. */
#include "base/engine.h"

#include <inttypes.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* From this size on, memory is mapped: malloc may keep what is freed, and RSS would not follow. */
#define MAPPED_BYTES_MIN (16 * KIB)

typedef struct allocation {
    _Alignas(64) pgw_engine *engine;
    uint64_t bytes; /* that the caller may use; they follow this header */
} allocation;

bool pgw_budget_try_charge(pgw_engine *engine, uint64_t bytes, uint64_t overdraft)
{
    uint_fast64_t used = engine->used_bytes;
    uint_fast64_t peak = engine->peak_bytes;

    do {
        if (used + bytes > engine->options.memory_bytes + overdraft)
            return false;
    } while (!atomic_compare_exchange_weak(&engine->used_bytes, &used, used + bytes));
    while (peak < used + bytes &&
           !atomic_compare_exchange_weak(&engine->peak_bytes, &peak, used + bytes))
        continue;
    return true;
}

void pgw_budget_refund(pgw_engine *engine, uint64_t bytes)
{
    engine->used_bytes -= bytes;
}

static void describe(const char *memory, uint64_t budget, const char *what, const char *remedy,
                     pgw_error *error)
{
    bool whole = budget % MIB == 0;

    pgw_error_set(error, PGW_ERR_BUDGET, "a %s budget of %" PRIu64 "%s is too small for %s: %s",
                  memory, whole ? budget / MIB : budget, whole ? "M" : " bytes", what, remedy);
}

void pgw_describe_shortage(const char *memory, uint64_t budget, uint64_t total_bytes,
                           const char *what, pgw_error *error)
{
    char remedy[64];

    snprintf(remedy, sizeof remedy, "at least %" PRIu64 "M is needed",
             divide_up(MAX(total_bytes, budget + 1), MIB));
    describe(memory, budget, what, remedy, error);
}

void pgw_describe_lack(const char *memory, uint64_t budget, const char *what, pgw_error *error)
{
    describe(memory, budget, what, "how much is needed is not yet known, so try several times that",
             error);
}

bool pgw_is_shortage_of(const pgw_error *error, const char *memory)
{
    char start[64];

    snprintf(start, sizeof start, "a %s budget of ", memory);
    return error->status == PGW_ERR_BUDGET && strncmp(error->message, start, strlen(start)) == 0;
}

void pgw_budget_describe(pgw_engine *engine, uint64_t total_bytes, const char *what,
                         pgw_error *error)
{
    pgw_describe_shortage("memory", engine->options.memory_bytes, total_bytes, what, error);
}

pgw_status pgw_budget_refuse(pgw_engine *engine, uint64_t bytes, const char *what, pgw_error *error)
{
    return pgw_budget_refuse_total(engine, pgw_committed_bytes(engine) + bytes, what, error);
}

typedef struct request {
    pgw_engine *engine;
    uint64_t bytes;
    const char *what;
} request;

/* No wait could bring more than the whole budget. */
static pgw_status ask(request wanted, pgw_attempt *attempt, pgw_error *error)
{
    if (wanted.bytes > wanted.engine->options.memory_bytes || pgw_is_inherited(wanted.engine))
        return attempt(&wanted, error);
    return pgw_await_memory(wanted.engine, attempt, &wanted, error);
}

static pgw_status try_require(void *context, pgw_error *error)
{
    const request *wanted = context;

    if (wanted->bytes <= pgw_available(wanted->engine))
        return PGW_OK;
    return pgw_budget_refuse(wanted->engine, wanted->bytes, wanted->what, error);
}

pgw_status pgw_require(pgw_engine *engine, uint64_t bytes, const char *what, pgw_error *error)
{
    return ask((request){engine, bytes, what}, try_require, error);
}

/* What an allocation of `bytes` takes from the system. */
static uint64_t footprint(uint64_t bytes)
{
    uint64_t total = round_up(sizeof(allocation) + bytes, 64);

    return total < MAPPED_BYTES_MIN ? total : round_up(total, 4096);
}

static pgw_status try_charge(void *context, pgw_error *error)
{
    const request *wanted = context;
    pgw_engine *engine = wanted->engine;

    if (pgw_budget_try_charge(engine, wanted->bytes, 0) || engine->reclaim(engine, wanted->bytes))
        return PGW_OK;
    pgw_describe_lack("memory", engine->options.memory_bytes, wanted->what, error);
    return PGW_ERR_BUDGET;
}

static pgw_status charge(pgw_engine *engine, uint64_t bytes, const char *what, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(engine, error));
    return ask((request){engine, bytes, what}, try_charge, error);
}

static pgw_status out_of_memory(pgw_engine *engine, uint64_t charged, const char *what,
                                pgw_error *error)
{
    pgw_budget_refund(engine, charged);
    return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no %" PRIu64 " bytes for %s", charged,
                    what);
}

/* AddressSanitizer knows nothing of mappings, so it is told where the caller's bytes end. */
static void guard_tail(allocation *header, bool on)
{
    char *tail = (char *)(header + 1) + header->bytes;
    size_t length = footprint(header->bytes) - sizeof *header - header->bytes;

    ASAN_UNPOISON_MEMORY_REGION(tail, length);
    if (on)
        ASAN_POISON_MEMORY_REGION(tail, length);
}

static void hand_out(allocation *header, uint64_t bytes, void *pointer)
{
    void *memory = header + 1;

    if (footprint(bytes) >= HUGE_PAGE_BYTES)
        madvise(header, footprint(bytes), MADV_HUGEPAGE);
    header->bytes = bytes;
    guard_tail(header, true);
    memcpy(pointer, &memory, sizeof memory);
}

uint64_t pgw_saturated_product(uint64_t count, uint64_t size)
{
    const uint64_t most = UINT64_C(1) << 60;
    uint64_t bytes;

    return __builtin_mul_overflow(count, size, &bytes) ? most : MIN(bytes, most);
}

pgw_status pgw_alloc(pgw_engine *engine, void *pointer, uint64_t count, uint64_t size,
                     const char *what, pgw_error *error)
{
    uint64_t bytes = pgw_saturated_product(count, size);
    uint64_t total = footprint(bytes);
    allocation *header;

    memset(pointer, 0, sizeof(void *));
    PGW_TRY(charge(engine, total, what, error));
    if (total < MAPPED_BYTES_MIN) {
        header = aligned_alloc(64, total);
        if (!header)
            return out_of_memory(engine, total, what, error);
        memset(header, 0, total);
    } else {
        header = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (header == MAP_FAILED)
            return out_of_memory(engine, total, what, error);
    }
    hand_out(header, bytes, pointer);
    header->engine = engine;
    engine->references++;
    return PGW_OK;
}

/* Grows a mapping without a copy, so that the old and the new size are never both charged. */
static pgw_status remap(allocation *header, uint64_t bytes, void *pointer, const char *what,
                        pgw_error *error)
{
    pgw_engine *engine = header->engine;
    uint64_t more = footprint(bytes) - footprint(header->bytes);
    allocation *moved;

    PGW_TRY(charge(engine, more, what, error));
    guard_tail(header, false);
    moved = mremap(header, footprint(header->bytes), footprint(bytes), MREMAP_MAYMOVE);
    if (moved == MAP_FAILED)
        return out_of_memory(engine, more, what, error);
    hand_out(moved, bytes, pointer);
    return PGW_OK;
}

pgw_status pgw_grow(pgw_engine *engine, void *pointer, uint64_t count, uint64_t size,
                    const char *what, pgw_error *error)
{
    uint64_t bytes = pgw_saturated_product(count, size);
    allocation *header;
    void *old;
    void *grown;

    memcpy(&old, pointer, sizeof old);
    if (!old)
        return pgw_alloc(engine, pointer, count, size, what, error);
    header = (allocation *)old - 1;
    if (bytes <= header->bytes)
        return PGW_OK;
    if (footprint(header->bytes) >= MAPPED_BYTES_MIN)
        return remap(header, MAX(bytes, header->bytes + header->bytes / 8), pointer, what, error);

    PGW_TRY(pgw_alloc(engine, &grown, MAX(bytes, 2 * header->bytes), 1, what, error));
    memcpy(grown, old, header->bytes);
    memcpy(pointer, &grown, sizeof grown);
    pgw_free(old);
    return PGW_OK;
}

void pgw_free(void *memory)
{
    if (!memory)
        return;

    allocation *header = (allocation *)memory - 1;
    pgw_engine *engine = header->engine;
    uint64_t total = footprint(header->bytes);

    guard_tail(header, false);
    if (total < MAPPED_BYTES_MIN)
        free(header);
    else
        munmap(header, total);
    pgw_budget_refund(engine, total);
    pgw_engine_unreference(engine);
}

pgw_status pgw_copy_array(pgw_engine *engine, void *copy, const void *array, uint64_t count,
                          uint64_t size, const char *what, pgw_error *error)
{
    void *bytes;

    PGW_TRY(pgw_alloc(engine, copy, count, size, what, error));
    memcpy(&bytes, copy, sizeof bytes);
    if (count > 0)
        memcpy(bytes, array, count * size);
    return PGW_OK;
}

pgw_status pgw_copy_text(pgw_engine *engine, char **copy, const char *text, pgw_error *error)
{
    return pgw_copy_array(engine, copy, text, strlen(text) + 1, 1, "a name", error);
}
