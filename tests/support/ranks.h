/* Ranks as threads of the test's process, with a collective table of their own. */
#ifndef PGW_TESTS_RANKS_H
#define PGW_TESTS_RANKS_H

#include "support/support.h"

#define TEST_RANKS_MAX 8

typedef struct test_rank {
    uint32_t rank;
    uint32_t size;
    const pgw_collective *table; /* which fails a test that exceeds its small `count_max` */
    void *context;
} test_rank;

/* Runs `body` once for each rank, all at once. It may assert, and has its own test_error. */
void test_run_ranks(uint32_t size, void (*body)(const test_rank *self), void *context);

/* As test_engine, with one thread. Collective. */
pgw_engine *test_rank_engine(const test_rank *self, uint64_t memory_bytes);

#endif
