#include "input/table.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#define ROWS 200000

/* `mode` is zlib's: "w" compresses, "wT" does not, and "a" adds a gzip member. */
static void write_rows(const char *path, const char *mode)
{
    gzFile file = gzopen(path, mode);

    for (uint32_t i = 0; i < ROWS; i++)
        gzprintf(file, "%u,%u\n", i, i % 7);
    gzclose(file);
}

static void assert_rows(uint32_t copies)
{
    ck_assert_uint_eq(result.entries, 2 * copies * ROWS);
    for (size_t copy = 0; copy < copies; copy++)
        for (size_t i = 0; i < ROWS; i++)
            ASSERT(result.values[2 * (copy * ROWS + i)] == (float)i, "row %zu", i);
}

static off_t size_of(const char *path)
{
    struct stat file;

    ck_assert_int_eq(stat(path, &file), 0);
    return file.st_size;
}

START_TEST(gzip_members_and_plain_files_are_joined)
{
    write_rows("packed", "w1");
    write_rows("packed", "a1");
    write_rows("plain", "wT");
    ASSERT_OK(READ(.paths = LIST("packed", "plain")));
    assert_rows(3);
    ck_assert_uint_eq(result.progress_total, size_of("packed") + size_of("plain"));
    ck_assert_uint_eq(result.progress_done, result.progress_total);
}
END_TEST

START_TEST(broken_gzip_is_refused)
{
    size_t size;

    write_rows("whole", "w1");

    char *bytes = test_read_file("whole", &size);
    const size_t cuts[] = {5, 100, size / 2, size - 1};

    for (size_t i = 0; i < LENGTH_OF(cuts); i++) {
        test_write_file("data", bytes, cuts[i]);
        ASSERT_FAILS(READ(), PGW_ERR_INPUT, "data: the gzip data is truncated");
    }
    bytes[size - 6] ^= 1; /* in the checksum */
    test_write_file("data", bytes, size);
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "data: the gzip data is damaged");
    free(bytes);
}
END_TEST

static void write_changed(const char *bytes, size_t size, size_t at, const char *change,
                          size_t count)
{
    char *copy = calloc(1, size + count);

    memcpy(copy, bytes, size);
    memcpy(copy + at, change, count);
    test_write_file("data", copy, MAX(size, at + count));
    free(copy);
}

START_TEST(only_members_follow_a_gzip_member)
{
    static const char zeros[40000];
    size_t size;

    write_rows("whole", "w1");
    write_rows("whole", "a1");

    char *bytes = test_read_file("whole", &size);
    const struct {
        size_t at;
        const char *change;
        size_t count;
    } harms[] = {{size / 2, "\x1E", 1}, {size / 2 + 1, "\x8A", 1}, {size / 2, zeros, sizeof zeros},
                 {size, "\x1F", 1},     {size, "1,2\n", 4},        {size, "\0\0\0!", 4}};

    for (size_t i = 0; i < LENGTH_OF(harms); i++) {
        write_changed(bytes, size, harms[i].at, harms[i].change, harms[i].count);
        ASSERT_FAILS(READ(), PGW_ERR_INPUT, "bytes is not gzip");
    }
    write_changed(bytes, size, size, zeros, sizeof zeros);
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "if those zeros are only padding, truncate it");
    write_changed(bytes, size, size, zeros, 0);
    ASSERT_OK(READ());
    assert_rows(2);
    free(bytes);
}
END_TEST

static void ignore_signal(int number)
{
    (void)number;
}

/* The writer is late to open the pipe, and then pauses in the middle of the gzip magic. */
START_TEST(signals_and_pauses_do_not_end_a_pipe)
{
    struct sigaction without_restart = {.sa_handler = ignore_signal};
    size_t size;

    write_rows("whole", _i % 2 ? "w1" : "wT");
    ck_assert(mkfifo("pipe", 0600) == 0 && sigaction(SIGUSR1, &without_restart, NULL) == 0);

    char *bytes = test_read_file("whole", &size);
    pid_t writer = fork();

    for (int fd = -1, step = 0; writer == 0; step++) {
        usleep(2000);
        kill(getppid(), SIGUSR1);
        if (step == 10 && ((fd = open("pipe", O_WRONLY)) < 0 || write(fd, bytes, 1) != 1))
            _exit(1);
        if (step == 20)
            _exit(write(fd, bytes + 1, size - 1) < 0);
    }
    if (_i >= 2) {
        int fd = (int)TEMP_FAILURE_RETRY(open("pipe", O_RDONLY));

        ck_assert(fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && dup2(fd, STDIN_FILENO) == STDIN_FILENO);
    }
    ASSERT_OK(READ(.paths = LIST(_i >= 2 ? "-" : "pipe")));
    assert_rows(1);
    ck_assert_int_eq(waitpid(writer, NULL, 0), writer);
    free(bytes);
}
END_TEST

START_TEST(a_file_is_not_read_twice)
{
    ck_assert_int_eq(mkdir("shards", 0700), 0);
    write_text("shards/1", "a\n1\n");
    write_text("shards/2", "a\n1\n");
    ASSERT_OK(READ(.paths = LIST("shards")));
    ASSERT_FAILS(READ(.paths = LIST("shards", "./shards/1")), PGW_ERR_INPUT, "read twice");
    ck_assert_int_eq(symlink("2", "shards/latest"), 0);
    ASSERT_FAILS(READ(.paths = LIST("shards")), PGW_ERR_INPUT, "read twice");
}
END_TEST

