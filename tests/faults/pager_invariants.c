#include "faults/pager_invariants.h"

#include "pager/frame.h"

#define INSPECTIONS_PER_CHECK 16

#define SITUATIONS(X)                                                                              \
    X(READ_THAT_NOBODY_HOLDS)                                                                      \
    X(READ_THAT_IS_WAITED_FOR)                                                                     \
    X(READ_OF_SOME_BLOCKS)                                                                         \
    X(READ_OF_COMPRESSED_BLOCKS)                                                                   \
    X(READ_OF_SPILLED_STATE)                                                                       \
    X(CANCELLED_PREFETCH)                                                                          \
    X(CHECK_THAT_IS_SHARED)                                                                        \
    X(FAILED_FRAME)                                                                                \
    X(FAILED_FRAME_THAT_IS_SHARED)                                                                 \
    X(WRITE_OF_A_NEW_PAGE)                                                                         \
    X(WRITE_OF_STATE)                                                                              \
    X(WRITE_OF_STATE_THAT_IS_WANTED_BACK)                                                          \
    X(STORE_THAT_FAILED_A_WRITE)                                                                   \
    X(STORE_THAT_ENDS_WITH_TRANSFERS)                                                              \
    X(STORE_IN_MEMORY)                                                                             \
    X(SEVERAL_WAITERS)                                                                             \
    X(RETAINED_BEYOND_THE_BUDGET)

#define AS_CONSTANT(name) name,
#define AS_TEXT(name) #name,

enum {
    SITUATIONS(AS_CONSTANT) SITUATION_COUNT
};

static bool seen[SITUATION_COUNT];

typedef struct totals {
    uint64_t bytes;
    uint64_t evictable_bytes;
    uint64_t retained_bytes;
    uint64_t writing_bytes;
    uint32_t transfers;
    uint32_t listable;
    uint32_t held; /* by a reader, or for one */
} totals;

static void note_situations(const pgw_frame *frame)
{
    const pgw_store *store = frame->store;
    bool state = store->kind == PGW_KIND_STATE;
    bool reading = frame->state == PGW_FRAME_READING;
    bool writing = frame->transferring && !reading;
    bool shared = frame->pins > frame->block_count;

    seen[READ_THAT_NOBODY_HOLDS] |= reading && frame->pins == 0;
    seen[READ_THAT_IS_WAITED_FOR] |= reading && frame->pins > 0 && store->pager->waiters > 0;
    seen[READ_OF_SOME_BLOCKS] |= reading && frame->block_count < store->blocks_per_page;
    seen[READ_OF_COMPRESSED_BLOCKS] |= reading && frame->packed.size;
    seen[READ_OF_SPILLED_STATE] |= reading && state;
    seen[CANCELLED_PREFETCH] |= reading && !frame->awaited;
    seen[CHECK_THAT_IS_SHARED] |=
        frame->state == PGW_FRAME_CHECKING && shared && !pgw_store_in_memory(store);
    seen[FAILED_FRAME] |= frame->failed;
    seen[FAILED_FRAME_THAT_IS_SHARED] |= frame->failed && shared;
    seen[WRITE_OF_A_NEW_PAGE] |= writing && !state;
    seen[WRITE_OF_STATE] |= writing && state;
    seen[WRITE_OF_STATE_THAT_IS_WANTED_BACK] |= writing && state && frame->pins > 0;
}

static bool is_pending_in_its_memory(const pgw_frame *frame)
{
    const pgw_request *request = &frame->transfer.lane.transfer.request;
    const pgw_buffer *buffer = frame->packed.size ? &frame->packed : &frame->memory;

    for (uint32_t i = 0; i < simulation_disk.pending_count; i++)
        if (simulation_disk.pending[i].request == request)
            return request->buffer >= buffer->bytes &&
                   request->buffer + request->length <= buffer->bytes + buffer->size;
    return false;
}

static void check_frame(const pgw_frame *frame, totals *sum)
{
    bool reading = frame->transferring && !frame->transfer.write;

    ASSERT(frame->state != PGW_FRAME_DRAFT, "invariant 1: a draft is in a slot");
    ASSERT(!frame->transferring || is_pending_in_its_memory(frame),
           "invariant 2: a transfer is lost, or outside its frame");
    ASSERT(reading == (frame->state == PGW_FRAME_READING),
           "invariant 4: a frame's state belies its transfer");
    ASSERT(frame->state != PGW_FRAME_CHECKING || (frame->pins > 0 && !frame->transferring),
           "invariant 4: a frame is checked without a pin, or during a transfer");
    ASSERT(!frame->dirty || (frame->store->kind == PGW_KIND_STATE &&
                             frame->state == PGW_FRAME_READY && !frame->transferring),
           "invariant 5: a frame is dirty that no reader can have changed");
    ASSERT(frame->pins > 0 || (!frame->failed && !frame->read_result),
           "invariant 6: a failed frame is kept");
    ASSERT(frame->pins > 0 || (frame->exemptions == 0 && !pgw_store_in_memory(frame->store)),
           "a frame that must stay has no pin");

    sum->bytes += pgw_frame_charge(frame);
    sum->evictable_bytes += frame->pins == 0 ? pgw_frame_charge(frame) : 0;
    sum->retained_bytes += frame->exemptions ? pgw_frame_charge(frame) : 0;
    sum->writing_bytes += frame->transferring && !reading ? frame->transfer.size : 0;
    sum->transfers += frame->transferring;
    sum->listable += frame->pins == 0 && !frame->transferring;
    sum->held +=
        pgw_store_in_memory(frame->store) ? frame->pins > 1 : frame->pins > 0 || frame->awaited;
    note_situations(frame);
}

