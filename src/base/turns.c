#include "base/turns.h"

#include "base/engine.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define POLL_US 2000

/* A thread that reports no progress for this long counts as idle. */
#define IDLE_NS (2000 * MS)

/* By then a training has allocated what it planned. */
#define SETTLED_NS (1000 * MS)

/* For the other waiters to take what has just been freed, before one of them is refused. */
#define GRACE_NS (50 * MS)

/* Work without a turn holds its memory briefly, so more patience would not help. */
#define PATIENCE_NS (10000 * MS)

/* With this much of the budget for each, work runs side by side. */
#define AMPLE_BYTES (128 * MIB)

struct pgw_turn {
    pgw_turn *next;
    pthread_t thread;
    uint64_t progress_ns; /* of its last report */
    uint64_t settled_ns;  /* from when others may join its turn */
    uint32_t depth;       /* turns that it holds, one within another */
    uint64_t ticket;      /* 0 unless it waits for a turn */
    bool is_short;        /* it waits for memory */
};

/* What the other threads are doing. */
typedef struct survey {
    uint32_t working;
    uint32_t holding;   /* of those, and of those that are short: with a turn */
    uint32_t unsettled; /* of those */
    uint32_t short_of_memory;
    uint32_t ahead; /* in the queue for a turn */
} survey;

void pgw_turns_clear(pgw_turns *turns)
{
    for (pgw_turn *record; (record = turns->threads); free(record))
        turns->threads = record->next;
}

/* With the lock held. NULL if the system has no memory: then the thread waits for nothing. */
static pgw_turn *own_record(pgw_turns *turns, uint64_t now)
{
    pgw_turn *spare = NULL;

    for (pgw_turn *at = turns->threads; at; at = at->next) {
        if (pthread_equal(at->thread, pthread_self()))
            return at;
        if (!at->depth && !at->ticket && !at->is_short && at->progress_ns + IDLE_NS < now)
            spare = at;
    }
    if (!spare && (spare = calloc(1, sizeof *spare))) {
        spare->next = turns->threads;
        turns->threads = spare;
    }
    if (spare)
        *spare = (pgw_turn){spare->next, .thread = pthread_self()};
    return spare;
}

void pgw_turns_note_progress(pgw_engine *engine)
{
    uint64_t now = now_ns();

    pthread_mutex_lock(&engine->turns.lock);

    pgw_turn *own = own_record(&engine->turns, now);

    if (own)
        own->progress_ns = now;
    pthread_mutex_unlock(&engine->turns.lock);
}

static survey look_around(pgw_turns *turns, const pgw_turn *own, uint64_t now)
{
    survey others = {0};

    for (pgw_turn *at = turns->threads; at; at = at->next) {
        if (at == own)
            continue;
        if (at->ticket) {
            others.ahead += own && at->ticket < own->ticket;
        } else if (at->is_short || at->progress_ns + IDLE_NS >= now) {
            others.working += !at->is_short;
            others.short_of_memory += at->is_short;
            others.holding += at->depth > 0;
            others.unsettled += at->depth > 0 && at->settled_ns > now;
        } else {
            at->settled_ns = 0; /* It may be waiting for the next one as well. */
        }
    }
    return others;
}

/* Lets go of the lock meanwhile. The caller may hold the device's, which a callback could want. */
static pgw_status pause_or_cancel(pgw_engine *engine, pgw_error *error)
{
    const pgw_engine_options *options = &engine->options;
    bool may_ask = options->progress && !engine->tier && omp_get_level() == 0;

    pthread_mutex_unlock(&engine->turns.lock);
    usleep(POLL_US);

    bool goes_on = !may_ask || options->progress(options->context, "waiting for memory", 0, 0);

    pthread_mutex_lock(&engine->turns.lock);
    return goes_on ? PGW_OK : PGW_FAIL(error, PGW_ERR_CANCELLED, "interrupted");
}

