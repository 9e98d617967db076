/* What -o replaces, and what it leaves alone. */
#include "cli/run.h"
#include "confine.h"

#include <fcntl.h>
#include <pagewood/plumbing.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    INGEST = 1,
    TRAIN = 2,
    PREDICT = 4,
    ALL = INGEST | TRAIN | PREDICT
};

/* A command that began to read "broken.gz" would fail with another message. */
static const char *const commands[] = {"ingest broken.gz", "train broken.gz",
                                       "predict own/model broken.gz"};

static const struct {
    const char *path;
    unsigned refusers;
    const char *message;
} refusals[] = {
    {"own/notes", ALL, "is left alone"},
    {"own/link-to-notes", ALL, "is left alone"},
    {"own/xgboost.json", TRAIN, "not a model that Pagewood wrote"},
    {"own/numbers", PREDICT, "not marked as Pagewood's predictions"},
    {"own/folder", INGEST, "not a Pagewood cache"},
    {"own/link-to-folder", INGEST, "not a Pagewood cache"},
    {"own/hidden", INGEST, "not a Pagewood cache"},
    {"own/folder", TRAIN | PREDICT, "Is a directory"},
    {"own/cache", TRAIN | PREDICT, "Is a directory"},
    {"own/cache/pagewood.manifest", ALL, "is left alone"},
    {"own/link-to-nothing", ALL, "own/link-to-nothing"},
    {"own/notes/inside", ALL, "Not a directory"},
    {"own/model", INGEST, "not a Pagewood cache"},
    {"own/lines", INGEST | TRAIN, "is left alone"},
    {"own/protected", TRAIN, "Permission denied"},
    {"own/shut/new", ALL, "Permission denied"},
};

static void make_own_results(void)
{
    ck_assert_int_eq(mkdir("own", 0777), 0);
    write_table("own/table.csv", 300, 1);
    RUN("ingest own/table.csv --label y -o own/cache");
    RUN("train own/cache --rounds 2 -o own/model");
    RUN("predict own/model own/cache -o own/lines");
}

static void copy_file(const char *from, const char *to)
{
    char *text = test_read_file(from, NULL);

    write_text(to, text);
    free(text);
}

START_TEST(what_is_not_ours_is_refused_before_the_work)
{
    ck_assert(mkdir("own/folder", 0777) == 0 && mkdir("own/hidden", 0777) == 0 &&
              mkdir("own/shut", 0555) == 0);
    write_text("broken.gz", "\x1f\x8b is all of gzip that it has");
    write_text("own/notes", "mine\n");
    write_text("own/xgboost.json", "{\"learner\":{},\"version\":[3,0,0]}");
    write_text("own/folder/label-1.pages", "named as a cache's file is\n");
    write_text("own/hidden/.profile", "mine\n");
    copy_file("own/lines", "own/numbers");
    copy_file("own/model", "own/protected");
    ck_assert(chmod("own/protected", 0444) == 0 && symlink("notes", "own/link-to-notes") == 0 &&
              symlink("folder", "own/link-to-folder") == 0 &&
              symlink("nothing", "own/link-to-nothing") == 0);
    drop_privileges();

    uint64_t before = hash_tree("own");

    for (size_t i = 0; i < LENGTH_OF(refusals); i++) {
        if (!(refusals[i].refusers & 1U << _i))
            continue;
        run_expect(1, refusals[i].message, "%s -o %s", commands[_i], refusals[i].path);
        ck_assert_msg(hash_tree("own") == before, "-o %s changed a file", refusals[i].path);
    }
}

static pgw_status write_and_intrude(void *context, FILE *file, const char *name, pgw_error *error)
{
    (void)context, (void)error;
    fputs("ours\n", file);
    write_text(name, "mine\n");
    return PGW_OK;
}

START_TEST(what_is_put_there_during_the_work_is_left_alone)
{
    const char *path = _i ? "own/lines" : "own/new";

    ASSERT_FAILS(pgw_output_write(path, write_and_intrude, NULL, &test_error), PGW_ERR_FOREIGN,
                 "meanwhile");

    char *text = test_read_file(path, NULL);

    ck_assert_str_eq(text, "mine\n");
    free(text);
}
END_TEST