static void check_slots(const pgw_store *store, totals *sum)
{
    for (uint64_t at = 0; at < store->pages * store->blocks_per_page; at++) {
        const pgw_frame *frame = store->slots[at].frame;

        if (!frame)
            continue;

        uint64_t first = frame->page * store->blocks_per_page + frame->first_block;
        const uint8_t *bytes = store->slots[at].bytes;

        ASSERT(frame->store == store && at >= first && at < first + frame->block_count &&
                   store->slots[first].frame == frame &&
                   store->slots[first + frame->block_count - 1].frame == frame,
               "invariant 1: a slot and its frame disagree");
        ASSERT(bytes >= frame->memory.bytes &&
                   bytes + store->blocks[at].size <= frame->memory.bytes + frame->memory.size,
               "invariant 1: a block lies outside its frame");
        if (at == first)
            check_frame(frame, sum);
    }
}

static uint32_t count_listed(const pgw_store *store)
{
    uint32_t count = 0;

    for (uint32_t list = 0; list <= store->unpinned.worst; list++) {
        const pgw_eviction_entry *newer = NULL;

        for (const pgw_eviction_entry *item = store->unpinned.lists[list]; item;
             item = item->older) {
            const pgw_frame *frame = item->owner;

            ASSERT(frame->pins == 0 && !frame->transferring, "invariant 2: a busy frame is listed");
            ASSERT(item->newer == newer && frame->store == store &&
                       list == (frame->awaited ? 0 : pgw_priority_of(frame->page)),
                   "invariant 2: a frame is on the wrong list");
            newer = item;
            count++;
        }
    }
    return count;
}

static void check_store(const pgw_store *store, totals *sum)
{
    totals before = *sum;

    check_slots(store, sum);
    ASSERT(count_listed(store) == sum->listable - before.listable,
           "invariant 2: an idle frame is not listed");
    ASSERT(store->transfers == sum->transfers - before.transfers, "a store miscounts transfers");
    seen[STORE_THAT_FAILED_A_WRITE] |= store->write_errno != 0;
    seen[STORE_THAT_ENDS_WITH_TRANSFERS] |= store->references == 0 && store->transfers > 0;
    seen[STORE_IN_MEMORY] |= pgw_store_in_memory(store);
}

static totals check_and_sum(const pgw_engine *engine)
{
    const pgw_pager *pager = engine->pager;
    uint64_t spare_bytes = 0;
    totals sum = {0};

    for (uint32_t i = 0; i < pager->pool.spare_count; i++) {
        spare_bytes += pager->pool.spares[i].size;
        sum.bytes += pgw_buffer_charge(pager->pool.spares[i].size);
    }
    sum.evictable_bytes = sum.bytes;
    for (const pgw_store *store = pager->stores; store; store = store->next)
        check_store(store, &sum);

    ASSERT(engine->evictable_bytes == sum.evictable_bytes, "invariant 3: evictable_bytes is wrong");
    ASSERT(engine->retained_bytes == sum.retained_bytes, "retained_bytes is wrong");
    ASSERT(engine->used_bytes >= sum.bytes, "pages are not charged");
    ASSERT(pager->pool.spare_bytes == spare_bytes, "spare_bytes is wrong");
    ASSERT(pager->writing_bytes == sum.writing_bytes, "writing_bytes is wrong");
    ASSERT(pager->transfers == sum.transfers && simulation_disk.pending_count == sum.transfers,
           "invariant 2: a transfer has no frame");
    seen[SEVERAL_WAITERS] |= pager->waiters > 1;
    seen[RETAINED_BEYOND_THE_BUDGET] |= engine->used_bytes > engine->options.memory_bytes;
    return sum;
}

void check_pager(pgw_engine *engine)
{
    check_and_sum(engine);
}

void check_idle_pager(pgw_engine *engine)
{
    ASSERT(check_and_sum(engine).held == 0, "a frame is pinned or awaited, with nobody to use it");
    ASSERT(engine->used_bytes <= engine->options.memory_bytes,
           "the budget is exceeded by %ju bytes, with nothing retained and %ju evictable",
           engine->used_bytes - engine->options.memory_bytes, engine->evictable_bytes);
}

static struct inspection {
    uint64_t number;
    uint64_t used_bytes;
    uint64_t retained_bytes;
} last;

void begin_inspections(void)
{
    last = (struct inspection){0};
}

/* A page that was retained beyond the budget may outstay its release in an iterator's window. */
void inspect_pager(pgw_engine *engine)
{
    struct inspection next = {last.number + 1, engine->used_bytes, engine->retained_bytes};
    uint64_t limit = engine->options.memory_bytes + MAX(last.retained_bytes, next.retained_bytes);

    ASSERT(next.used_bytes <= MAX(limit, last.used_bytes), "memory was taken beyond the budget");
    last = next;
    if (last.number % INSPECTIONS_PER_CHECK == 0)
        check_pager(engine);
}

void check_pager_coverage(void)
{
    static const char *const names[] = {SITUATIONS(AS_TEXT)};

    for (int i = 0; i < SITUATION_COUNT; i++)
        ASSERT(seen[i], "no schedule led to %s", names[i]);
}
