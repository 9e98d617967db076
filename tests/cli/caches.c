#include "caches.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void expect_reuse(const char *arguments)
{
    uint64_t before = hash_tree("cache");

    run_expect(0, "/cache is up to date", INGEST "%s", arguments);
    ck_assert_uint_eq(hash_tree("cache"), before);
}

void expect_rebuild(const char *arguments, const char *reason)
{
    RUN(INGEST "%s --json", arguments);

    const char *why = json_string_value(result("why_rebuilt"));

    ck_assert_msg(why && strstr(why, reason) && json_is_false(result("reused")), "%s", ran.out);
    expect_reuse(arguments);
}

void expect_refusal(const char *command, const char *message)
{
    uint64_t before = hash_tree("cache");

    run_expect(1, message, "%s", command);
    ck_assert_uint_eq(hash_tree("cache"), before);
}

void change_a_label(const char *path)
{
    char *text = test_read_file(path, NULL);
    char *label = strchr(text, '\n') + 1;
    int fd = open(path, O_WRONLY);
    struct stat file;

    *label ^= 1;
    ck_assert(fstat(fd, &file) == 0 && pwrite(fd, label, 1, label - text) == 1);
    ck_assert(futimens(fd, (struct timespec[]){file.st_atim, file.st_mtim}) == 0 && close(fd) == 0);
    free(text);
}
