/* The device's failure, and the order among its streams. */
#include "pager/device_store.h"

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
