/*
 * Which replicas stay on the device.
 *
 * As on the host, every page has a fixed priority and the worst goes first; see residency.c. But
 * the order is reversed: the device keeps the pages that the host gives up first. So the two tiers
 * settle on different pages, and neither has to know how many the other holds.
 */
#include "pager/replica.h"

#include "pager/frame.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* One store's replicas. */
typedef struct pgw_device_store {
    pgw_tier *tier;
    pgw_store *store;
    pgw_replica **replicas; /* by page */
    uint64_t capacity;
    pgw_eviction_lists unpinned;
    atomic_uint_fast64_t resident; /* replicas that are not awaited */
    struct pgw_device_store *next;
} pgw_device_store;

struct pgw_replicas {
    uint64_t used_bytes; /* with what callers have reserved */
    uint64_t evictable_bytes;
    uint64_t retained_bytes;
    pgw_device_store *stores;
    pgw_stats stats;
};

void pgw_replicas_open(pgw_tier *tier)
{
    tier->replicas = calloc(1, sizeof *tier->replicas);
}

static uint32_t list_of(const pgw_replica *replica)
{
    return replica->awaited ? 0 : PGW_PRIORITIES + 1 - pgw_priority_of(replica->page);
}

static void list(pgw_replica *replica)
{
    pgw_eviction_add(&replica->device_store->unpinned, list_of(replica), &replica->listing,
                     replica);
    replica->device_store->tier->replicas->evictable_bytes += replica->size;
}

static void unlist(pgw_replica *replica)
{
    pgw_eviction_remove(&replica->device_store->unpinned, list_of(replica), &replica->listing);
    replica->device_store->tier->replicas->evictable_bytes -= replica->size;
}

pgw_replica *pgw_replica_find(const pgw_store *store, uint64_t page)
{
    const pgw_device_store *device_store = store->on_device;

    return device_store && page < device_store->capacity ? device_store->replicas[page] : NULL;
}

uint64_t pgw_tier_evictable_bytes(const pgw_tier *tier)
{
    return tier->replicas->evictable_bytes;
}

uint64_t pgw_tier_committed_bytes(const pgw_tier *tier)
{
    return tier->replicas->used_bytes - tier->replicas->evictable_bytes -
           tier->replicas->retained_bytes;
}

void pgw_count_download(pgw_tier *tier, uint64_t bytes)
{
    tier->replicas->stats.bytes_from_device += bytes;
}

void pgw_tier_give(pgw_tier *tier, void *memory, uint64_t size)
{
    pgw_tier_note(tier, tier->table->release(memory, tier->copy_stream));
    tier->replicas->used_bytes -= size;
    if (tier->engine->trace)
        pgw_trace_device_memory(tier->engine->trace, tier->replicas->used_bytes);
}

uint64_t pgw_replica_bytes(const pgw_store *store, uint64_t page)
{
    return round_up(pgw_store_page_bytes(store, page), PGW_DEVICE_ALIGN);
}

static pgw_status make_place(pgw_store *store, uint64_t page, pgw_error *error)
{
    pgw_engine *engine = pgw_store_engine(store);
    pgw_device_store *device_store = store->on_device;

    if (!device_store) {
        PGW_TRY(pgw_alloc(engine, &device_store, 1, sizeof *device_store, "the page index", error));
        *device_store =
            (pgw_device_store){engine->tier, store, .next = engine->tier->replicas->stores};
        store->on_device = device_store->tier->replicas->stores = device_store;
    }
    if (page < device_store->capacity)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &device_store->replicas, store->page_capacity, sizeof(pgw_replica *),
                     "the page index", error));
    device_store->capacity = store->page_capacity;
    return PGW_OK;
}

