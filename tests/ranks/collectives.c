/* The collective calls, and how a failure reaches every rank. */
#include "ranks/suites.h"

#include "base/host.h"

#include <stdlib.h>
#include <unistd.h>

#define BUDGET (16 * MIB)
#define LONG_COUNT 12345 /* more than two of the table's calls take */

static int64_t value_at(uint32_t rank, uint64_t i)
{
    uint64_t state = i * TEST_RANKS_MAX + rank;

    return (int64_t)test_random(&state);
}

static void check_reduction(pgw_engine *engine, int64_t *values, pgw_reduction reduction)
{
    for (uint64_t i = 0; i < LONG_COUNT; i++)
        values[i] = value_at(pgw_rank(engine), i);
    ASSERT_OK(pgw_allreduce(engine, values, LONG_COUNT, reduction, "numbers", &test_error));
    for (uint64_t i = 0; i < LONG_COUNT; i++) {
        int64_t results[] = {0, INT64_MAX, INT64_MIN};

        for (uint32_t rank = 0; rank < pgw_rank_count(engine); rank++) {
            results[0] = (int64_t)((uint64_t)results[0] + (uint64_t)value_at(rank, i));
            results[1] = MIN(results[1], value_at(rank, i));
            results[2] = MAX(results[2], value_at(rank, i));
        }
        ASSERT(values[i] == results[reduction], "value %zu", (size_t)i);
    }
}

static void exchange(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    int64_t *values = calloc(LONG_COUNT, sizeof *values);
    uint8_t *all = malloc((size_t)LONG_COUNT * self->size);
    uint8_t own[LONG_COUNT];
    uint32_t last = self->size - 1;
    pgw_stats before;
    pgw_stats after;

    pgw_engine_stats(engine, &before);
    for (pgw_reduction reduction = PGW_REDUCE_SUM; reduction <= PGW_REDUCE_MAX; reduction++)
        check_reduction(engine, values, reduction);
    for (size_t i = 0; i < LONG_COUNT; i++)
        own[i] = (uint8_t)value_at(self->rank, i);
    ASSERT_OK(pgw_allgather(engine, own, LONG_COUNT, all, "bytes", &test_error));
    for (size_t i = 0; i < (size_t)LONG_COUNT * self->size; i++)
        ASSERT(all[i] == (uint8_t)value_at(i / LONG_COUNT, i % LONG_COUNT), "byte %zu", i);
    ASSERT_OK(pgw_broadcast(engine, last, own, LONG_COUNT, "bytes", &test_error));
    ck_assert_mem_eq(own, all + (size_t)last * LONG_COUNT, LONG_COUNT);
    pgw_engine_stats(engine, &after);
    ck_assert_uint_eq(after.bytes_exchanged - before.bytes_exchanged,
                      self->size > 1 ? (3 * 8 + 2) * LONG_COUNT : 0);
    free(values);
    free(all);
    test_engine_close(engine);
}

START_TEST(long_exchanges_are_split_and_counted)
{
    test_run_ranks(_i, exchange, NULL);
}

/* Rank 0 waits in a reduction, rank 1 works without end, and rank 2 fails. */
static pgw_status go_separate_ways(pgw_engine *engine)
{
    int64_t value = 0;

    if (pgw_rank(engine) == 0)
        return pgw_allreduce(engine, &value, 1, PGW_REDUCE_SUM, "a number", &test_error);
    while (pgw_rank(engine) == 1) {
        PGW_TRY(pgw_progress(engine, "working", 0, 0, &test_error));
        usleep(1000);
    }
    return PGW_FAIL(&test_error, PGW_ERR_IO, "the disk is on fire");
}

static void fail_on_one(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    int64_t value = 1;

    pgw_ranks_begin(engine);
    pgw_ranks_begin(engine);
    ASSERT_FAILS(pgw_ranks_end(engine, go_separate_ways(engine), "the inner work", &test_error),
                 PGW_ERR_IO, "rank 2: the disk is on fire");
    ASSERT_FAILS(pgw_ranks_end(engine, PGW_OK, "the outer work", &test_error), PGW_ERR_IO, "fire");
    ck_assert_str_eq(test_error.message, "rank 2: the disk is on fire");

    ASSERT_OK(pgw_allreduce(engine, &value, 1, PGW_REDUCE_SUM, "a number", &test_error));
    ck_assert_int_eq(value, 3);
    test_engine_close(engine);
}

START_TEST(a_failure_reaches_ranks_that_wait_or_work)
{
    test_run_ranks(3, fail_on_one, NULL);
}

static void disagree(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    bool odd = self->rank == 2;
    int64_t values[2] = {0};

    ASSERT_FAILS(
        pgw_allreduce(engine, values, 1, PGW_REDUCE_SUM, odd ? "pears" : "apples", &test_error),
        PGW_ERR_ARGUMENT, "rank 0 is at apples, and rank 2 at pears");
    ASSERT_FAILS(pgw_allreduce(engine, values, 1 + odd, PGW_REDUCE_SUM, "apples", &test_error),
                 PGW_ERR_ARGUMENT, "ranks 0 and 2 make different calls for apples");
    ASSERT_FAILS(pgw_ranks_compare(engine, "abc", 2 + odd, "their letters", &test_error),
                 PGW_ERR_INPUT, "differ in their letters: rank 2");
    ASSERT_OK(pgw_ranks_compare(engine, "abc", 3, "their letters", &test_error));
    test_engine_close(engine);
}

START_TEST(ranks_out_of_step_are_told_so)
{
    test_run_ranks(3, disagree, NULL);
}

static void open_with_defaults(const test_rank *self)
{
    pgw_engine_options options = {.collective = self->table, .io = self->rank == 1 ? 99 : 0};
    pgw_engine *engine;
    pgw_stats stats;

    ASSERT_FAILS(pgw_engine_open(&options, &engine, &test_error), PGW_ERR_ARGUMENT,
                 "rank 1: there is no I/O back end 99");
    options.io = PGW_IO_AUTO;
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    pgw_engine_stats(engine, &stats);
    ck_assert_uint_eq(stats.threads, MAX(1, pgw_host_processors("") / self->size));
    /* An eighth of what is free, which moves meanwhile. */
    ck_assert_uint_lt(stats.budget_bytes, pgw_host_free_bytes("") / 4);
    test_engine_close(engine);
}

START_TEST(ranks_open_together_and_share_their_machine)
{
    test_run_ranks(4, open_with_defaults, NULL);
}

void add_collective_tests(TCase *tests)
{
    tcase_add_loop_test(tests, long_exchanges_are_split_and_counted, 1, 4);
    tcase_add_test(tests, a_failure_reaches_ranks_that_wait_or_work);
    tcase_add_test(tests, ranks_out_of_step_are_told_so);
    tcase_add_test(tests, ranks_open_together_and_share_their_machine);
}
