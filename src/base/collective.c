/*
 * Collectives that cannot hang on a rank that has failed. Before any data moves the ranks meet, in
 * one small reduction that has the same shape wherever it is made. Each comes as one of
 *
 *     working  from pgw_progress, and goes back to its work
 *     ready    for an exchange, and meets again until no rank is working
 *     failed   and all then share its message, and exchange nothing until the joint work ends
 *
 * A meeting ends for all at once, so working ranks come to the next at about the same time, and
 * wait for each other no longer than from one report of progress to the next.
 */
#include "base/engine.h"

#include <stdio.h>

#define BEAT_NS UINT64_C(1000000000)
#define COUNT_MAX_DEFAULT (UINT64_C(1) << 24)
#define STAGED_WORDS 4096

/* The words of a meeting, of which the greatest are kept. */
enum {
    FAILED,
    WORKING,
    PURPOSE,
    NEGATED_PURPOSE,
    MEETING_WORDS
};

pgw_status pgw_peers_init(pgw_peers *self, const pgw_collective *table, pgw_error *error)
{
    *self = (pgw_peers){.table.size = 1, .device_sharers = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!table)
        return PGW_OK;
    PGW_TRY(pgw_check_reserved(table->reserved, sizeof table->reserved, error));
    if (table->rank >= table->size || table->size > PGW_RANKS_MAX || !table->allreduce ||
        !table->allgather)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "a collective table needs both functions, and a rank below its size, which "
                        "is at most %u",
                        PGW_RANKS_MAX);
    self->table = *table;
    if (table->count_max == 0)
        self->table.count_max = COUNT_MAX_DEFAULT;
    return PGW_OK;
}

uint32_t pgw_rank(const pgw_engine *engine)
{
    return engine->ranks.table.rank;
}

uint32_t pgw_rank_count(const pgw_engine *engine)
{
    return engine->ranks.table.size;
}

/* From here to `leave`, functions hold the lock and describe their failures in self->failure. */

static pgw_status check_table_call(pgw_peers *self, pgw_status status, const pgw_error *said)
{
    if (status == PGW_OK)
        return PGW_OK;
    self->broken = true;
    return PGW_FAIL(&self->failure, status, "rank %u cannot reach the others%s%s", self->table.rank,
                    said->message[0] ? ": " : "", said->message);
}

static pgw_status reduce(pgw_peers *self, int64_t *values, uint64_t count, pgw_reduction reduction)
{
    const pgw_collective *table = &self->table;
    pgw_error said;

    said.message[0] = '\0';
    for (uint64_t done = 0, part; done < count; done += part) {
        part = MIN(count - done, table->count_max);
        PGW_TRY(check_table_call(
            self, table->allreduce(table->context, values + done, part, reduction, &said), &said));
    }
    return PGW_OK;
}

/* The others add zeros. */
static pgw_status spread(pgw_peers *self, uint32_t from, void *bytes, uint64_t size)
{
    int64_t words[STAGED_WORDS];

    for (uint64_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, sizeof words);
        memset(words, 0, round_up(part, sizeof *words));
        if (self->table.rank == from)
            memcpy(words, (char *)bytes + done, part);
        PGW_TRY(reduce(self, words, divide_up(part, sizeof *words), PGW_REDUCE_SUM));
        memcpy((char *)bytes + done, words, part);
    }
    return PGW_OK;
}

/* `own` is NULL on a rank that has not failed. */
static pgw_status share_failure(pgw_peers *self, uint32_t from, const pgw_error *own)
{
    pgw_error shared = {0};

    if (own)
        pgw_error_set(&shared, own->status, "%s", own->message);
    PGW_TRY(spread(self, from, &shared, sizeof shared));
    shared.message[sizeof shared.message - 1] = '\0';

    int64_t unanimous = own && strcmp(own->message, shared.message) == 0;

    PGW_TRY(reduce(self, &unanimous, 1, PGW_REDUCE_MIN));
    if (unanimous)
        return pgw_error_copy(&self->failure, &shared);
    return PGW_FAIL(&self->failure, shared.status, "rank %u: %s", from, shared.message);
}

/* Names the exchanges of rank 0 and of the first rank that is at another. */
static pgw_status refuse_disorder(pgw_peers *self, int64_t purpose, const char *what)
{
    int64_t first_purpose = purpose;
    char names[2][96] = {{0}};

    PGW_TRY(spread(self, 0, &first_purpose, sizeof first_purpose));

    int64_t other = purpose != first_purpose ? self->table.rank : self->table.size;

    snprintf(names[0], sizeof names[0], "%s", what);
    memcpy(names[1], names[0], sizeof names[0]);
    PGW_TRY(reduce(self, &other, 1, PGW_REDUCE_MIN));
    PGW_TRY(spread(self, 0, names[0], sizeof names[0]));
    PGW_TRY(spread(self, (uint32_t)other, names[1], sizeof names[1]));
    if (strcmp(names[0], names[1]) == 0)
        return PGW_FAIL(&self->failure, PGW_ERR_ARGUMENT,
                        "the ranks are out of step: ranks 0 and %u make different calls for %s",
                        (uint32_t)other, names[0]);
    return PGW_FAIL(&self->failure, PGW_ERR_ARGUMENT,
                    "the ranks are out of step: rank 0 is at %s, and rank %u at %s", names[0],
                    (uint32_t)other, names[1]);
}