pgw_status pgw_replica_create_private(pgw_store *store, uint64_t page, bool urgent,
                                      pgw_replica **replica, pgw_error *error)
{
    pgw_engine *engine = pgw_store_engine(store);
    uint64_t size = pgw_replica_bytes(store, page);
    PGW_AUTO(pgw_free) pgw_replica *self = NULL;
    void *bytes;

    PGW_TRY(make_place(store, page, error));
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, "the page index", error));
    PGW_TRY(pgw_tier_obtain(engine->tier, size, urgent, "pages", &bytes, error));
    *replica = pgw_steal(&self);
    **replica = (pgw_replica){.bytes = bytes,
                              .device_store = store->on_device,
                              .page = page,
                              .size = size,
                              .pins = 1,
                              .stale = true};
    return PGW_OK;
}

pgw_status pgw_replica_create(pgw_store *store, uint64_t page, bool urgent, bool awaited,
                              pgw_replica **replica, pgw_error *error)
{
    PGW_TRY(pgw_replica_create_private(store, page, urgent, replica, error));
    (*replica)->pins = 0;
    (*replica)->stale = false;
    (*replica)->awaited = awaited;
    (*replica)->device_store->resident += !awaited;
    (*replica)->device_store->replicas[page] = *replica;
    list(*replica);
    return PGW_OK;
}

static void count_upload(pgw_replica *replica)
{
    pgw_stats *stats = &replica->device_store->tier->replicas->stats;

    if (replica->awaited) {
        stats->bytes_to_device += replica->size - replica->left_bytes;
        stats->bytes_excerpted += replica->left_bytes;
        replica->device_store->resident += !replica->stale;
    }
    replica->awaited = false;
}

static void destroy(pgw_replica *replica)
{
    pgw_tier *tier = replica->device_store->tier;

    count_upload(replica);
    pgw_copies_follow_use(tier, replica->last_use);
    pgw_tier_give(tier, replica->bytes, replica->size);
    if (replica->source)
        pgw_queue_move(tier, replica->source);
    pgw_free(replica);
}

void pgw_replica_discard(pgw_replica *replica)
{
    replica->device_store->replicas[replica->page] = NULL;
    replica->device_store->resident -= !replica->awaited;
    replica->stale = true;
    if (replica->pins == 0) {
        unlist(replica);
        destroy(replica);
    }
}

static pgw_eviction_class class_of(const pgw_replica *replica)
{
    return pgw_class_of(replica->device_store->store, replica->awaited, false);
}

static pgw_replica *choose_victim(const pgw_tier *tier)
{
    pgw_replica *victim = NULL;
    uint32_t worst = 0;

    for (pgw_device_store *device_store = tier->replicas->stores; device_store;
         device_store = device_store->next) {
        pgw_replica *replica = pgw_eviction_worst(&device_store->unpinned);
        uint32_t score =
            replica ? class_of(replica) * (PGW_PRIORITIES + 1) + device_store->unpinned.worst + 1
                    : 0;

        if (score > worst) {
            worst = score;
            victim = replica;
        }
    }
    return victim;
}

pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error)
{
    pgw_tier *tier = replica->device_store->tier;
    pgw_store *store = replica->device_store->store;
    pgw_move *move;

    pgw_tier_make_host_room(tier, 2 * replica->size);
    pgw_store_disown(store, replica->page);
    PGW_TRY(pgw_create_move(store, replica->page, PGW_RELEASE_UNUSED, &move, error));

    /* The frame may be on its way from the disk or to it. */
    pgw_status status = pgw_pin_settle(&move->pin, error);

    if (status != PGW_OK) {
        pgw_queue_move(tier, move);
        return status;
    }
    move->hint = store->kind == PGW_KIND_STATE ? PGW_RELEASE_WRITTEN : PGW_RELEASE_READ;
    pgw_copies_follow_use(tier, replica->last_use);
    pgw_move_replica(tier, move, replica, false);
    replica->dirty = false;
    pgw_count_download(tier, replica->size);
    return pgw_tier_status(tier, error);
}