static bool may_start(pgw_engine *engine, survey others)
{
    uint64_t budget = engine->options.memory_bytes;
    uint64_t available = pgw_available(engine);

    if (others.ahead || others.short_of_memory)
        return false;
    return others.holding == 0 ||
           (budget / AMPLE_BYTES > others.holding && available >= budget / 2) ||
           (others.unsettled == 0 && available >= MIN(PGW_BUILD_BYTES_MIN, budget / 2));
}

static pgw_status queue_up(pgw_engine *engine, pgw_turn *own, pgw_error *error)
{
    pgw_status status = PGW_OK;

    own->ticket = ++engine->turns.tickets;
    while (status == PGW_OK && !may_start(engine, look_around(&engine->turns, own, now_ns())))
        status = pause_or_cancel(engine, error);
    own->ticket = 0;
    return status;
}

static pgw_status take(pgw_engine *engine, bool settles, pgw_turn **turn, pgw_error *error)
{
    *turn = NULL;
    PGW_TRY(pgw_refuse_inherited(engine, error));
    /* Ranks must keep in step, which leaves no room for a second thread. */
    if (engine->ranks.table.size > 1)
        return PGW_OK;
    pthread_mutex_lock(&engine->turns.lock);

    pgw_turn *own = own_record(&engine->turns, now_ns());
    pgw_status status = own && own->depth == 0 ? queue_up(engine, own, error) : PGW_OK;

    if (own && status == PGW_OK) {
        own->progress_ns = now_ns();
        if (own->depth++ == 0)
            own->settled_ns = settles ? own->progress_ns + SETTLED_NS : UINT64_MAX;
        *turn = own;
    }
    pthread_mutex_unlock(&engine->turns.lock);
    return status;
}

pgw_status pgw_turn_take(pgw_engine *engine, pgw_turn **turn, pgw_error *error)
{
    return take(engine, true, turn, error);
}

pgw_status pgw_turn_take_alone(pgw_engine *engine, pgw_turn **turn, pgw_error *error)
{
    return take(engine, false, turn, error);
}

void pgw_turn_end(pgw_engine *engine, pgw_turn *turn)
{
    if (!turn || pgw_is_inherited(engine))
        return;
    pthread_mutex_lock(&engine->turns.lock);
    turn->depth--;
    pthread_mutex_unlock(&engine->turns.lock);
}

/* A thread of an OpenMP team has no record, and cannot tell which is its leader's. */
static pgw_status keep_trying(pgw_engine *engine, pgw_turn *own, pgw_attempt *attempt,
                              void *context, pgw_error *error)
{
    uint64_t deadline = 0;
    uint64_t patience = now_ns() + PATIENCE_NS;

    for (pgw_status status = PGW_ERR_BUDGET;;) {
        uint64_t now = now_ns();
        survey others = look_around(&engine->turns, own, now);

        if (others.holding > !own)
            patience = now + PATIENCE_NS;
        if (others.working > !own || (deadline == 0 && others.short_of_memory > 0))
            deadline = now + GRACE_NS;
        if (status != PGW_ERR_BUDGET || now > MIN(deadline, patience))
            return status;
        PGW_TRY(pause_or_cancel(engine, error));
        pthread_mutex_unlock(&engine->turns.lock);
        status = attempt(context, error);
        pthread_mutex_lock(&engine->turns.lock);
    }
}

pgw_status pgw_await_memory(pgw_engine *engine, pgw_attempt *attempt, void *context,
                            pgw_error *error)
{
    static _Thread_local bool is_waiting; /* an attempt may itself allocate */
    pgw_status status = attempt(context, error);

    if (status != PGW_ERR_BUDGET || !error || is_waiting || engine->ranks.table.size > 1)
        return status;
    is_waiting = true;
    pthread_mutex_lock(&engine->turns.lock);

    pgw_turn *own = omp_get_thread_num() == 0 ? own_record(&engine->turns, now_ns()) : NULL;

    if (own)
        own->is_short = true;
    status = keep_trying(engine, own, attempt, context, error);
    /* Even if it was refused it is at work again, and frees what it holds for those who wait on. */
    if (own) {
        own->is_short = false;
        own->progress_ns = now_ns();
    }
    pthread_mutex_unlock(&engine->turns.lock);
    is_waiting = false;
    return status;
}
