/* What every test program shares. Each defines test_suite(); main() is here. */
#ifndef PGW_TESTS_SUPPORT_H
#define PGW_TESTS_SUPPORT_H

#include "base/common.h"

#include <check.h>
#include <pagewood/pagewood.h>

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* Adds the program's tests. Each runs in its own process, in an empty working directory. */
void test_suite(TCase *tests);

/*
 * As Check's, but if $PAGEWOOD_TEST_STRIDE is N, a loop of more than N cases runs only every Nth.
 * The others count as skipped.
 */
void test_add_loop(TCase *tests, const TTest *test, int start, int end);
#undef tcase_add_loop_test
#undef tcase_add_test
#define tcase_add_loop_test test_add_loop
#define tcase_add_test(tests, test) test_add_loop(tests, test, 0, 1)

/* Whether that is set. Sweeps then take longer steps, and large tests are skipped. */
bool test_is_brief(void);
void test_add_large(TCase *tests, const TTest *test);

/* Unless `has` is true, the tests that are added until the next call are skipped. */
void test_require(bool has, const char *what);

/* Counts the running test as skipped, not passed. It then returns. */
void test_skip(const char *lacking);

/* The number in an environment variable, by which a longer run is asked for. */
uint64_t test_setting(const char *name, uint64_t otherwise);

/* Pass this as the last argument of a call inside the macros below. */
extern _Thread_local pgw_error test_error;

#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        if ((call) != PGW_OK)                                                                      \
            ck_abort_msg("%s: %s", #call, test_error.message);                                     \
    } while (0)

/* The call fails with `status`, and its message contains `text`. */
#define ASSERT_FAILS(call, status, text)                                                           \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        ck_assert_msg(strstr(test_error.message, text), "no \"%s\" in \"%s\"", text,               \
                      test_error.message);                                                         \
    } while (0)

/* ck_assert records every pass in a file; this is for loops over many values. */
#define ASSERT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg(__VA_ARGS__);                                                             \
    } while (0)

/* An engine with this budget, two threads, and its scratch files in the working directory. */
pgw_engine *test_engine(uint64_t memory_bytes);

/* Closes an engine after asserting that nothing is still charged to it. */
void test_engine_close(pgw_engine *engine);

bool test_isa_supported(pgw_isa isa);

/* Gives the process a decimal comma. The host need not have such a locale installed. */
void test_use_german_numbers(void);

/* Seeded generators; `state` is the seed at first. */
uint64_t test_random(uint64_t *state);
double test_uniform(uint64_t *state);
float test_normal(uint64_t *state);

void test_write_file(const char *path, const void *bytes, size_t length);

/* The file's bytes and a NUL, from malloc. `length` may be NULL. */
char *test_read_file(const char *path, size_t *length);

/* Changes one bit. */
void test_flip_middle(const char *path);

/* The path of a real data file, valid until the next call; NULL where the files are absent. */
const char *test_data_path(const char *name);

#endif
