/* The life of a cache that is striped over several disks. */
#include "caches.h"

#include "dataset/fixture.h"
#include "dataset/table/pieces.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROWS 90000 /* whose raw values reach all three disks, in pages that straddle them */
#define BUILD "ingest 1.csv --label y --page-rows 7000 "
#define STRIPED BUILD "-o cache --disks b,c "

static size_t count_matches(const char *pattern, uint64_t *bytes)
{
    glob_t found = {0};
    struct stat file;

    glob(pattern, 0, NULL, &found);

    size_t count = found.gl_pathc;

    for (size_t i = 0; bytes && i < count; i++)
        *bytes += stat(found.gl_pathv[i], &file) == 0 ? (uint64_t)file.st_size : 0;
    globfree(&found);
    return count;
}

static size_t count_pieces(void)
{
    return count_matches("[bc]/*", NULL);
}

static void expect_no_strays(void)
{
    ck_assert_uint_eq(count_pieces(), count_matches("cache/*.disk*", NULL));
}

static void make_striped(void)
{
    shell("mkdir b c");
    write_table("1.csv", ROWS, 1);
    write_table("2.csv", ROWS / 2, 2);
    RUN(STRIPED);
    ck_assert_uint_eq(count_pieces(), 6);
}

static void expect_same_model(const char *cache, const char *other)
{
    RUN("verify %s", cache);
    RUN(TRAIN "%s -o one.json", cache);
    RUN(TRAIN "%s -o other.json", other);
    ck_assert(same_files("one.json", "other.json"));
}

START_TEST(every_change_keeps_to_the_disks_and_gives_the_plain_cache_s_model)
{
    static const char *const changes[] = {
        "ingest 2.csv --append -o",
        "train --rounds 1 --max-bin 16 -o model.json",
        "recut",
        "scan --kind ellpack",
        "verify --repair",
    };

    make_striped();
    RUN(BUILD "-o plain");
    expect_same_model("cache", "plain");
    for (size_t i = 0; i < LENGTH_OF(changes); i++) {
        RUN("%s cache --io %s", changes[i], i % 2 ? "threads" : "auto");
        RUN("%s plain", changes[i]);
        expect_same_model("cache", "plain");
        expect_no_strays();
    }

    uint64_t bytes[3] = {0};

    count_matches("plain/sparse*.pages", &bytes[0]);
    count_matches("b/*sparse*", &bytes[1]);
    count_matches("c/*sparse*", &bytes[2]);
    ck_assert(bytes[1] > bytes[0] / 4 && bytes[2] > bytes[0] / 5);
    RUN("drop cache sparse");
    expect_no_strays();
    RUN("remove cache");
    ck_assert(count_pieces() == 0 && access("cache", F_OK) != 0);
}

START_TEST(other_disks_make_a_rebuild_which_leaves_nothing_behind)
{
    make_striped();
    run_expect(0, "is reused", BUILD "-o cache --disks ./b/,\"$PWD\"/c");
    run_expect(0, "that was forced", STRIPED "--force");
    expect_no_strays();
    run_expect(0, "had other --disks", BUILD "-o cache --disks c");
    ck_assert(count_pieces() == 3 && count_matches("c/*", NULL) == 3);

    uint64_t before = hash_tree("c");

    run_expect(1, "absent: No such file", BUILD "-o cache --disks c,absent");
    run_expect(1, "absent: No such file", BUILD "-o new --disks absent");
    run_expect(2, "up to 15", BUILD "-o new --disks b,b,b,b,b,b,b,b,b,b,b,b,b,b,b,b");
    run_expect(2, "leave out --disks", APPEND "2.csv --disks b");
    run_expect(1, "a name that a cache uses", TRAIN "cache -o cache/ghist-9.disk1.pages");
    ck_assert(hash_tree("c") == before && access("new", F_OK) != 0);
    run_expect(0, "had other --disks", BUILD "-o cache");
    ck_assert_uint_eq(count_pieces(), 0);
}

START_TEST(a_missing_swapped_or_stale_disk_is_an_error)
{
    make_striped();
    shell("mv c away");
    run_expect(1, "is missing from its disk", TRAIN "cache -o model.json");
    run_expect(1, "sparse-1.disk2.pages is missing", "verify cache --repair");
    shell("mv b c && mv away b");
    run_expect(1, "is missing from its disk", "info cache");
    shell("mv b away && mv c b && mv away c && cp -r b old");
    RUN("verify cache");

    RUN(APPEND "2.csv");
    shell("mv b new && mv old b");
    run_expect(1, "lies past the end", TRAIN "cache -o model.json");
    shell("mv b old && mv new b && printf x >>b/$(ls b | grep sparse)");
    run_expect(1, "goes on past its last page", "verify cache");
    shell("truncate -s -1 b/*sparse* && rm c/*ghist*");
    RUN("verify cache --repair");
    expect_no_strays();
    shell("cd cache && cp sparse-1.disk1.pages x && cat sparse-1.disk2.pages >sparse-1.disk1.pages"
          "&& cat x >>sparse-1.disk1.pages");
    run_expect(1, "checksum", "scan cache --kind sparse");
    RUN(STRIPED "--force");
    expect_no_strays();
}