START_TEST(an_input_is_never_the_output)
{
    ck_assert(link("own/lines", "own/twin") == 0 && symlink("model", "own/link") == 0 &&
              mkdir("own/shards", 0777) == 0);
    copy_file("own/table.csv", "own/shards/0.csv");

    uint64_t before = hash_tree("own");

    run_expect(1, "is left alone", "ingest own/table.csv -o own/table.csv");
    run_expect(1, "is left alone", "ingest own/shards -o own/shards");
    run_expect(2, "a cache already", "ingest own/cache -o own/cache");
    run_expect(2, "needs a directory", "ingest own/table.csv -o -");
    run_expect(1, "is left alone", "train own/shards --label y -o own/shards/0.csv");
    run_expect(1, "is left alone", "train - --label y -o own/table.csv <own/table.csv");
    run_expect(2, "is an input", "train own/cache --valid own/table.csv -o own/table.csv");
    run_expect(2, "is an input", "predict own/model own/cache -o own/link");
    run_expect(2, "is an input", "predict own/model own/lines -o own/twin");
    run_expect(2, "is an input", "predict own/model own/table.csv -o /dev/stdout >>own/table.csv");
    ck_assert(hash_tree("own") == before);
}

START_TEST(a_cache_is_replaced_around_a_users_files)
{
    static const char *const kept[] = {"own/cache/table.csv", "own/cache/ghist-1.pages.bak",
                                       "own/cache/label-01.index", "own/cache/notes-1.pages"};

    for (size_t i = 0; i < LENGTH_OF(kept); i++)
        copy_file("own/table.csv", kept[i]);
    RUN("ingest own/cache/table.csv --label y -o own/cache --force");
    RUN("drop own/cache ghist");
    ck_assert_int_ne(access("own/cache/sparse-1.pages", F_OK), 0);
    for (size_t i = 0; i < LENGTH_OF(kept); i++)
        ck_assert(same_files("own/table.csv", kept[i]));
}

START_TEST(a_new_file_system_takes_a_cache)
{
    ck_assert(mkdir("disk", 0777) == 0 && mkdir("disk/lost+found", 0700) == 0);
    RUN("ingest own/table.csv --label y -o disk");
    RUN("verify disk");
    ck_assert_int_eq(access("disk/lost+found", F_OK), 0);
}

START_TEST(a_link_to_our_own_stays_and_so_does_the_mode)
{
    struct stat file;

    ck_assert(symlink("own/model", "model") == 0 && symlink("own/cache", "cache") == 0 &&
              chmod("own/model", 0640) == 0);
    write_text("empty", "");
    RUN("ingest own/table.csv --label y --max-bin 9 -o cache");
    RUN("train own/cache --rounds 1 -o model");
    RUN("train own/table.csv --label y --max-bin 9 --rounds 1 -o empty");
    ck_assert(same_files("own/model", "empty"));
    ck_assert(lstat("model", &file) == 0 && S_ISLNK(file.st_mode));
    ck_assert(lstat("cache", &file) == 0 && S_ISLNK(file.st_mode));
    ck_assert(stat("model", &file) == 0 && (file.st_mode & 0777) == 0640);
}

START_TEST(predictions_replace_only_untouched_predictions)
{
    /* Without extended attributes none can be marked. */
    if (setxattr("own/table.csv", "user.test", "", 0, 0) != 0) {
        run_expect(1, "remove it", "predict own/model own/cache -o own/lines");
        test_skip("extended attributes");
        return;
    }
    RUN("predict own/model own/cache --json -o own/lines");
    RUN("predict own/model own/cache --json >expected");
    ck_assert(same_files("own/lines", "expected"));

    write_text("own/lines", "edited\n");
    run_expect(1, "remove it", "predict own/model own/cache -o own/lines");
    write_text("log", "mine\n");
    RUN("predict own/model own/cache -o /dev/stdout >>log");
    run_expect(1, "remove it", "predict own/model own/cache -o log");
}

