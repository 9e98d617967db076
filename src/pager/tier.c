/* The device tier's life. */
#include "pager/replica.h"

#include <stdlib.h>

void pgw_tier_destroy(pgw_tier *tier)
{
    if (!tier)
        return;
    if (tier->heap) {
        tier->table->select(tier->info.number);
        pgw_timers_close(tier);
        pgw_timelines_close(tier);
        tier->table->close(tier->heap);
    }
    pthread_mutex_destroy(&tier->lock);
    free(tier->moves);
    free(tier->replicas);
    free(tier);
}

static pgw_status no_memory(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the pager");
}

static pgw_status start(pgw_tier *tier, pgw_error *error)
{
    uint64_t wanted = tier->engine->options.device_memory_bytes;
    uint64_t free_bytes;

    PGW_TRY(tier->table->open(&tier->info, &free_bytes, &tier->heap, error));
    free_bytes /= tier->engine->ranks.device_sharers;
    tier->budget_bytes = wanted ? MIN(wanted, UINT64_C(1) << 56) : free_bytes / 2 / MIB * MIB;
    pgw_timelines_open(tier);
    pgw_moves_open(tier);
    pgw_replicas_open(tier);
    if (tier->engine->trace)
        pgw_timers_open(tier);
    if (!tier->timelines || !tier->moves || !tier->replicas ||
        (tier->engine->trace && !tier->timers))
        return no_memory(error);
    return pgw_tier_status(tier, error);
}

static void init_recursive(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static void unlock_host(pgw_tier *tier, void *memory)
{
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    pgw_tier_note(tier, tier->table->unlock_host(memory));
}

static const pgw_tier_hooks hooks = {pgw_tier_drain, unlock_host, pgw_device_store_close};

pgw_status pgw_tier_attach(pgw_engine *engine, const pgw_device_table *table, uint32_t number,
                           pgw_error *error)
{
    if (engine->tier)
        return PGW_OK;

    pgw_tier *tier = calloc(1, sizeof *tier);
    pgw_tier *none = NULL;

    if (!tier)
        return no_memory(error);
    tier->engine = engine;
    tier->table = table;
    tier->info.number = number;
    init_recursive(&tier->lock);
    engine->tier_hooks = &hooks;

    pgw_status status = start(tier, error);

    if (status != PGW_OK || !atomic_compare_exchange_strong(&engine->tier, &none, tier))
        pgw_tier_destroy(tier);
    return status;
}

const pgw_device_info *pgw_engine_device(pgw_engine *engine)
{
    pgw_tier *tier = engine->tier;

    return tier ? &tier->info : NULL;
}