START_TEST(nothing_done_to_a_copy_harms_the_original)
{
    static const char *const copies[] = {"cp -a cache copy", "cp -al cache copy",
                                         "cp -rL cache copy"};

    make_striped();

    uint64_t before[] = {hash_tree("b"), hash_tree("c")};

    shell(copies[_i]);
    expect_same_model("copy", "cache");
    run_expect(0, _i == 2 ? NULL : "no longer uses", "ingest 2.csv --append -o copy");
    ck_assert_uint_eq(count_pieces(), _i == 2 ? 6 : 12);
    RUN("verify copy");
    RUN("remove copy");
    shell(copies[_i]);
    RUN("remove copy");
    ck_assert(hash_tree("b") == before[0] && hash_tree("c") == before[1]);
    RUN("verify cache");
}

START_TEST(a_cache_and_its_disks_may_move)
{
    make_striped();
    shell("mv cache moved && mv c d && cd moved && for link in *.disk2.pages;"
          "do ln -sf ../d/$(basename $(readlink $link)) $link; done");
    RUN("ingest 2.csv --append -o moved");
    ck_assert_uint_eq(count_matches("d/*-1.disk2.pages", NULL), 3); /* grown in place */
    RUN("recut moved");
    ck_assert_uint_eq(count_matches("d/*", NULL), 3);
    RUN("remove moved");
    ck_assert_uint_eq(count_matches("[bd]/*", NULL), 0);
}

START_TEST(a_build_tells_of_what_an_earlier_cache_has_left)
{
    make_striped();
    shell("mv cache moved");
    run_expect(0, "once no cache links to them, remove", STRIPED);
    RUN("verify moved");
    RUN("remove moved");
    RUN(STRIPED "--force");
    ck_assert_ptr_null(strstr(ran.err, "earlier cache"));
    expect_no_strays();
}

START_TEST(only_a_cache_s_own_files_are_removed)
{
    make_striped();
    run_expect(1, "is not a Pagewood cache", "remove b");
    run_expect(1, "No such file", "remove absent");
    shell("echo mine >cache/notes && echo spoilt >cache/pagewood.manifest");
    run_expect(0, "other files", "remove cache");
    ck_assert(count_pieces() == 0 && count_matches("cache/*", NULL) == 1);

    shell("mkdir ranks");
    for (int rank = 0; rank < 2; rank++) {
        RUN(STRIPED "-o share");
        shell(rank ? "mv share ranks/rank-1" : "mv share ranks/rank-0");
    }
    RUN("remove ranks");
    ck_assert(count_pieces() == 0 && access("ranks", F_OK) != 0);
}

START_TEST(scratch_files_are_striped_unless_they_have_a_place)
{
    static const char *const disks[] = {"b", "c", NULL};
    const char *path = _i % 2 ? "cache" : NULL;
    const char *scratch = _i == 1 ? NULL : ".";
    table data = table_noise(30000, 8, 0.1);
    pgw_engine *engine;
    pgw_store *store;

    shell("mkdir b c");
    ASSERT_OK(pgw_engine_open(&(pgw_engine_options){16 * MIB, 2, .scratch_dir = scratch}, &engine,
                              &test_error));

    pgw_dataset *dataset = build(engine, &data, (recipe){path, .options.disks = disks});

    check_dataset(dataset, &data);
    ASSERT_OK(pgw_directory_store(&dataset->table->directory, NULL, PGW_KIND_STATE,
                                  PGW_ACCESS_CREATE, 1, &store, &test_error));
    ck_assert_uint_eq(store->file.opened, path && scratch ? 1 : 3);
    ck_assert(path || count_pieces() == 0);
    pgw_store_release(store);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

/* The archive is never made again. Its stripes have 4 KiB, and its links are relative. */
START_TEST(a_cache_of_format_3_opens_whole)
{
    shell("tar -xozf \"$PAGEWOOD_FORMAT_3\"");
    RUN("ingest rows.csv -o plain --label y --page-rows 400");
    expect_same_model("cache", "plain");
    RUN("predict one.json cache -o one.txt");
    RUN("predict one.json rows.csv -o other.txt");
    ck_assert(same_files("one.txt", "other.txt"));
    write_table("2.csv", 700, 2);
    RUN(APPEND "2.csv");
    RUN("verify cache");
    shell("test $(od -An -j8 -N1 -tu1 cache/pagewood.manifest) = 3");
    shell("test $(od -An -j8 -N1 -tu1 plain/pagewood.manifest) = 1");
}

void test_suite(TCase *tests)
{
    tcase_add_test(tests, every_change_keeps_to_the_disks_and_gives_the_plain_cache_s_model);
    tcase_add_test(tests, other_disks_make_a_rebuild_which_leaves_nothing_behind);
    tcase_add_test(tests, a_missing_swapped_or_stale_disk_is_an_error);
    tcase_add_loop_test(tests, nothing_done_to_a_copy_harms_the_original, 0, 3);
    tcase_add_test(tests, a_cache_and_its_disks_may_move);
    tcase_add_test(tests, a_build_tells_of_what_an_earlier_cache_has_left);
    tcase_add_test(tests, only_a_cache_s_own_files_are_removed);
    tcase_add_loop_test(tests, scratch_files_are_striped_unless_they_have_a_place, 0, 4);
    tcase_add_test(tests, a_cache_of_format_3_opens_whole);
}
