#include "pager/timeline.h"

#include <stdlib.h>

#define EVENTS 256

/*
 * Points in a stream's work, numbered from 1. Where a ticket's event has been reused, a later one
 * stands in for it.
 */
typedef struct pgw_timeline {
    pgw_stream stream;
    void *events[EVENTS];
    uint64_t issued;
    uint64_t passed; /* as far as the host has seen */
} pgw_timeline;

struct pgw_timelines {
    pgw_timeline copies;
    pgw_timeline uses;     /* has no work, and only follows the callers' streams */
    uint64_t followed_use; /* the last that `copies` waits for */
    pgw_stream work;
    void *relay; /* the event by which one stream follows another */
};

static void open_timeline(pgw_tier *tier, pgw_timeline *timeline)
{
    pgw_tier_note(tier, tier->table->stream_create(&timeline->stream));
    for (uint32_t i = 0; i < EVENTS && !tier->failure; i++)
        pgw_tier_note(tier, tier->table->event_create(&timeline->events[i]));
}

static void close_timeline(pgw_tier *tier, pgw_timeline *timeline)
{
    if (timeline->stream) {
        tier->table->stream_wait(timeline->stream);
        tier->table->stream_destroy(timeline->stream);
    }
    for (uint32_t i = 0; i < EVENTS && timeline->events[i]; i++)
        tier->table->event_destroy(timeline->events[i]);
}

void pgw_timelines_open(pgw_tier *tier)
{
    struct pgw_timelines *self = tier->timelines = calloc(1, sizeof *self);

    if (!self)
        return;
    open_timeline(tier, &self->copies);
    open_timeline(tier, &self->uses);
    pgw_tier_note(tier, tier->table->stream_create(&self->work));
    pgw_tier_note(tier, tier->table->event_create(&self->relay));
    tier->copy_stream = self->copies.stream;
}

void pgw_timelines_close(pgw_tier *tier)
{
    struct pgw_timelines *self = tier->timelines;

    if (!self)
        return;
    close_timeline(tier, &self->copies);
    close_timeline(tier, &self->uses);
    if (self->work)
        tier->table->stream_destroy(self->work);
    if (self->relay)
        tier->table->event_destroy(self->relay);
    free(self);
}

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

pgw_tier *pgw_tier_enter(pgw_tier *tier)
{
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    pthread_mutex_lock(&tier->lock);
    return tier;
}

uint64_t pgw_tier_queue_bytes(const pgw_tier *tier)
{
    /* Two queues are in flight, and are not resident. 128 MiB take the link over 2 ms. */
    return MIN(tier->budget_bytes / 32, 128 * MIB);
}

pgw_stream pgw_tier_stream(const pgw_tier *tier)
{
    return tier->timelines->work;
}

uint64_t pgw_next_copy(const pgw_tier *tier)
{
    return tier->timelines->copies.issued + 1;
}

uint64_t pgw_latest_use(const pgw_tier *tier)
{
    return tier->timelines->uses.issued;
}

static uint64_t mark(pgw_tier *tier, pgw_timeline *timeline)
{
    void *event = timeline->events[++timeline->issued % EVENTS];

    pgw_tier_note(tier, tier->table->event_record(event, timeline->stream));
    return timeline->issued;
}

static void *event_of(pgw_tier *tier, pgw_timeline *timeline, uint64_t ticket)
{
    if (ticket > timeline->issued)
        mark(tier, timeline);
    if (timeline->issued - ticket >= EVENTS)
        ticket = timeline->issued - EVENTS + 1;
    return timeline->events[ticket % EVENTS];
}

static void follow(pgw_tier *tier, pgw_stream stream, pgw_timeline *timeline, uint64_t ticket)
{
    if (ticket > timeline->passed)
        pgw_tier_note(tier, tier->table->stream_follow(stream, event_of(tier, timeline, ticket)));
}

bool pgw_copy_has_run(pgw_tier *tier, uint64_t ticket, bool waiting)
{
    pgw_timeline *copies = &tier->timelines->copies;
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
    follow(tier, stream, &tier->timelines->copies, ticket);
}

void pgw_copies_follow_use(pgw_tier *tier, uint64_t ticket)
{
    if (ticket > tier->timelines->followed_use)
        follow(tier, tier->copy_stream, &tier->timelines->uses, ticket);
    tier->timelines->followed_use = MAX(tier->timelines->followed_use, ticket);
}

static void relay(pgw_tier *tier, pgw_stream stream, pgw_stream other)
{
    pgw_tier_note(tier, tier->table->event_record(tier->timelines->relay, other));
    pgw_tier_note(tier, tier->table->stream_follow(stream, tier->timelines->relay));
}

uint64_t pgw_mark_use(pgw_tier *tier, pgw_stream stream)
{
    relay(tier, tier->timelines->uses.stream, stream);
    return mark(tier, &tier->timelines->uses);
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
    mark(tier, &tier->timelines->copies);
    pgw_tier_leave(tier);
}

pgw_status pgw_tier_begin_use(pgw_tier *tier, pgw_stream stream, pgw_tickets tickets,
                              pgw_error *error)
{
    pgw_tier_enter(tier);
    follow(tier, stream, &tier->timelines->copies, tickets.copy);
    follow(tier, stream, &tier->timelines->uses, tickets.use);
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
