/* The budgeted allocator, and the set of names that is built on it. */
#include "support/support.h"

#include "base/names.h"

#include <stdio.h>

static pgw_stats stats_of(pgw_engine *engine)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    return stats;
}

START_TEST(memory_is_zeroed_aligned_and_charged)
{
    static const uint64_t sizes[] = {0, 1, 64, 16 * KIB - 65, 16 * KIB, 3 * MIB + 1};
    pgw_engine *engine = test_engine(4 * MIB);

    /* Twice, so that the second round gets memory that the first dirtied. */
    for (size_t i = 0; i < 2 * LENGTH_OF(sizes); i++) {
        uint64_t size = sizes[i / 2];
        uint8_t *bytes;

        ASSERT_OK(pgw_alloc(engine, &bytes, size, 1, "bytes", &test_error));
        ck_assert_uint_eq((uintptr_t)bytes % 64, 0);
        ck_assert_uint_ge(stats_of(engine).used_bytes, size);
        ck_assert_uint_le(stats_of(engine).used_bytes, size + 8 * KIB);
        for (uint64_t at = 0; at < size; at++)
            ASSERT(bytes[at] == 0, "byte %ju of %ju is not zero", at, size);
        memset(bytes, 0xff, size);
        pgw_free(bytes);
    }
    ck_assert_uint_gt(stats_of(engine).peak_bytes, 3 * MIB);
    ck_assert_uint_lt(stats_of(engine).peak_bytes, 3 * MIB + 8 * KIB);
    test_engine_close(engine);
}

START_TEST(refusal_names_the_least_budget_that_works)
{
    for (uint64_t budget = 4; budget <= 9; budget++) {
        pgw_engine *engine = test_engine(budget * MIB);
        void *first;
        void *second = &second;

        ASSERT_OK(pgw_alloc(engine, &first, 3, MIB, "labels", &test_error));
        if (budget < 9) {
            ASSERT_FAILS(pgw_alloc(engine, &second, 5, MIB, "histograms", &test_error),
                         PGW_ERR_BUDGET, "too small for histograms: how much is needed is not");
            ck_assert_ptr_null(second);
            ASSERT_FAILS(pgw_require(engine, 5 * MIB, "trees", &test_error), PGW_ERR_BUDGET,
                         "too small for trees: at least 9M");
        } else {
            ASSERT_OK(pgw_require(engine, 5 * MIB, "trees", &test_error));
            ASSERT_OK(pgw_alloc(engine, &second, 5, MIB, "histograms", &test_error));
        }
        pgw_free(first);
        pgw_free(second);
        test_engine_close(engine);
    }
}

START_TEST(sizes_that_overflow_are_refused)
{
    const uint64_t half = UINT64_C(1) << 32;
    pgw_engine *engine = test_engine(UINT64_MAX);
    void *memory;

    ck_assert_int_eq(pgw_alloc(engine, &memory, half, half, "bytes", NULL), PGW_ERR_BUDGET);
    ck_assert_int_eq(pgw_alloc(engine, &memory, UINT64_MAX, 1, "bytes", NULL), PGW_ERR_BUDGET);
    test_engine_close(engine);
}

START_TEST(growing_keeps_contents_and_adds_zeros)
{
    pgw_engine *engine = test_engine(8 * MIB);
    uint32_t *numbers = NULL;
    uint32_t filled = 0;

    /* The last sizes fit only if the old and the new memory are never both charged. */
    for (uint32_t count = 1; count < 7 * MIB / sizeof *numbers; count += count / 3 + 1) {
        ASSERT_OK(pgw_grow(engine, &numbers, count, sizeof *numbers, "numbers", &test_error));
        for (uint32_t i = 0; i < count; i++) {
            ASSERT(numbers[i] == (i < filled ? i + 1 : 0), "number %u of %u is wrong", i, count);
            numbers[i] = i + 1;
        }
        filled = count;
    }
    ASSERT_FAILS(pgw_grow(engine, &numbers, 9, MIB, "numbers", &test_error), PGW_ERR_BUDGET,
                 "numbers");
    ck_assert_uint_eq(numbers[filled - 1], filled);
    pgw_free(numbers);
    test_engine_close(engine);
}