/* Evicts one replica if there is any that may go, and says so in `*evicted`. */
static pgw_status evict_one(pgw_tier *tier, bool urgent, bool *evicted, pgw_error *error)
{
    pgw_replica *victim = choose_victim(tier);

    *evicted = victim && (urgent || class_of(victim) != PGW_CLASS_AWAITED);
    if (!*evicted)
        return PGW_OK;
    if (victim->dirty)
        PGW_TRY(pgw_replica_write_back(victim, error));
    pgw_replica_discard(victim);
    return PGW_OK;
}

pgw_status pgw_tier_obtain(pgw_tier *tier, uint64_t size, bool urgent, const char *what,
                           void **memory, pgw_error *error)
{
    bool evicted = size <= pgw_tier_available_bytes(tier);

    PGW_TRY(pgw_tier_status(tier, error));
    while (evicted && tier->replicas->used_bytes + size > tier->budget_bytes)
        PGW_TRY(evict_one(tier, urgent, &evicted, error));
    if (tier->replicas->used_bytes + size >
        tier->budget_bytes + (urgent ? tier->replicas->retained_bytes : 0)) {
        pgw_describe_lack("device memory", tier->budget_bytes, what, error);
        return PGW_ERR_BUDGET;
    }

    int code = tier->table->allocate(tier->heap, size, tier->copy_stream, memory);

    if (code == PGW_DEVICE_OUT_OF_MEMORY)
        return PGW_FAIL(error, PGW_ERR_MEMORY,
                        "the GPU has no %" PRIu64 " bytes for %s, with %" PRIu64
                        "M in use: lower the device memory budget",
                        size, what, tier->replicas->used_bytes / MIB);
    pgw_tier_note(tier, code);
    if (code)
        return pgw_tier_status(tier, error);
    tier->replicas->used_bytes += size;
    tier->replicas->stats.device_peak_bytes =
        MAX(tier->replicas->stats.device_peak_bytes, tier->replicas->used_bytes);
    if (tier->engine->trace)
        pgw_trace_device_memory(tier->engine->trace, tier->replicas->used_bytes);
    return PGW_OK;
}

pgw_presence pgw_replica_presence(pgw_store *store, uint64_t page)
{
    pgw_tier *tier = pgw_store_engine(store)->tier;

    pthread_mutex_lock(&tier->lock);
    const pgw_replica *replica = pgw_replica_find(store, page);
    pgw_presence presence = !replica ? PGW_ABSENT : replica->awaited ? PGW_AWAITED : PGW_RESIDENT;
    pthread_mutex_unlock(&tier->lock);
    return presence;
}

bool pgw_store_is_resident(const pgw_store *store)
{
    const pgw_device_store *device_store = store->on_device;

    return device_store && device_store->resident == store->pages;
}

pgw_replica *pgw_replica_pin(pgw_store *store, uint64_t page)
{
    pgw_tier *tier = pgw_store_engine(store)->tier;

    pthread_mutex_lock(&tier->lock);
    pgw_replica *replica = pgw_replica_find(store, page);

    if (replica && replica->pins++ == 0)
        unlist(replica);
    pthread_mutex_unlock(&tier->lock);
    return replica;
}

void pgw_replica_pin_again(pgw_replica *replica)
{
    pthread_mutex_lock(&replica->device_store->tier->lock);
    replica->pins++;
    pthread_mutex_unlock(&replica->device_store->tier->lock);
}

void pgw_replica_hand_out(pgw_replica *replica, pgw_tickets *tickets)
{
    pgw_tier *tier = replica->device_store->tier;
    pgw_kind kind = replica->device_store->store->kind;

    pthread_mutex_lock(&tier->lock);
    (replica->awaited ? tier->replicas->stats.device_fetches
                      : tier->replicas->stats.device_hits)[kind]++;
    count_upload(replica);
    tickets->copy = MAX(tickets->copy, replica->filled);
    /* Its last user may have been another stream, and may have written to it. */
    if (kind == PGW_KIND_STATE)
        tickets->use = MAX(tickets->use, replica->last_use);
    pthread_mutex_unlock(&tier->lock);
}

