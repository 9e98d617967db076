#include "support/support.h"

#include "base/engine.h"

#include <ftw.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

_Thread_local pgw_error test_error;

static char root[PATH_MAX];

pgw_engine *test_engine(uint64_t memory_bytes)
{
    pgw_engine_options options = {.memory_bytes = memory_bytes, .threads = 2, .scratch_dir = "."};
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    return engine;
}

void test_engine_close(pgw_engine *engine)
{
    ck_assert_uint_eq(engine->references, 1);
    ck_assert_uint_eq(pgw_available(engine), engine->options.memory_bytes);
    pgw_engine_close(engine);
}

bool test_isa_supported(pgw_isa isa)
{
    pgw_engine *engine;
    bool supported = pgw_engine_open(&(pgw_engine_options){.isa = isa}, &engine, NULL) == PGW_OK;

    pgw_engine_close(engine);
    return supported;
}

void test_use_german_numbers(void)
{
    static const char source[] = "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                                 "grouping 3;3\nEND LC_NUMERIC\n";
    static const char charmap[] = "CHARMAP\n<U002C> \\x2c\n<U002E> \\x2e\nEND CHARMAP\n";
    char *command[] = {"localedef", "--quiet", "-c", "-f", "./map", "-i", "./source", "./de", NULL};
    pid_t child;

    test_write_file("source", source, strlen(source));
    test_write_file("map", charmap, strlen(charmap));
    ck_assert_int_eq(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    setenv("LOCPATH", ".", 1);
    ck_assert(setlocale(LC_NUMERIC, "de") && strcmp(localeconv()->decimal_point, ",") == 0);
    unsetenv("LOCPATH"); /* or glibc's newlocale leaks its copy */
}

uint64_t test_random(uint64_t *state)
{
    ++*state;
    *state = pgw_hash(state, sizeof *state, 0);
    return *state;
}

double test_uniform(uint64_t *state)
{
    return ((double)(test_random(state) >> 12) + 0.5) * 0x1p-52;
}

float test_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(test_uniform(state)));

    return (float)(radius * cos(2 * M_PI * test_uniform(state)));
}

void test_write_file(const char *path, const void *bytes, size_t length)
{
    FILE *file = fopen(path, "wb");

    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(bytes, 1, length, file), length);
    ck_assert_int_eq(fclose(file), 0);
}

char *test_read_file(const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");

    ck_assert_msg(file, "cannot read %s", path);
    fseek(file, 0, SEEK_END);

    size_t size = (size_t)ftell(file);
    char *bytes = calloc(size + 1, 1);

    rewind(file);
    ck_assert_uint_eq(fread(bytes, 1, size, file), size);
    fclose(file);
    if (length)
        *length = size;
    return bytes;
}

void test_flip_middle(const char *path)
{
    size_t length;
    char *bytes = test_read_file(path, &length);

    bytes[length / 2] ^= 1;
    test_write_file(path, bytes, length);
    free(bytes);
}

const char *test_data_path(const char *name)
{
    static char path[PATH_MAX];
    const char *directory = getenv("PAGEWOOD_DATA");

    if (!directory)
        return NULL;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return access(path, R_OK) == 0 ? path : NULL;
}

static bool lacks_requirement;
static int never_added;
static int *given_up; /* shared with the tests' processes */

static void report_lack(const char *what)
{
    printf("Skipping tests that need %s\n", what);
    fflush(stdout);
}

void test_require(bool has, const char *what)
{
    lacks_requirement = !has;
    if (!has)
        report_lack(what);
}

void test_skip(const char *lacking)
{
    report_lack(lacking);
    ++*given_up;
}

void test_add_loop(TCase *tests, const TTest *test, int start, int end)
{
    uint64_t stride = MAX(1, test_setting("PAGEWOOD_TEST_STRIDE", 1));
    uint64_t count = (uint64_t)(end - start);

    for (int i = start; i < end; i++) {
        if (lacks_requirement || (count > stride && (uint64_t)(i - start) % stride))
            never_added++;
        else
            _tcase_add_test(tests, test, 0, 0, i, i + 1);
    }
}

bool test_is_brief(void)
{
    return getenv("PAGEWOOD_TEST_STRIDE");
}

uint64_t test_setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);

    if (text && (!*text || text[strspn(text, "0123456789")])) {
        fprintf(stderr, "%s is not a number\n", name);
        abort();
    }
    return text ? strtoull(text, NULL, 10) : otherwise;
}

void test_add_large(TCase *tests, const TTest *test)
{
    if (test_is_brief())
        never_added++;
    else
        tcase_add_test(tests, test);
}

static void enter_own_directory(void)
{
    char name[] = "test-XXXXXX";

    ck_assert(chdir(root) == 0 && mkdtemp(name) && chdir(name) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    /* The build directory is on a real disk more often than /tmp is, and O_DIRECT needs one. */
    const char *parent = getenv("PAGEWOOD_TEST_DIR");
    Suite *suite = suite_create("pagewood");
    TCase *tests = tcase_create("tests");
    SRunner *runner = srunner_create(suite);

    snprintf(root, sizeof root, "%s/run-XXXXXX", parent ? parent : "/var/tmp");
    given_up =
        mmap(NULL, sizeof *given_up, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (given_up == MAP_FAILED || !mkdtemp(root)) {
        perror(root);
        return EXIT_FAILURE;
    }
    tcase_set_timeout(tests, 300);
    tcase_add_checked_fixture(tests, enter_own_directory, NULL);
    test_suite(tests);
    suite_add_tcase(suite, tests);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    int run = srunner_ntests_run(runner) - *given_up;

    printf("%d passed, %d failed, %d skipped\n", run - failed, failed, never_added + *given_up);
    srunner_free(runner);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (run == 0)
        return 77; /* Meson's "skipped" */
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
