#include "run.h"

#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STOP_SECONDS (SANITIZED ? 5 : 1)

struct run_result ran;
const char *run_prelude = "";

static char command[4096];

static pid_t start(const char *format, va_list arguments)
{
    int length = snprintf(
        command, sizeof command,
        "exec </dev/null >stdout 2>stderr; export TMPDIR=.; %s exec \"$PAGEWOOD\" ", run_prelude);
    char *words[] = {"sh", "-c", command, NULL};
    pid_t child;

    /* Tests run side by side, where a thread that spins holds up the one that it waits for. */
    setenv("OMP_WAIT_POLICY", "passive", 0);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrong, once a file is built twice */
    vsnprintf(command + length, sizeof command - (size_t)length, format, arguments);
    ck_assert_int_eq(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ), 0);
    return child;
}

pid_t run_start(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    pid_t child = start(format, arguments);

    va_end(arguments);
    return child;
}

void run_wait(pid_t child)
{
    struct rusage usage;
    int status;

    ck_assert_int_eq(wait4(child, &status, 0, &usage), child);
    free(ran.out);
    free(ran.err);
    json_decref(ran.json);
    ran.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    ran.out = test_read_file("stdout", NULL);
    ran.err = test_read_file("stderr", NULL);
    ran.json = json_loads(ran.out, JSON_REJECT_DUPLICATES, NULL);
    ran.peak_rss_bytes = (uint64_t)usage.ru_maxrss * KIB;

    /* A sanitizer exits with 1, as an expected failure does. */
    ck_assert_msg(!strstr(ran.err, "Sanitizer") && !strstr(ran.err, "runtime error"), "%s: %.2000s",
                  command, ran.err);
}

double monotonic_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void run_stop(pid_t child, int signal_number)
{
    double start = monotonic_now();

    ck_assert_int_eq(kill(child, signal_number), 0);
    run_wait(child);
    ck_assert_double_lt(monotonic_now() - start, STOP_SECONDS);
    ck_assert_int_eq(ran.status, 1);
    ck_assert_ptr_nonnull(strstr(ran.err, "interrupted"));
}

void run_expect(int status, const char *message, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    run_wait(start(format, arguments));
    va_end(arguments);
    ck_assert_msg(ran.status == status && (!message || strstr(ran.err, message)),
                  "%s: status %d: %.2000s", command, ran.status, ran.err);
}

json_t *result(const char *path)
{
    json_t *value = ran.json;

    for (const char *rest = path; *rest;) {
        size_t length = strcspn(rest, "/");

        value = json_is_array(value) ? json_array_get(value, strtoul(rest, NULL, 10))
                                     : json_object_getn(value, rest, length);
        rest += length + (rest[length] == '/');
    }
    ck_assert_msg(value, "no %s in %.2000s", path, ran.out);
    return value;
}

double number(const char *path)
{
    ck_assert_msg(json_is_number(result(path)), "%s is not a number", path);
    return json_number_value(result(path));
}

void shell(const char *line)
{
    ck_assert_int_eq(system(line), 0); /* NOLINT(cert-env33-c) */
}

void write_text(const char *path, const char *text)
{
    test_write_file(path, text, strlen(text));
}

static bool same_from(const char *start, const char *path, const char *other)
{
    char *text = test_read_file(path, NULL);
    char *other_text = test_read_file(other, NULL);
    bool same = strcmp(strstr(text, start), strstr(other_text, start)) == 0;

    free(text);
    free(other_text);
    return same;
}

bool same_files(const char *path, const char *other)
{
    return same_from("", path, other);
}

static uint64_t tree_hash;

static int hash_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    uint64_t hash = pgw_hash(path, strlen(path), file->st_mode & S_IFMT);

    (void)type, (void)walk;
    if (S_ISREG(file->st_mode)) {
        size_t length;
        char *bytes = test_read_file(path, &length);

        hash = pgw_hash(bytes, length, hash);
        free(bytes);
    }
    tree_hash += hash; /* a sum, as the order of a listing may change */
    return 0;
}

uint64_t hash_tree(const char *directory)
{
    tree_hash = 0;
    ck_assert_int_eq(nftw(directory, hash_entry, 8, FTW_PHYS), 0);
    return tree_hash;
}

bool other_trees(const char *path, const char *other)
{
    return !same_from("\"objective\":{", path, other);
}

size_t count_events(const char *path, const char *name)
{
    json_error_t fault;
    json_t *trace = json_load_file(path, 0, &fault);
    json_t *events = json_object_get(trace, "traceEvents");
    size_t count = 0;

    ck_assert_msg(trace, "%s", fault.text);
    for (size_t i = 0; i < json_array_size(events); i++)
        count +=
            !strcmp(json_string_value(json_object_get(json_array_get(events, i), "name")), name);
    json_decref(trace);
    return count;
}

void write_table(const char *path, uint32_t rows, uint64_t seed)
{
    static const char *const towns[] = {"Ulm", "Bern", "Oslo", "Graz", "Lyon", "Pisa"};
    FILE *file = fopen(path, "w");

    ck_assert_ptr_nonnull(file);
    fputs("y,a,b,town\n", file);
    for (uint32_t row = 0; row < rows; row++) {
        float a = test_normal(&seed);
        float b = test_normal(&seed);
        uint64_t town = test_random(&seed) % 6;

        fprintf(file, "%d,%.4f,", a + b / 2 + (town % 2 ? 1 : -1) > test_normal(&seed) / 2, a);
        if (row % 5)
            fprintf(file, "%.4f", b);
        fprintf(file, ",%s\n", towns[town]);
    }
    ck_assert_int_eq(fclose(file), 0);
}

json_t *load_own_object(const char *path)
{
    json_t *model = json_load_file(path, 0, NULL);
    json_t *own = json_incref(json_object_get(model, "pagewood"));
    const char *text;

    if (json_unpack(model, "{s{s{ss}}}", "learner", "attributes", "pagewood", &text) == 0)
        own = json_loads(text, 0, NULL);
    json_decref(model);
    return own;
}
