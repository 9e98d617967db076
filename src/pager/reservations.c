/* The device memory, streams and copies that callers ask for. */
#include "pager/replica.h"

/* Memory that a caller has. Being an allocation, it keeps the engine alive. */
typedef struct pgw_reservation {
    void *memory;
    uint64_t size;
    struct pgw_reservation *next;
} reservation;

static pgw_status refuse(const pgw_tier *tier, uint64_t bytes, const char *what, pgw_error *error)
{
    pgw_describe_shortage("device memory", tier->budget_bytes,
                          pgw_tier_committed_bytes(tier) + bytes, what, error);
    return PGW_ERR_BUDGET;
}

uint64_t pgw_device_available(pgw_engine *engine)
{
    pgw_tier *tier = engine->tier;

    if (!tier || pgw_is_inherited(engine))
        return 0;
    pthread_mutex_lock(&tier->lock);
    uint64_t bytes = pgw_tier_available_bytes(tier);
    pthread_mutex_unlock(&tier->lock);
    return bytes;
}

pgw_status pgw_device_require(pgw_engine *engine, uint64_t bytes, const char *what,
                              pgw_error *error)
{
    pgw_tier *tier = engine->tier;

    PGW_TRY(pgw_require_device(engine, error));
    pthread_mutex_lock(&tier->lock);
    pgw_status status =
        bytes <= pgw_tier_available_bytes(tier) ? PGW_OK : refuse(tier, bytes, what, error);
    pthread_mutex_unlock(&tier->lock);
    return status;
}

static reservation **link_to(pgw_tier *tier, const void *memory)
{
    reservation **link = &tier->reservations;

    while ((*link)->memory != memory)
        link = &(*link)->next;
    return link;
}

void pgw_device_free(pgw_engine *engine, const void *memory)
{
    if (!memory || pgw_is_inherited(engine))
        return;

    pgw_tier *tier = engine->tier;

    pgw_tier_wait_for_all(tier);
    pgw_tier_enter(tier);
    reservation **link = link_to(tier, memory);
    reservation *freed = *link;

    *link = freed->next;
    pgw_tier_give(tier, freed->memory, freed->size);
    pgw_tier_leave(tier);
    pgw_free(freed);
}

/* The memory is ready for any stream, and what was evicted for it has left the heap. */
static pgw_status fill_reservation(pgw_tier *tier, reservation *self, const char *what,
                                   pgw_error *error)
{
    uint64_t evictable_bytes = pgw_tier_evictable_bytes(tier);

    PGW_TRY(pgw_tier_obtain(tier, self->size, true, what, &self->memory, error));
    pgw_tier_note(tier, tier->table->zero(self->memory, self->size, tier->copy_stream));
    pgw_end_moves(tier, pgw_next_copy(tier));
    if (pgw_tier_evictable_bytes(tier) < evictable_bytes)
        pgw_tier_note(tier, tier->table->trim(tier->heap));
    if (tier->failure) {
        pgw_tier_give(tier, self->memory, self->size);
        return pgw_tier_status(tier, error);
    }
    self->next = tier->reservations;
    tier->reservations = self;
    return PGW_OK;
}

pgw_status pgw_device_reserve(pgw_engine *engine, void *pointer, uint64_t count, uint64_t size,
                              const char *what, pgw_error *error)
{
    pgw_tier *tier = engine->tier;
    uint64_t bytes = MAX(1, pgw_saturated_product(count, size));
    reservation *self;
    void *old;

    PGW_TRY(pgw_require_device(engine, error));
    memcpy(&old, pointer, sizeof old);
    if (old) {
        pthread_mutex_lock(&tier->lock);
        uint64_t had = (*link_to(tier, old))->size;
        pthread_mutex_unlock(&tier->lock);
        if (bytes <= had)
            return PGW_OK;
        /* Growing is slow, so small arrays do it seldom. */
        bytes = MAX(bytes, had + MIN(had, 64 * KIB));
    }
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, what, error));
    pgw_device_free(engine, old);
    self->size = round_up(bytes, PGW_DEVICE_ALIGN);

    pgw_tier_enter(tier);
    pgw_status status = fill_reservation(tier, self, what, error);
    pgw_tier_leave(tier);

    memcpy(pointer, status == PGW_OK ? &self->memory : &(void *){NULL}, sizeof(void *));
    if (status != PGW_OK)
        pgw_free(self);
    return status;
}

static pgw_status select_device(pgw_engine *engine, pgw_error *error)
{
    pgw_tier *tier = engine->tier;

    PGW_TRY(pgw_require_device(engine, error));
    pgw_tier_note(tier, tier->table->select(tier->info.number));
    return pgw_tier_status(tier, error);
}

static pgw_status outcome(pgw_tier *tier, int code, pgw_error *error)
{
    pgw_tier_note(tier, code);
    return pgw_tier_status(tier, error);
}

pgw_status pgw_stream_open(pgw_engine *engine, pgw_stream *stream, pgw_error *error)
{
    *stream = NULL;
    PGW_TRY(select_device(engine, error));
    return outcome(engine->tier, engine->tier->table->stream_create(stream), error);
}

pgw_status pgw_stream_wait(pgw_engine *engine, pgw_stream stream, pgw_error *error)
{
    PGW_TRACE_SCOPE(engine, "wait for device", -1);

    PGW_TRY(select_device(engine, error));
    return outcome(engine->tier, engine->tier->table->stream_wait(stream), error);
}

void pgw_stream_close(pgw_engine *engine, pgw_stream stream)
{
    if (stream && !pgw_is_inherited(engine))
        pgw_tier_note(engine->tier, engine->tier->table->stream_destroy(stream));
}

pgw_status pgw_device_write(pgw_engine *engine, pgw_stream stream, void *to, const void *from,
                            uint64_t bytes, pgw_error *error)
{
    PGW_TRY(select_device(engine, error));
    return outcome(engine->tier, engine->tier->table->put(to, from, bytes, stream), error);
}

pgw_status pgw_device_read(pgw_engine *engine, pgw_stream stream, void *to, const void *from,
                           uint64_t bytes, pgw_error *error)
{
    pgw_tier *tier = engine->tier;
    PGW_TRACE_SCOPE(engine, "wait for device", -1);

    PGW_TRY(select_device(engine, error));
    pgw_tier_note(tier, tier->table->copy(to, from, bytes, stream));
    return outcome(tier, tier->table->stream_wait(stream), error);
}

pgw_status pgw_device_zero(pgw_engine *engine, pgw_stream stream, void *to, uint64_t bytes,
                           pgw_error *error)
{
    PGW_TRY(select_device(engine, error));
    return outcome(engine->tier, engine->tier->table->zero(to, bytes, stream), error);
}