START_TEST(pipes_are_read_once)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);

    pid_t writer = fork();

    if (writer == 0) {
        write_rows("pipe", _i ? "w1" : "wT");
        _exit(0);
    }
    if (_i)
        ck_assert_ptr_nonnull(freopen("pipe", "r", stdin));
    ASSERT_OK(READ(.paths = LIST(_i ? "-" : "pipe")));
    assert_rows(1);
    ck_assert(result.progress_total == 0 && result.progress_done > 0);
    ck_assert_int_eq(waitpid(writer, NULL, 0), writer);
}
END_TEST

START_TEST(folders_are_read_in_natural_order)
{
    ck_assert_int_eq(mkdir("shards", 0700), 0);
    write_text("shards/_SUCCESS", "x");
    write_text("shards/.part-2.crc", "x");
    ASSERT_FAILS(READ(.paths = LIST("shards")), PGW_ERR_INPUT, "shards has no data files");

    write_text("shards/part-10", "a\n10\n");
    write_text("shards/part-2", "a\n2\n");
    write_text("shards/part-1", "");
    write_text("shards/part-3", "\n");
    ASSERT_ROWS("a\n0\n", "2 | 10 | 0", .paths = LIST("shards/", "data"));

    ck_assert_int_eq(mkdir("shards/old", 0700), 0);
    ASSERT_FAILS(READ(.paths = LIST("shards")), PGW_ERR_INPUT, "shards/old is a folder within");
}
END_TEST

START_TEST(unreadable_inputs_are_named)
{
    ASSERT_FAILS(READ(.paths = LIST("absent")), PGW_ERR_IO, "cannot read absent: No such file");
    ASSERT_REFUSED("\xEF\xBB\xBF\r\n", "no rows: data is empty");
    ASSERT_REFUSED("PAR1\x15\x04",
                   "data is a Parquet file; read it with Pagewood's Python package");
    ASSERT_REFUSED("\xFF\xFEy", "data is UTF-16 text");
    ASSERT_REFUSED("1,2\n", "data is delimited text, but `format` asks for a .npy array",
                   .options.format = PGW_FORMAT_NPY);
    write_text("sparse", "1 1:1\n");
    ASSERT_REFUSED("1,2\n", "sparse is LIBSVM text, but the first file is delimited text",
                   .paths = LIST("data", "sparse"));
    test_write_file("data", "a\0,\0", 4);
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "data is neither");
}
END_TEST

START_TEST(other_encodings_are_named_and_never_guessed)
{
    static const char utf16[] = "\xFF\xFE"
                                "a\0\t\0b\0\r\0\n\0"
                                "1\0\t\0\x3D\xD8\x00\xDE";

    ASSERT_REFUSED("a,b\n1,caf\xE9 \x80\n", "line 2, column 1 (\"b\"): \"caf\\xe9 \\x80\" is not "
                                            "UTF-8 text; name the file's encoding with `encoding`");
    ASSERT_ROWS("a,b\n1,caf\xE9 \x80\n", "1,<café €>", .options.encoding = "windows-1252");
    ASSERT_REFUSED("a,b\n1,x\n2,\x81\n", "data, line 3: the text is not windows-1252",
                   .options.encoding = "windows-1252");
    ASSERT_FAILS(READ(.options.encoding = "klingon"), PGW_ERR_ARGUMENT, "no encoding \"klingon\"");

    test_write_file("data", utf16, sizeof utf16 - 1);
    ASSERT_OK(READ(.options.encoding = "UTF-16"));
    ck_assert_str_eq(rows_text(), "1,<\U0001F600>");
    test_write_file("data", utf16, sizeof utf16 - 2);
    ASSERT_FAILS(READ(.options.encoding = "UTF-16"), PGW_ERR_INPUT,
                 "line 2: the text is not UTF-16");
}
END_TEST

START_TEST(characters_may_straddle_reads)
{
    gzFile file = gzopen("data", "w1");

    /* Lines of five bytes, with a character of two. */
    for (uint32_t i = 0; i < ROWS; i++)
        gzputs(file, "1,\x93\xFA\n");
    gzflush(file, Z_FINISH);
    ASSERT_OK(READ(.options.encoding = "SHIFT_JIS"));
    ck_assert(result.rows == ROWS && pgw_schema_categories(result.schema, 1) == 1);
    ck_assert_str_eq(pgw_schema_category(result.schema, 1, 0), "日");
    gzputs(file, "1,\x93\n");
    gzclose(file);
    ASSERT_FAILS(READ(.options.encoding = "SHIFT_JIS"), PGW_ERR_INPUT,
                 "line 200001: the text is not");
}
END_TEST

START_TEST(any_progress_report_can_cancel)
{
    uint32_t report = 1;

    write_rows("data", "wT");
    for (; READ(.cancel_at = report) != PGW_OK; report++)
        ck_assert_int_eq(test_error.status, PGW_ERR_CANCELLED);
    ck_assert_uint_gt(report, size_of("data") / (256 * KIB));
    ck_assert_uint_eq(result.reports_left, 1);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, gzip_members_and_plain_files_are_joined);
    tcase_add_test(tests, broken_gzip_is_refused);
    tcase_add_test(tests, only_members_follow_a_gzip_member);
    tcase_add_loop_test(tests, signals_and_pauses_do_not_end_a_pipe, 0, 4);
    tcase_add_test(tests, a_file_is_not_read_twice);
    tcase_add_loop_test(tests, pipes_are_read_once, 0, 2);
    tcase_add_test(tests, folders_are_read_in_natural_order);
    tcase_add_test(tests, unreadable_inputs_are_named);
    tcase_add_test(tests, other_encodings_are_named_and_never_guessed);
    tcase_add_test(tests, characters_may_straddle_reads);
    tcase_add_test(tests, any_progress_report_can_cancel);
}
