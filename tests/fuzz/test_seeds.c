/* Every seed is a file that can be read, so that fuzzing starts from deep within the parsers. */
#include "harness.h"
#include "support/support.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    pgw_format format;
} targets[] = {{"csv", PGW_FORMAT_CSV}, {"libsvm", PGW_FORMAT_LIBSVM}, {"npy", PGW_FORMAT_NPY}};

START_TEST(seeds_are_read)
{
    char pattern[PATH_MAX];
    glob_t seeds;

    snprintf(pattern, sizeof pattern, "%s/%s/*", getenv("PAGEWOOD_SEEDS"), targets[_i].name);
    ck_assert_int_eq(glob(pattern, 0, NULL, &seeds), 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        size_t size;
        char *bytes = test_read_file(seeds.gl_pathv[i], &size);

        ck_assert_msg(fuzz_read(targets[_i].format, (uint8_t *)bytes, size) == PGW_OK,
                      "%s is refused", seeds.gl_pathv[i]);
        free(bytes);
    }
    globfree(&seeds);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, seeds_are_read, 0, LENGTH_OF(targets));
}
