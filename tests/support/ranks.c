#include "support/ranks.h"

#include <pthread.h>

#define COUNT_MAX 5000

typedef struct member {
    test_rank rank;
    pgw_collective table;
    void (*body)(const test_rank *self);
    pthread_t thread;
    pthread_barrier_t *barrier;
    const struct member *all;

    /* Of the call that it is making. */
    const void *bytes;
    uint64_t count;
    int kind;
} member;

/* A real transport would hang or corrupt memory where this aborts. */
static void show(member *self, const void *bytes, uint64_t count, int kind)
{
    ASSERT(count > 0 && count <= COUNT_MAX, "a call has a count of %zu", (size_t)count);
    self->bytes = bytes;
    self->count = count;
    self->kind = kind;
    pthread_barrier_wait(self->barrier);
    ASSERT(self->all->count == count && self->all->kind == kind, "the ranks' calls differ");
}

static int64_t combine(int64_t a, int64_t b, pgw_reduction reduction)
{
    if (reduction == PGW_REDUCE_SUM)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    return reduction == PGW_REDUCE_MIN ? MIN(a, b) : MAX(a, b);
}

static pgw_status allreduce(void *context, int64_t *values, uint64_t count, pgw_reduction reduction,
                            pgw_error *error)
{
    member *self = context;
    int64_t result[COUNT_MAX];

    (void)error;
    show(self, values, count, (int)reduction);
    memcpy(result, self->all->bytes, count * sizeof *values);
    for (uint32_t rank = 1; rank < self->rank.size; rank++)
        for (uint64_t i = 0; i < count; i++)
            result[i] = combine(result[i], ((const int64_t *)self->all[rank].bytes)[i], reduction);
    pthread_barrier_wait(self->barrier);
    memcpy(values, result, count * sizeof *values);
    return PGW_OK;
}

static pgw_status allgather(void *context, const void *own, uint64_t bytes, void *all,
                            pgw_error *error)
{
    member *self = context;

    (void)error;
    show(self, own, bytes, -1);
    for (uint32_t rank = 0; rank < self->rank.size; rank++)
        memcpy((char *)all + rank * bytes, self->all[rank].bytes, bytes);
    pthread_barrier_wait(self->barrier);
    return PGW_OK;
}

static void *run(void *context)
{
    member *self = context;

    self->body(&self->rank);
    return NULL;
}

void test_run_ranks(uint32_t size, void (*body)(const test_rank *self), void *context)
{
    member members[TEST_RANKS_MAX];
    pthread_barrier_t barrier;

    ck_assert(size <= TEST_RANKS_MAX && pthread_barrier_init(&barrier, NULL, size) == 0);
    for (uint32_t rank = 0; rank < size; rank++) {
        member *self = &members[rank];

        *self = (member){.rank = {rank, size, &self->table, context},
                         .table = {rank, size, allreduce, allgather, self, .count_max = COUNT_MAX},
                         .body = body,
                         .barrier = &barrier,
                         .all = members};
    }
    for (uint32_t rank = 0; rank < size; rank++)
        ck_assert_int_eq(pthread_create(&members[rank].thread, NULL, run, &members[rank]), 0);
    for (uint32_t rank = 0; rank < size; rank++)
        pthread_join(members[rank].thread, NULL);
    pthread_barrier_destroy(&barrier);
}

pgw_engine *test_rank_engine(const test_rank *self, uint64_t memory_bytes)
{
    pgw_engine_options options = {
        .memory_bytes = memory_bytes, .threads = 1, .scratch_dir = ".", .collective = self->table};
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    return engine;
}
