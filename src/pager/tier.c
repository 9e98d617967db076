/* The device tier's life, and the order among its streams. */
#include "pager/shelf.h"

#include <stdlib.h>

void pgw_tier_note(pgw_tier *tier, int code)
{
    int none = 0;

    if (code)
        atomic_compare_exchange_strong(&tier->failure, &none, code);
}

pgw_status pgw_tier_status(pgw_tier *tier, pgw_error *error)
{
    if (tier->failure)
        return PGW_FAIL(error, PGW_ERR_DEVICE, "the GPU failed: %s",
                        tier->table->describe(tier->failure));
    return PGW_OK;
}

pgw_status pgw_require_device(pgw_engine *engine, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(engine, error));
    if (!engine->tier)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the engine was opened without a device");
    return PGW_OK;
}

void pgw_tier_enter(pgw_tier *tier)
{
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    pthread_mutex_lock(&tier->lock);
}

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

uint64_t pgw_tier_queue_bytes(const pgw_tier *tier)
{
    /* Two queues are in flight, and are not resident. 128 MiB take the link over 2 ms. */
    return MIN(tier->budget_bytes / 32, 128 * MIB);
}

pgw_stream pgw_tier_stream(const pgw_tier *tier)
{
    return tier->work;
}

static uint64_t mark(pgw_tier *tier, pgw_timeline *timeline)
{
    void *event = timeline->events[++timeline->issued % PGW_TIMELINE_EVENTS];

    pgw_tier_note(tier, tier->table->event_record(event, timeline->stream));
    return timeline->issued;
}

static void *event_of(pgw_tier *tier, pgw_timeline *timeline, uint64_t ticket)
{
    if (ticket > timeline->issued)
        mark(tier, timeline);
    if (timeline->issued - ticket >= PGW_TIMELINE_EVENTS)
        ticket = timeline->issued - PGW_TIMELINE_EVENTS + 1;
    return timeline->events[ticket % PGW_TIMELINE_EVENTS];
}

static void follow(pgw_tier *tier, pgw_stream stream, pgw_timeline *timeline, uint64_t ticket)
{
    if (ticket > timeline->passed)
        pgw_tier_note(tier, tier->table->stream_follow(stream, event_of(tier, timeline, ticket)));
}

bool pgw_copy_has_run(pgw_tier *tier, uint64_t ticket, bool waiting)
{
    pgw_timeline *copies = &tier->copies;
    bool passed = true;

    if (ticket <= copies->passed)
        return true;
    if (waiting) {
        PGW_TRACE_SCOPE(tier->engine, "wait for copies", -1);

        pgw_tier_note(tier, tier->table->event_wait(event_of(tier, copies, ticket)));
    } else if (ticket > copies->issued) {
        passed = false;
    } else {
        pgw_tier_note(tier, tier->table->event_poll(event_of(tier, copies, ticket), &passed));
    }

    /* The events may be what failed, while the copy itself is still to come. */
    if (tier->failure)
        tier->table->stream_wait(copies->stream);
    else if (passed)
        copies->passed = ticket;
    return passed || tier->failure;
}

void pgw_follow_copy(pgw_tier *tier, pgw_stream stream, uint64_t ticket)
{
    follow(tier, stream, &tier->copies, ticket);
}

void pgw_copies_follow_use(pgw_tier *tier, uint64_t ticket)
{
    if (ticket > tier->followed_use)
        follow(tier, tier->copies.stream, &tier->uses, ticket);
    tier->followed_use = MAX(tier->followed_use, ticket);
}

static void relay(pgw_tier *tier, pgw_stream stream, pgw_stream other)
{
    pgw_tier_note(tier, tier->table->event_record(tier->relay, other));
    pgw_tier_note(tier, tier->table->stream_follow(stream, tier->relay));
}

uint64_t pgw_mark_use(pgw_tier *tier, pgw_stream stream)
{
    relay(tier, tier->uses.stream, stream);
    return mark(tier, &tier->uses);
}

pgw_status pgw_tier_follow(pgw_tier *tier, pgw_stream stream, pgw_stream other, pgw_error *error)
{
    pgw_tier_enter(tier);
    relay(tier, stream, other);
    pgw_tier_leave(tier);
    return pgw_tier_status(tier, error);
}

void pgw_tier_end_uploads(pgw_tier *tier)
{
    pgw_tier_enter(tier);
    mark(tier, &tier->copies);
    pgw_tier_leave(tier);
}

pgw_status pgw_tier_begin_use(pgw_tier *tier, pgw_stream stream, pgw_tickets tickets,
                              pgw_error *error)
{
    pgw_tier_enter(tier);
    follow(tier, stream, &tier->copies, tickets.copy);
    follow(tier, stream, &tier->uses, tickets.use);
    pgw_tier_leave(tier);
    return pgw_tier_status(tier, error);
}

void pgw_tier_end_use(pgw_tier *tier, pgw_stream stream)
{
    pgw_tier_enter(tier);
    pgw_mark_use(tier, stream);
    pgw_tier_leave(tier);
}

void pgw_tier_wait_for_all(pgw_tier *tier)
{
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    pgw_tier_note(tier, tier->table->wait_for_all());
}

void pgw_tier_unlock_host(pgw_tier *tier, void *memory)
{
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    pgw_tier_note(tier, tier->table->unlock_host(memory));
}