START_TEST(threads_together_stay_within_the_budget)
{
    pgw_engine *engine = test_engine(MIB);
    void *pieces[64];
    int granted = 0;

#pragma omp parallel for num_threads(4) reduction(+ : granted)
    for (size_t i = 0; i < LENGTH_OF(pieces); i++)
        granted += pgw_alloc(engine, &pieces[i], 60, KIB, "a piece", NULL) == PGW_OK;
    ck_assert_int_eq(granted, 16);
    ck_assert_uint_le(stats_of(engine).peak_bytes, MIB);
    for (size_t i = 0; i < LENGTH_OF(pieces); i++)
        pgw_free(pieces[i]);
    test_engine_close(engine);
}

enum {
    NAMES = 5000
};

/* Name 0 is empty, and many are prefixes of others. */
static size_t make_name(uint32_t number, char text[16])
{
    return (size_t)snprintf(text, 16, "%.0u", number * 7919 % NAMES);
}

START_TEST(names_are_numbered_found_and_sorted)
{
    static uint32_t old_numbers[NAMES];
    pgw_engine *engine = test_engine(4 * MIB);
    pgw_names names = {0};
    uint32_t number;
    char text[16];

    ck_assert_uint_eq(pgw_names_find(&names, "", 0), UINT32_MAX);
    for (uint32_t i = 0; i < 2 * NAMES; i++) {
        size_t length = make_name(i % NAMES, text);

        ASSERT_OK(pgw_names_add(engine, &names, text, length, &number, &test_error));
        ASSERT(number == i % NAMES, "\"%s\" has the number %u", text, number);
    }
    ck_assert_uint_eq(pgw_names_find(&names, "5000", 4), UINT32_MAX);

    ASSERT_OK(pgw_names_sort(engine, &names, old_numbers, &test_error));
    ck_assert_uint_eq(names.count, NAMES);
    for (uint32_t i = 0; i < NAMES; i++) {
        size_t length = make_name(old_numbers[i], text);

        ASSERT(pgw_names_find(&names, text, length) == i, "\"%s\" is lost", text);
        ASSERT(i == 0 || strcmp(pgw_names_get(&names, i - 1), text) < 0, "\"%s\" is early", text);
    }
    pgw_names_clear(&names);
    test_engine_close(engine);
}

START_TEST(names_are_indexed_from_their_text)
{
    static const char text[] = "oak\0\0ash";
    pgw_engine *engine = test_engine(MIB);
    pgw_names names = {0};

    ASSERT_OK(pgw_alloc(engine, &names.text, sizeof text, 1, "text", &test_error));
    memcpy(names.text, text, sizeof text);
    ASSERT_OK(pgw_names_index(engine, &names, sizeof text, &test_error));
    ck_assert_uint_eq(names.count, 3);
    ck_assert_uint_eq(pgw_names_find(&names, "", 0), 1);
    ck_assert_uint_eq(pgw_names_find(&names, "ashes", 3), 2);
    pgw_names_clear(&names);
    test_engine_close(engine);
}

void test_suite(TCase *tests)
{
    tcase_add_test(tests, memory_is_zeroed_aligned_and_charged);
    tcase_add_test(tests, refusal_names_the_least_budget_that_works);
    tcase_add_test(tests, sizes_that_overflow_are_refused);
    tcase_add_test(tests, growing_keeps_contents_and_adds_zeros);
    tcase_add_test(tests, threads_together_stay_within_the_budget);
    tcase_add_test(tests, names_are_numbered_found_and_sorted);
    tcase_add_test(tests, names_are_indexed_from_their_text);
}