/* `purpose` is positive if the rank is ready, and 0 if it is working. */
static pgw_status meet(pgw_peers *self, int64_t purpose, const char *what, const pgw_error *own)
{
    uint32_t size = self->table.size;

    PGW_TRY(self->failure.status);
    for (;;) {
        int64_t words[MEETING_WORDS] = {[FAILED] = own ? size - self->table.rank : 0,
                                        [WORKING] = purpose == 0,
                                        [PURPOSE] = purpose,
                                        [NEGATED_PURPOSE] = -purpose};

        PGW_TRY(reduce(self, words, MEETING_WORDS, PGW_REDUCE_MAX));
        self->next_beat_ns = now_ns() + BEAT_NS;
        if (words[FAILED])
            return share_failure(self, size - (uint32_t)words[FAILED], own);
        if (purpose == 0)
            return PGW_OK;
        if (!words[WORKING])
            return words[PURPOSE] == -words[NEGATED_PURPOSE] ? PGW_OK
                                                             : refuse_disorder(self, purpose, what);
    }
}

/* What all ranks must have in common for an exchange. */
typedef struct call {
    enum {
        ENDING,
        REDUCING,
        GATHERING,
        BROADCASTING
    } kind;
    uint32_t detail;
    uint64_t size;
} call;

/* Takes the lock, and waits until all ranks are ready for the call. `own` is as for a failure. */
static pgw_status enter(pgw_peers *self, call made, const char *what, const pgw_error *own)
{
    uint64_t hash = pgw_hash(what, strlen(what), pgw_hash(&made, sizeof made, 0));

    pthread_mutex_lock(&self->lock);
    return meet(self, (int64_t)(hash >> 1 | 1), what, own);
}

static pgw_status leave(pgw_peers *self, pgw_status status, uint64_t bytes, pgw_error *error)
{
    if (status == PGW_OK)
        self->bytes_exchanged += bytes;
    else
        pgw_error_copy(error, &self->failure);
    if (self->depth == 0 && !self->broken)
        self->failure.status = PGW_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}

void pgw_ranks_begin(pgw_engine *engine)
{
    pgw_peers *self = &engine->ranks;

    if (self->table.size == 1 || pgw_is_inherited(engine))
        return;
    pthread_mutex_lock(&self->lock);
    if (self->depth++ == 0)
        self->next_beat_ns = now_ns() + BEAT_NS;
    pthread_mutex_unlock(&self->lock);
}

pgw_status pgw_ranks_end(pgw_engine *engine, pgw_status status, const char *what, pgw_error *error)
{
    pgw_peers *self = &engine->ranks;
    pgw_error own;

    if (self->table.size == 1)
        return status;
    PGW_TRY(pgw_refuse_inherited(engine, error));
    if (status != PGW_OK && error)
        pgw_error_set(&own, status, "%s", error->message);
    else if (status != PGW_OK)
        pgw_error_set(&own, status, "%s has failed", what);
    status = enter(self, (call){.kind = ENDING}, what, status == PGW_OK ? NULL : &own);
    self->depth -= self->depth > 0;
    return leave(self, status, 0, error);
}

pgw_status pgw_ranks_beat(pgw_engine *engine, pgw_error *error)
{
    pgw_peers *self = &engine->ranks;

    /* A thread that has the lock will hear of any failure itself. */
    if (self->table.size == 1 || pthread_mutex_trylock(&self->lock) != 0)
        return PGW_OK;

    bool is_due = self->failure.status != PGW_OK || now_ns() >= self->next_beat_ns;
    pgw_status status = self->depth > 0 && is_due ? meet(self, 0, NULL, NULL) : PGW_OK;

    /* Work may hold back or mend a failure of another kind, as if it were its own. */
    if (leave(self, status, 0, error) == PGW_OK)
        return PGW_OK;
    if (error)
        error->status = PGW_ERR_CANCELLED;
    return PGW_ERR_CANCELLED;
}

pgw_status pgw_allreduce(pgw_engine *engine, int64_t *values, uint64_t count,
                         pgw_reduction reduction, const char *what, pgw_error *error)
{
    pgw_peers *self = &engine->ranks;

    if (reduction > PGW_REDUCE_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no reduction %u", reduction);
    if (self->table.size == 1)
        return PGW_OK;
    PGW_TRY(pgw_refuse_inherited(engine, error));

    pgw_status status = enter(self, (call){REDUCING, reduction, count}, what, NULL);

    if (status == PGW_OK)
        status = reduce(self, values, count, reduction);
    return leave(self, status, count * sizeof *values, error);
}

static pgw_status gather_whole(pgw_peers *self, const void *own, uint64_t bytes, void *all)
{
    pgw_error said;

    said.message[0] = '\0';
    return check_table_call(
        self, self->table.allgather(self->table.context, own, bytes, all, &said), &said);
}

static pgw_status gather_parts(pgw_peers *self, const char *own, uint64_t bytes, char *all,
                               char *staged, uint64_t part_max)
{
    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = MIN(bytes - done, part_max);
        PGW_TRY(gather_whole(self, own + done, part, staged));
        for (uint32_t rank = 0; rank < self->table.size; rank++)
            memcpy(all + rank * bytes + done, staged + rank * part, part);
    }
    return PGW_OK;
}

