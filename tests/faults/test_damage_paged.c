/*
 * Damage at any moment of a run whose budget keeps it reading: while pages are read ahead by
 * several threads, the validation set is scored, and row state goes to disk and back.
 */
#include "faults/attempt.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROWS = 60000,
    PAGE_ROWS = 2000,
    CASES = 4, /* for each victim */
};

/* NULL stands for row state, whose files have no names. */
static const char *const victims[] = {"cache/ghist-1.pages",  "cache/label-1.pages",
                                      "cache/weight-1.pages", "valid/ghist-1.pages",
                                      "valid/label-1.pages",  NULL};

typedef struct mishap {
    const char *victim;
    bool truncates;
    uint64_t seed;
    uint64_t call; /* of the progress callback, at which it happens; 0: never */
    uint64_t calls;
} mishap;

static void harm(mishap *self, const char *path)
{
    int fd = open(path, O_RDWR);
    off_t at = (off_t)(test_random(&self->seed) % (uint64_t)lseek(fd, 0, SEEK_END));
    uint8_t byte;

    ck_assert_int_eq(pread(fd, &byte, 1, at), 1);
    byte ^= 1 << test_random(&self->seed) % 8;
    ck_assert(self->truncates ? ftruncate(fd, at) == 0 : pwrite(fd, &byte, 1, at) == 1);
    close(fd);
}

/* Our nameless files in the working directory, but for the model's trees, which are small. */
static void harm_row_state(mishap *self)
{
    char *here = getcwd(NULL, 0);
    glob_t open_files = {0};
    struct stat file;

    ASSERT(glob("/proc/self/fd/*", 0, NULL, &open_files) == 0, "cannot list the open files");
    for (char **path = open_files.gl_pathv; *path; path++) {
        char target[PATH_MAX] = "";

        if (readlink(*path, target, sizeof target - 1) > 0 && strstr(target, here) == target &&
            stat(*path, &file) == 0 && file.st_nlink == 0 && file.st_size >= ROWS)
            harm(self, *path);
    }
    globfree(&open_files);
    free(here);
}

/* Row state is harmed again and again, as much of it is overwritten before it is read. */
static bool strike(void *context, const char *stage, uint64_t done, uint64_t total)
{
    mishap *self = context;

    (void)stage, (void)done, (void)total;
    self->calls++;
    if (self->victim && self->calls == self->call)
        harm(self, self->victim);
    if (!self->victim && self->call && self->calls >= self->call)
        harm_row_state(self);
    return true;
}

static pgw_status train(uint64_t budget, mishap *during, const char *path)
{
    pgw_engine_options machine = {budget, 2, .scratch_dir = ".", .progress = strike,
                                  .context = during};
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 2);
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_model *model;

    ASSERT_OK(pgw_engine_open(&machine, &engine, &test_error));
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_dataset_open(engine, "valid", &options.valid, &test_error));
    options.early_stopping = options.rounds; /* so that the file has the validation set's score */
    options.path = path;

    pgw_status status = pgw_train(dataset, &options, &model, &test_error);

    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    return status;
}

/* Returns whether the run was stopped. It leaves the right model or none. */
static bool check_run(uint64_t budget, mishap during, const char *right_model)
{
    size_t size;
    char *sound = during.victim ? test_read_file(during.victim, &size) : NULL;
    uint64_t seed = during.seed;
    pgw_status status = train(budget, &during, "model");

    if (status == PGW_OK) {
        char *model = test_read_file("model", NULL);

        ck_assert_msg(strcmp(model, right_model) == 0, "seed %ju: another model", seed);
        free(model);
    } else {
        ck_assert_msg(status == PGW_ERR_DAMAGED && strstr(test_error.message, ": page ") &&
                          strstr(test_error.message, during.victim ? during.victim : "scratch"),
                      "seed %ju: %s", seed, test_error.message);
    }
    ck_assert_int_eq(unlink("model") == 0, status == PGW_OK);
    if (sound)
        test_write_file(during.victim, sound, size);
    free(sound);
    return status != PGW_OK;
}

START_TEST(damage_at_any_moment_gives_the_right_model_or_its_name)
{
    matrix data = mixed_data(ROWS, 8, PGW_SOFTPROB, true, 1);
    mishap none = {0};

    write_cache(&data, "cache", PAGE_ROWS, ROWS);
    write_valid(&data, PAGE_ROWS);
    matrix_free(&data);

    uint64_t budget = least_budget("cache", options_for(PGW_SOFTPROB, 2, 2), 2) + 128 * KIB;

    ASSERT_OK(train(budget, &none, "right"));

    char *right_model = test_read_file("right", NULL);

    for (size_t i = 0; i < LENGTH_OF(victims); i++) {
        int stopped = 0;

        for (uint64_t j = 0; j < (test_is_brief() ? 1 : CASES); j++) {
            mishap during = {victims[i], (i + j) % 2, i * CASES + j,
                             .call = none.calls * (j + 1) / (CASES + 1)};

            stopped += check_run(budget, during, right_model);
        }
        ck_assert_msg(stopped > 0, "no run met the damage to victim %zu", i);
    }
    free(right_model);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, damage_at_any_moment_gives_the_right_model_or_its_name);
}
