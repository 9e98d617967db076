/*
 * Runs the program that $PAGEWOOD names. Its arguments are written as for a shell, and may redirect
 * its streams; otherwise it reads nothing and writes to the files "stdout" and "stderr".
 */
#ifndef PGW_TESTS_CLI_RUN_H
#define PGW_TESTS_CLI_RUN_H

#include "support/support.h"

#include <jansson.h>

/* What the last run did. The next run replaces all of it. */
extern struct run_result {
    int status; /* 128 and up for a signal */
    char *out;
    char *err;
    json_t *json; /* NULL unless `out` is JSON */
    uint64_t peak_rss_bytes;
} ran;

/* Shell commands that come before each run, such as "ulimit -n 20;". */
extern const char *run_prelude;

pid_t run_start(const char *format, ...) PGW_PRINTF(1, 2);
void run_wait(pid_t child);

/* Sends a signal, and requires the command to end within a second, as interrupted. */
void run_stop(pid_t child, int signal_number);

double monotonic_now(void); /* in seconds */

/* Runs to the end, and requires this status and, unless NULL, this text on standard error. */
void run_expect(int status, const char *message, const char *format, ...) PGW_PRINTF(3, 4);
#define RUN(...) run_expect(0, NULL, __VA_ARGS__)

/* The value at a path such as "rounds/0/passes" in the last run's JSON; it must be there. */
json_t *result(const char *path);
double number(const char *path);

/* Runs a shell command, which must succeed. */
void shell(const char *line);

void write_text(const char *path, const char *text);
bool same_files(const char *path, const char *other);

/* The events of this name in a trace, which must be JSON. */
size_t count_events(const char *path, const char *name);

/* Covers the names, types and contents of all that is in a directory. */
uint64_t hash_tree(const char *directory);

/* Whether two model files differ in more than what they say of their options and data. */
bool other_trees(const char *path, const char *other);

/* A table with the header y,a,b,town: y is 0 or 1, and follows the others; b is often missing. */
void write_table(const char *path, uint32_t rows, uint64_t seed);

/* The "pagewood" object of a model file of any format, for json_decref; NULL if it is not JSON. */
json_t *load_own_object(const char *path);

#endif
