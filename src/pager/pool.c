#include "pager/pool.h"

#include "pager/pager.h"

#include <sys/mman.h>

#define CARVED_BYTES_MIN (192 * KIB)
#define ARENA_BYTES (64 * MIB)

static void *map(uint64_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void pgw_pool_close_arena(pgw_pool *pool)
{
    if (pool->arena.size)
        munmap(pool->arena.bytes, pool->arena.size);
    pool->arena = (pgw_buffer){0};
}

/*
 * Cuts buffers end to end from a longer mapping, so that they lie in huge pages though smaller than
 * one. The kernel then pins and transfers them in a few pieces, not hundreds. At most one huge page
 * of the rest is resident without being charged.
 */
static void *carve(pgw_pool *pool, uint64_t size)
{
    if (pool->arena.size < size) {
        /* It is not charged, but `ulimit -v` counts it. */
        uint64_t usual = MIN(ARENA_BYTES, pool->engine->options.memory_bytes / 4);
        uint64_t length = round_up(MAX(size, usual), HUGE_PAGE_BYTES);
        void *bytes = map(length);

        if (bytes == MAP_FAILED)
            return bytes;
        madvise(bytes, length, MADV_HUGEPAGE);
        pgw_pool_close_arena(pool);
        pool->arena = (pgw_buffer){.bytes = bytes, .size = length};
    }
    pool->arena.bytes += size;
    pool->arena.size -= size;
    return pool->arena.bytes - size;
}

static pgw_buffer remove_spare(pgw_pool *pool, uint32_t at)
{
    pgw_buffer spare = pool->spares[at];

    memmove(&pool->spares[at], &pool->spares[at + 1], (--pool->spare_count - at) * sizeof spare);
    pool->spare_bytes -= spare.size;
    pool->engine->evictable_bytes -= pgw_buffer_charge(spare.size);
    return spare;
}

/* The newest spare among those nearest in size, if within a quarter of it; else spare_count. */
static uint32_t nearest_spare(const pgw_pool *pool, uint64_t size)
{
    uint32_t nearest = pool->spare_count;
    uint64_t least = size / 4 + 1;

    for (uint32_t i = pool->spare_count; i-- > 0 && least > 0;) {
        uint64_t distance = MAX(size, pool->spares[i].size) - MIN(size, pool->spares[i].size);

        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    return nearest;
}

static void unlock(const pgw_pool *pool, pgw_buffer *buffer)
{
    if (buffer->locked)
        pool->engine->tier_hooks->unlock_host(pool->engine->tier, buffer->bytes);
    buffer->locked = false;
}

static pgw_status reuse(pgw_pool *pool, uint32_t at, uint64_t size, uint64_t overdraft,
                        pgw_buffer *buffer)
{
    pgw_buffer spare = pool->spares[at];
    uint64_t growth = size - MIN(size, spare.size);

    if (growth && !pgw_budget_try_charge(pool->engine, growth, overdraft))
        return PGW_ERR_BUDGET;
    if (spare.size != size) {
        unlock(pool, &pool->spares[at]);
        spare.bytes = mremap(spare.bytes, spare.size, size, MREMAP_MAYMOVE);
    }
    if (spare.bytes == MAP_FAILED) {
        pgw_budget_refund(pool->engine, growth);
        return PGW_ERR_MEMORY;
    }
    pgw_budget_refund(pool->engine, spare.size + growth - size);
    *buffer = (pgw_buffer){spare.bytes, size, remove_spare(pool, at).locked};
    return PGW_OK;
}

pgw_status pgw_pool_take(pgw_pool *pool, uint64_t size, uint64_t overdraft, pgw_buffer *buffer)
{
    uint32_t at = nearest_spare(pool, size);

    if (at < pool->spare_count)
        return reuse(pool, at, size, overdraft, buffer);
    if (!pgw_budget_try_charge(pool->engine, pgw_buffer_charge(size), overdraft))
        return PGW_ERR_BUDGET;

    void *bytes = size < CARVED_BYTES_MIN ? map(size) : carve(pool, size);

    if (bytes == MAP_FAILED) {
        pgw_budget_refund(pool->engine, pgw_buffer_charge(size));
        return PGW_ERR_MEMORY;
    }

    *buffer = (pgw_buffer){.bytes = bytes, .size = size};
    return PGW_OK;
}

void pgw_pool_give(pgw_pool *pool, pgw_buffer *buffer)
{
    if (buffer->size == 0)
        return;
    if (pool->spare_count == PGW_SPARES_MAX)
        pgw_pool_trim(pool);
    pool->spares[pool->spare_count++] = *buffer;
    pool->spare_bytes += buffer->size;
    pool->engine->evictable_bytes += pgw_buffer_charge(buffer->size);
    *buffer = (pgw_buffer){0};
}

bool pgw_pool_trim(pgw_pool *pool)
{
    if (pool->spare_count == 0)
        return false;

    pgw_buffer spare = remove_spare(pool, 0);

    unlock(pool, &spare);
    munmap(spare.bytes, spare.size);
    pgw_budget_refund(pool->engine, pgw_buffer_charge(spare.size));
    return true;
}
