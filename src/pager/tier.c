/* The device tier's life. */
#include "pager/device_store.h"

#include <stdlib.h>

static void open_timeline(pgw_tier *tier, pgw_timeline *timeline)
{
    pgw_tier_note(tier, tier->table->stream_create(&timeline->stream));
    for (uint32_t i = 0; i < PGW_TIMELINE_EVENTS && !tier->failure; i++)
        pgw_tier_note(tier, tier->table->event_create(&timeline->events[i]));
}

static void close_timeline(pgw_tier *tier, pgw_timeline *timeline)
{
    if (timeline->stream) {
        tier->table->stream_wait(timeline->stream);
        tier->table->stream_destroy(timeline->stream);
    }
    for (uint32_t i = 0; i < PGW_TIMELINE_EVENTS && timeline->events[i]; i++)
        tier->table->event_destroy(timeline->events[i]);
}

void pgw_tier_destroy(pgw_tier *tier)
{
    if (!tier)
        return;
    if (tier->heap) {
        tier->table->select(tier->info.number);
        pgw_timers_close(tier);
        close_timeline(tier, &tier->copies);
        close_timeline(tier, &tier->uses);
        if (tier->work)
            tier->table->stream_destroy(tier->work);
        if (tier->relay)
            tier->table->event_destroy(tier->relay);
        tier->table->close(tier->heap);
    }
    pthread_mutex_destroy(&tier->lock);
    free(tier);
}

static pgw_status start(pgw_tier *tier, pgw_error *error)
{
    uint64_t wanted = tier->engine->options.device_memory_bytes;
    uint64_t free_bytes;

    PGW_TRY(tier->table->open(&tier->info, &free_bytes, &tier->heap, error));
    free_bytes /= tier->engine->ranks.device_sharers;
    tier->budget_bytes = wanted ? MIN(wanted, UINT64_C(1) << 56) : free_bytes / 2 / MIB * MIB;
    open_timeline(tier, &tier->copies);
    open_timeline(tier, &tier->uses);
    pgw_tier_note(tier, tier->table->stream_create(&tier->work));
    pgw_tier_note(tier, tier->table->event_create(&tier->relay));
    if (tier->engine->trace && !tier->failure)
        pgw_timers_open(tier);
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
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the pager");
    tier->engine = engine;
    tier->table = table;
    tier->info.number = number;
    tier->moves_end = &tier->moves;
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

void pgw_tier_stats(pgw_tier *tier, pgw_stats *stats)
{
    pthread_mutex_lock(&tier->lock);
    memcpy(stats->device_fetches, tier->stats.device_fetches, sizeof stats->device_fetches);
    memcpy(stats->device_hits, tier->stats.device_hits, sizeof stats->device_hits);
    stats->bytes_to_device = tier->stats.bytes_to_device;
    stats->bytes_from_device = tier->stats.bytes_from_device;
    stats->bytes_excerpted = tier->stats.bytes_excerpted;
    stats->device_budget_bytes = tier->budget_bytes;
    stats->device_number = tier->info.number;
    stats->device_used_bytes = tier->used_bytes;
    stats->device_peak_bytes = tier->stats.device_peak_bytes;
    pthread_mutex_unlock(&tier->lock);
}
