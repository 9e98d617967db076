/* What the tests of reuse and of appends share. Each works on "cache". */
#ifndef PGW_TESTS_CLI_CACHES_H
#define PGW_TESTS_CLI_CACHES_H

#include "run.h"

#define INGEST "ingest -o cache --label y --page-rows 100 "
#define APPEND "ingest -o cache --append "
#define TRAIN "train --rounds 3 --max-depth 3 "

void expect_reuse(const char *arguments);

/* What has been rebuilt is then up to date. */
void expect_rebuild(const char *arguments, const char *reason);

/* The cache stays as it was. */
void expect_refusal(const char *command, const char *message);

/* Keeps the size, the inode and the time of modification. */
void change_a_label(const char *path);

#endif