void pgw_replica_note_use(pgw_replica *replica, pgw_release_hint hint)
{
    pgw_tier *tier = replica->device_store->tier;

    pthread_mutex_lock(&tier->lock);
    if (hint != PGW_RELEASE_UNUSED)
        replica->last_use = pgw_latest_use(tier);
    replica->dirty |= hint == PGW_RELEASE_WRITTEN;
    pthread_mutex_unlock(&tier->lock);
}

void pgw_replica_unpin(pgw_replica *replica, pgw_release_hint hint)
{
    pgw_tier *tier = replica->device_store->tier;

    pthread_mutex_lock(&tier->lock);
    assert(replica->pins > 0);
    pgw_replica_note_use(replica, hint);
    if (hint == PGW_RELEASE_FOR_GOOD && replica->pins == 1 && !replica->dirty && !replica->stale)
        pgw_replica_discard(replica);
    if (--replica->pins == 0)
        (replica->stale ? destroy : list)(replica);

    /* Gets back within the budget, once pages that were retained beyond it are released. */
    for (bool evicted = true; evicted && tier->replicas->used_bytes >
                                             tier->budget_bytes + tier->replicas->retained_bytes;)
        evicted = evict_one(tier, true, &evicted, NULL) == PGW_OK && evicted;
    pthread_mutex_unlock(&tier->lock);
}

void pgw_replica_exempt(pgw_replica *replica, int change)
{
    pgw_tier *tier = replica->device_store->tier;

    pthread_mutex_lock(&tier->lock);
    if (change > 0 && replica->exemptions++ == 0)
        tier->replicas->retained_bytes += replica->size;
    if (change < 0 && --replica->exemptions == 0)
        tier->replicas->retained_bytes -= replica->size;
    pthread_mutex_unlock(&tier->lock);
}

void pgw_store_outdate(pgw_store *store, uint64_t page)
{
    pgw_tier *tier = pgw_store_engine(store)->tier;

    if (!tier)
        return;
    pgw_tier_enter(tier);
    pgw_replica *replica = pgw_replica_find(store, page);

    /* A retained page may be released long after, when the device has the later bytes. */
    if (replica && replica->pins == 0 && !replica->dirty)
        pgw_replica_discard(replica);
    pgw_tier_leave(tier);
}

void pgw_device_store_close(pgw_store *store)
{
    pgw_device_store *device_store = store->on_device;
    pgw_tier *tier = device_store->tier;
    pgw_device_store **link = &tier->replicas->stores;

    pgw_tier_enter(tier);
    for (uint64_t page = 0; page < device_store->capacity; page++)
        if (device_store->replicas[page])
            pgw_replica_discard(device_store->replicas[page]);
    pgw_end_moves(tier, pgw_next_copy(tier));
    pgw_tier_note(tier, tier->table->trim(tier->heap));
    while (*link != device_store)
        link = &(*link)->next;
    *link = device_store->next;
    pgw_tier_leave(tier);
    pgw_free(device_store->replicas);
    pgw_free(device_store);
}

void pgw_tier_stats(pgw_tier *tier, pgw_stats *stats)
{
    pthread_mutex_lock(&tier->lock);
    memcpy(stats->device_fetches, tier->replicas->stats.device_fetches,
           sizeof stats->device_fetches);
    memcpy(stats->device_hits, tier->replicas->stats.device_hits, sizeof stats->device_hits);
    stats->bytes_to_device = tier->replicas->stats.bytes_to_device;
    stats->bytes_from_device = tier->replicas->stats.bytes_from_device;
    stats->bytes_excerpted = tier->replicas->stats.bytes_excerpted;
    stats->device_budget_bytes = tier->budget_bytes;
    stats->device_number = tier->info.number;
    stats->device_used_bytes = tier->replicas->used_bytes;
    stats->device_peak_bytes = tier->replicas->stats.device_peak_bytes;
    pthread_mutex_unlock(&tier->lock);
}