pgw_status pgw_allgather(pgw_engine *engine, const void *own, uint64_t bytes, void *all,
                         const char *what, pgw_error *error)
{
    pgw_peers *self = &engine->ranks;
    uint64_t part_max = MIN(self->table.count_max, MIB / self->table.size);
    char *staged = NULL;
    pgw_error refusal;

    if (self->table.size == 1) {
        if (bytes)
            memcpy(all, own, bytes);
        return PGW_OK;
    }
    PGW_TRY(pgw_refuse_inherited(engine, error));

    bool refused = bytes > self->table.count_max &&
                   pgw_alloc(engine, &staged, self->table.size, part_max, what, &refusal) != PGW_OK;
    pgw_status status = enter(self, (call){GATHERING, 0, bytes}, what, refused ? &refusal : NULL);

    if (status == PGW_OK && bytes)
        status = staged ? gather_parts(self, own, bytes, all, staged, part_max)
                        : gather_whole(self, own, bytes, all);
    pgw_free(staged);
    return leave(self, status, bytes, error);
}

pgw_status pgw_broadcast(pgw_engine *engine, uint32_t from, void *bytes, uint64_t size,
                         const char *what, pgw_error *error)
{
    pgw_peers *self = &engine->ranks;

    if (from >= self->table.size)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no rank %u among %u", from,
                        self->table.size);
    if (self->table.size == 1)
        return PGW_OK;
    PGW_TRY(pgw_refuse_inherited(engine, error));

    pgw_status status = enter(self, (call){BROADCASTING, from, size}, what, NULL);

    if (status == PGW_OK)
        status = spread(self, from, bytes, size);
    return leave(self, status, size, error);
}

pgw_status pgw_ranks_first(pgw_engine *engine, bool holds, uint32_t *rank, const char *what,
                           pgw_error *error)
{
    int64_t first = holds ? pgw_rank(engine) : pgw_rank_count(engine);

    PGW_TRY(pgw_allreduce(engine, &first, 1, PGW_REDUCE_MIN, what, error));
    *rank = (uint32_t)first;
    return PGW_OK;
}

pgw_status pgw_ranks_compare(pgw_engine *engine, const void *bytes, uint64_t size, const char *what,
                             pgw_error *error)
{
    if (pgw_rank_count(engine) == 1)
        return PGW_OK;

    uint64_t own = pgw_hash(bytes, size, 0);
    uint64_t first = own;
    uint32_t other;

    PGW_TRY(pgw_broadcast(engine, 0, &first, sizeof first, what, error));
    PGW_TRY(pgw_ranks_first(engine, own != first, &other, what, error));
    if (other == pgw_rank_count(engine))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT, "the ranks differ in %s: rank %u is not like rank 0",
                    what, other);
}

pgw_status pgw_ranks_add_up(pgw_engine *engine, uint64_t own, pgw_running_sum *sum,
                            const char *what, pgw_error *error)
{
    PGW_AUTO(pgw_free) uint64_t *all = NULL;

    if (pgw_rank_count(engine) == 1) {
        *sum = (pgw_running_sum){0, own};
        return PGW_OK;
    }
    PGW_TRY(pgw_alloc(engine, &all, pgw_rank_count(engine), sizeof *all, what, error));
    PGW_TRY(pgw_allgather(engine, &own, sizeof own, all, what, error));
    *sum = (pgw_running_sum){0};
    for (uint32_t rank = 0; rank < pgw_rank_count(engine); rank++) {
        sum->before += rank < pgw_rank(engine) ? all[rank] : 0;
        sum->all += all[rank];
    }
    return PGW_OK;
}

/* Turns the bits of a float into an integer that rises with it, and back. */
static int32_t reorder(int32_t bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

pgw_status pgw_ranks_widen(pgw_engine *engine, float *least, float *most, const char *what,
                           pgw_error *error)
{
    int32_t bits[2];

    memcpy(&bits[0], least, sizeof *least);
    memcpy(&bits[1], most, sizeof *most);

    int64_t keys[2] = {-(int64_t)reorder(bits[0]), reorder(bits[1])};

    PGW_TRY(pgw_allreduce(engine, keys, 2, PGW_REDUCE_MAX, what, error));
    bits[0] = reorder((int32_t)-keys[0]);
    bits[1] = reorder((int32_t)keys[1]);
    memcpy(least, &bits[0], sizeof *least);
    memcpy(most, &bits[1], sizeof *most);
    return PGW_OK;
}