START_TEST(streams_are_written_in_place)
{
    const char *command = _i ? "predict own/model own/cache" : "train own/cache --rounds 2";
    char *expected = test_read_file(_i ? "own/lines" : "own/model", NULL);
    struct stat file;

    RUN("%s -o /dev/stdout | cat", command);
    ck_assert(strcmp(ran.out, expected) == 0);
    RUN("%s -o /dev/fd/5 5>&1 >/dev/null", command);
    ck_assert(strcmp(ran.out, expected) == 0);
    RUN("%s -o /dev/null --json >/dev/null", command);
    run_expect(1, "Bad file descriptor", "%s -o /dev/fd/5 5<own/table.csv", command);
    run_expect(1, "Bad file descriptor", "%s -o /dev/fd/3 3>&- 4>&-", command);
    run_expect(1, "Bad file descriptor", "%s -o /dev/fd/4 3>&- 4>&-", command);
    if (!_i) {
        run_expect(2, "cannot share", "%s -o /dev/stdout --json", command);
        run_expect(2, "not a regular file", "%s -o /dev/stdout --checkpoint 1", command);
        run_expect(2, "not a regular file", "%s -o /dev/stdout --resume", command);
    }

    write_text("log", "mine\n");
    RUN("%s -o /dev/stdout >>log", command);

    char *log = test_read_file("log", NULL);

    ck_assert(strncmp(log, "mine\n", 5) == 0 && strcmp(log + 5, expected) == 0);

    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    RUN("%s -o pipe --quiet | timeout 20 cat pipe", command);
    ck_assert(strcmp(ran.out, expected) == 0);
    ck_assert(stat("pipe", &file) == 0 && S_ISFIFO(file.st_mode));
    free(log);
    free(expected);
}

/* Without a ring, the first files that a command opens would take the streams' numbers. */
START_TEST(what_is_printed_to_a_closed_stream_lands_in_no_file)
{
    static const char *const closings[] = {">&-", "<&- >&-", ">&- 2>&-", "<&- >&- 2>&-"};

    for (size_t i = 0; i < LENGTH_OF(closings); i++) {
        run_expect(1, NULL, "train own/cache --rounds 2 --checkpoint 1 --io threads -o model %s",
                   closings[i]);
        ck_assert_msg(same_files("model", "own/model"), "another model with %s", closings[i]);
    }
    run_expect(1, "cannot read standard input", "ingest - --io threads -o cache <&-");
}

START_TEST(a_mounted_file_is_refused_before_the_work)
{
    mount_tmpfs("ram", MIB);
    write_text("ram/model", "");
    ck_assert_int_eq(mount("own/model", "ram/model", NULL, MS_BIND, NULL), 0);
    run_expect(1, "is a mount point", "train own/cache --rounds 1 -o ram/model");
    ck_assert_str_eq(ran.out, "");
}

START_TEST(a_draft_is_removed_only_once_its_writer_is_gone)
{
    int draft = open("own/.model.pagewood-new", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    uint64_t before = hash_tree("own");

    ck_assert_int_eq(flock(draft, LOCK_EX), 0);
    run_expect(1, "/own/model is being written", "train own/cache --rounds 1 -o own/model");
    ck_assert(hash_tree("own") == before);
    close(draft);
    RUN("train own/cache --rounds 1 -o own/model");
    ck_assert_int_ne(access("own/.model.pagewood-new", F_OK), 0);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_own_results, NULL);
    tcase_add_test(tests, predictions_replace_only_untouched_predictions);
    tcase_add_test(tests, a_draft_is_removed_only_once_its_writer_is_gone);
    test_require(!test_is_brief(), "the full set");
    tcase_add_loop_test(tests, what_is_not_ours_is_refused_before_the_work, 0, LENGTH_OF(commands));
    tcase_add_loop_test(tests, what_is_put_there_during_the_work_is_left_alone, 0, 2);
    tcase_add_test(tests, an_input_is_never_the_output);
    tcase_add_test(tests, a_cache_is_replaced_around_a_users_files);
    tcase_add_test(tests, a_new_file_system_takes_a_cache);
    tcase_add_test(tests, a_link_to_our_own_stays_and_so_does_the_mode);
    tcase_add_loop_test(tests, streams_are_written_in_place, 0, 2);
    tcase_add_test(tests, what_is_printed_to_a_closed_stream_lands_in_no_file);
    test_require(can_mount_tmpfs(), "private mounts");
    tcase_add_test(tests, a_mounted_file_is_refused_before_the_work);
}
