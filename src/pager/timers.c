/*
 * Timing the device's work for the trace. An event is queued on either side of the work, and the
 * pair is read once the device is seen to have passed it, so tracing waits for no stream. Work for
 * which no pair is free, or whose events fail, is recorded as untimed: a trace never fails a run.
 */
#include "pager/timers.h"

#include <stdlib.h>

#define TIMERS_MAX 4096
#define ANCHOR_AGE_MS 1000 /* the runtime gives a float, which must still resolve microseconds */

struct pgw_timer {
    void *start;
    void *end;
    pgw_event event;
    pgw_timer *next;
};

typedef struct pgw_timers {
    void *anchor;       /* an event that passed at a known time on the host, */
    uint64_t anchor_ns; /* which is 0 if there is none */
    pgw_timer *oldest;  /* of those that are stopped and not yet read */
    pgw_timer *newest;
    pgw_timer *spare;
    uint32_t count;
} pgw_timers;

static void destroy_timer(pgw_tier *tier, pgw_timer *timer)
{
    if (timer->start)
        tier->table->event_destroy(timer->start);
    if (timer->end)
        tier->table->event_destroy(timer->end);
    free(timer);
}

static void give_timer(pgw_timers *timers, pgw_timer *timer)
{
    timer->next = timers->spare;
    timers->spare = timer;
}

static pgw_timer *take_timer(pgw_tier *tier)
{
    pgw_timers *timers = tier->timers;
    pgw_timer *timer = timers->spare;

    if (timer) {
        timers->spare = timer->next;
        return timer;
    }
    if (timers->count == TIMERS_MAX || !timers->anchor_ns || !(timer = calloc(1, sizeof *timer)))
        return NULL;
    if (tier->table->timer_create(&timer->start) || tier->table->timer_create(&timer->end)) {
        destroy_timer(tier, timer);
        return NULL;
    }
    timers->count++;
    return timer;
}

static void record_untimed(pgw_tier *tier, pgw_event event)
{
    event.untimed = true;
    event.end_ns = event.start_ns;
    pgw_trace_apart(tier->engine->trace, event);
}

static void record_timed(pgw_tier *tier, pgw_timer *timer)
{
    pgw_timers *timers = tier->timers;
    pgw_event event = timer->event;
    float start_ms;
    float length_ms;

    if (tier->table->timer_between(timers->anchor, timer->start, &start_ms) ||
        tier->table->timer_between(timer->start, timer->end, &length_ms)) {
        record_untimed(tier, event);
        return;
    }
    /* Work of another stream may have started before the anchor. */
    event.start_ns = timers->anchor_ns + (uint64_t)(int64_t)(start_ms * 1e6);
    event.end_ns = event.start_ns + (uint64_t)(MAX(length_ms, 0) * 1e6);
    pgw_trace_apart(tier->engine->trace, event);
    if (start_ms > ANCHOR_AGE_MS) {
        void *old = timers->anchor;

        timers->anchor = timer->start;
        timers->anchor_ns = event.start_ns;
        timer->start = old;
    }
}

static void read_timers(pgw_tier *tier, bool waiting)
{
    pgw_timers *timers = tier->timers;

    for (pgw_timer *timer; (timer = timers->oldest);) {
        bool passed = true;
        int code = waiting ? tier->table->event_wait(timer->end)
                           : tier->table->event_poll(timer->end, &passed);

        if (!code && !passed)
            return;
        if (code)
            record_untimed(tier, timer->event);
        else
            record_timed(tier, timer);
        timers->oldest = timer->next;
        give_timer(timers, timer);
    }
}

void pgw_timers_open(pgw_tier *tier)
{
    pgw_timers *timers = tier->timers = calloc(1, sizeof *timers);

    /* The stream is idle, so the event passes at about the time when the wait ends. */
    if (timers && tier->copy_stream && !tier->failure &&
        !tier->table->timer_create(&timers->anchor) &&
        !tier->table->event_record(timers->anchor, tier->copy_stream) &&
        !tier->table->event_wait(timers->anchor))
        timers->anchor_ns = now_ns();
}

void pgw_timers_close(pgw_tier *tier)
{
    pgw_timers *timers = tier->timers;

    if (!timers)
        return;
    read_timers(tier, true);
    for (pgw_timer *timer; (timer = timers->spare); destroy_timer(tier, timer))
        timers->spare = timer->next;
    if (timers->anchor)
        tier->table->event_destroy(timers->anchor);
    free(timers);
}

void pgw_tier_read_timers(pgw_tier *tier)
{
    pgw_tier_enter(tier);
    read_timers(tier, true);
    pgw_tier_leave(tier);
}

pgw_timer *pgw_timer_start(pgw_tier *tier, pgw_stream stream, pgw_event event)
{
    pgw_tier_enter(tier);
    read_timers(tier, false);

    pgw_timer *timer = take_timer(tier);

    event.start_ns = now_ns();
    if (timer && tier->table->event_record(timer->start, stream)) {
        give_timer(tier->timers, timer);
        timer = NULL;
    }
    if (timer)
        timer->event = event;
    else
        record_untimed(tier, event);
    pgw_tier_leave(tier);
    return timer;
}

void pgw_timer_stop(pgw_tier *tier, pgw_stream stream, pgw_timer *timer)
{
    pgw_timers *timers = tier->timers;

    if (!timer)
        return;
    pgw_tier_enter(tier);
    if (tier->table->event_record(timer->end, stream)) {
        record_untimed(tier, timer->event);
        give_timer(timers, timer);
    } else {
        timer->next = NULL;
        *(timers->oldest ? &timers->newest->next : &timers->oldest) = timer;
        timers->newest = timer;
    }
    pgw_tier_leave(tier);
}

pgw_timer *pgw_time_copies(pgw_tier *tier, pgw_stream stream, bool uploading,
                           const pgw_store *store, uint64_t page, uint64_t bytes)
{
    if (!tier->engine->trace)
        return NULL;
    return pgw_timer_start(tier, stream,
                           pgw_page_event(uploading ? "copy to device" : "copy from device",
                                          store->kind, page, bytes, 0));
}
