/* When `ingest` reuses a cache, when it rebuilds one, and when it must leave one alone. */
#include "caches.h"

#include "dataset/fixture.h"
#include "dataset/format/change.h"
#include "dataset/table/pieces.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(a_cache_is_reused_while_its_inputs_have_the_same_contents)
{
    ck_assert_int_eq(mkdir("days", 0777), 0);
    write_table("days/1.csv", 150, 1);
    write_table("days/2.csv", 150, 2);
    usleep(30000); /* so that their times settle the matter */
    RUN(INGEST "days");
    expect_reuse("days --threads 1 --memory 64M");
    shell("touch days/1.csv && cp -r days copy");
    RUN(INGEST "copy --json");
    ck_assert(json_is_true(result("reused")));

    change_a_label("days/2.csv");
    expect_rebuild("days", "days/2.csv has changed");
    write_table("days/3.csv", 10, 3);
    expect_rebuild("days", "days/3.csv is a new input");
    ck_assert_int_eq(unlink("days/1.csv"), 0);
    expect_rebuild("days", "days/1.csv is no longer an input");
    expect_rebuild("days/3.csv days/2.csv", "another order");
    run_expect(0, "that was forced", INGEST "days/3.csv days/2.csv --force");
    for (int i = 0; i < 2; i++)
        run_expect(0, "standard input can be read only once", INGEST "- <days/2.csv");
    expect_rebuild("days/2.csv", "read from a pipe or standard input");
}
END_TEST

START_TEST(other_options_and_changes_to_the_cache_make_it_stale)
{
    write_table("table.csv", 150, 1);
    write_table("other.csv", 150, 2);
    RUN(INGEST "table.csv");
    expect_reuse("table.csv --max-bin 256");
    expect_rebuild("table.csv --ignore a,b", "ignore was not set and is now \"a,b\"");
    expect_rebuild("table.csv --no-raw", "ignore was \"a,b\" and is now not set");
    expect_rebuild("table.csv", "what is kept was \"bins alone\"");

    RUN(TRAIN "cache --max-bin 8 -o model");
    expect_reuse("table.csv");
    RUN("drop cache label");
    expect_rebuild("table.csv", "its \"label\" has been dropped");

    RUN("ingest other.csv -o ref --label y");
    expect_rebuild("table.csv --ref ref", "the reference is new");
    RUN("ingest other.csv -o ref --label y --max-bin 8");
    expect_rebuild("table.csv --ref ref", "the reference has changed");
}
END_TEST

START_TEST(only_force_replaces_amendments)
{
    write_table("1.csv", 150, 1);
    write_table("2.csv", 150, 2);
    RUN(INGEST "1.csv");

    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset = open_cache(engine, "cache");
    pgw_dataset *amended;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_amend(dataset, NULL, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &(pgw_batch){150, .labels = (float[150]){1}}, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &amended, &test_error));
    pgw_writer_close(writer);
    ck_assert(pgw_dataset_info(amended)->amended && !pgw_dataset_info(dataset)->amended);
    ck_assert(pgw_dataset_info(amended)->fingerprint != pgw_dataset_info(dataset)->fingerprint);
    pgw_dataset_close(amended);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    if (_i & 1)
        RUN(APPEND "2.csv");
    if (_i & 2)
        RUN("recut cache");
    expect_refusal(INGEST "1.csv", "amended with");
    expect_refusal(INGEST "1.csv 2.csv --max-bin 8", "amended with");
    engine = test_engine(32 * MIB);
    ASSERT_FAILS(pgw_writer_open(engine, "cache", NULL, &writer, &test_error), PGW_ERR_INPUT,
                 "amended with");
    test_engine_close(engine);
    RUN(INGEST "1.csv --force");
    RUN("recut cache");
    expect_rebuild("1.csv", "cut afresh");
}
END_TEST

START_TEST(outputs_and_a_cache_keep_out_of_each_other_s_names)
{
    static const char *const names[] = {"ghist-7.pages", "table-2.index", "pagewood.growing",
                                        "pagewood.lock", "pagewood.manifest.new"};

    write_table("1.csv", 120, 1);
    write_table("2.csv", 120, 2);
    RUN(INGEST "1.csv");
    RUN(TRAIN "cache -o cache/model.json");
    shell("ln -s cache/pagewood.lock link");
    run_expect(1, "a name that a cache uses", TRAIN "cache -o link");
    run_expect(1, "a name that a cache uses", TRAIN "cache -o pagewood.lock");
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        static const char *const uses[] = {TRAIN "cache -o", "predict cache/model.json cache -o",
                                           "scan cache --trace", "ingest 2.csv -o"};

        for (size_t j = 0; j < LENGTH_OF(uses); j++)
            run_expect(1, "a name that a cache uses", "%s cache/%s", uses[j], names[i]);
    }

    shell(
        "cd cache && for name in ghist-7.pages table-2.index qid-1.pages; do cp model.json $name; "
        "done");
    RUN(APPEND "2.csv");
    RUN("recut cache");
    RUN(INGEST "1.csv --force");
    expect_reuse("1.csv");
    RUN("verify cache");
    shell(
        "cd cache && for name in ghist-7.pages table-2.index qid-1.pages; do cmp model.json $name "
        "|| exit 1; done");
}
END_TEST

/* In one process, the edit follows the build within a tick of the file system's clock or two. */
START_TEST(an_edit_right_after_the_build_is_noticed)
{
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset;

    for (int label = 0; label < 10; label++) {
        char text[] = "y,a\n?,1\n";

        text[4] = (char)('0' + label);
        write_text("table.csv", text);
        for (int again = 0; again < 2; again++) {
            ASSERT_OK(pgw_ingest(engine, (const char *[]){"table.csv", NULL},
                                 &(pgw_file_options){.label = "y"}, "cache", NULL, &dataset,
                                 &test_error));
            ck_assert_float_eq(pgw_dataset_info(dataset)->label_max, (float)label);
            ck_assert(pgw_dataset_info(dataset)->reused == again);
            pgw_dataset_close(dataset);
        }
    }
    test_engine_close(engine);
}
END_TEST

/* Only the first write to a mapped page moves the file's times. */
START_TEST(an_edit_through_a_mapping_is_noticed)
{
    write_text("table.csv", "y,a\n0,1\n");

    int fd = open("table.csv", O_RDWR);
    char *text = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    ck_assert(text != MAP_FAILED && close(fd) == 0);
    text[4] = '1';
    usleep(30000);
    RUN(INGEST "table.csv");
    text[4] = '2';
    ck_assert_int_eq(munmap(text, 8), 0);
    expect_rebuild("table.csv", "table.csv has changed");
}
END_TEST

static bool add_a_line(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    if (!*(bool *)context)
        shell("echo 1,2,3,Ulm >>table.csv");
    return *(bool *)context = true;
}

START_TEST(a_file_that_changes_while_it_is_read_is_refused)
{
    bool added = false;
    pgw_engine *engine;
    pgw_dataset *dataset;

    write_table("table.csv", 500, 1);
    ASSERT_OK(
        pgw_engine_open(&(pgw_engine_options){32 * MIB, .progress = add_a_line, .context = &added},
                        &engine, &test_error));
    ASSERT_FAILS(pgw_ingest(engine, (const char *[]){"table.csv", NULL}, NULL, "cache", NULL,
                            &dataset, &test_error),
                 PGW_ERR_INPUT, "table.csv has changed while");
    test_engine_close(engine);
}
END_TEST

#define FORMAT_1_OPTIONS "--weight w --qid q --base-margin m --ignore id --missing '?' --max-bin 16"

/* test_format_1.c describes the archive. Those options made its cache "built". */
START_TEST(caches_of_format_1_still_serve)
{
    static const char *const kinds[] = {"sparse", "ghist"};

    shell("tar -xozf \"$PAGEWOOD_FORMAT_1\" && mv built cache");
    /* Its rules have since been mended, so a copy is built anew. */
    shell("cp -r cache copy");
    run_expect(0, "the revision of Pagewood's rules was 1",
               "ingest -o copy --label y --page-rows 100 0.csv " FORMAT_1_OPTIONS);
    RUN(APPEND "1.csv");
    RUN("predict model.json cache -o now.txt");
    ck_assert(same_files("now.txt", "predictions.txt"));

    shell("rm -r cache && mv grown cache && sed 's/;/; /' 1.csv >spaced.csv");
    RUN("verify cache");
    expect_refusal(APPEND "0.csv", "0.csv is in the cache already");
    expect_refusal(APPEND "spaced.csv", "as rows 150 to 209");
    for (size_t i = 0; i < LENGTH_OF(kinds); i++) {
        RUN("drop cache %s", kinds[i]);
        RUN("predict model.json cache -o now.txt");
        ck_assert(same_files("now.txt", "predictions.txt"));
    }
}
END_TEST

static void add_later_option(void)
{
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset = open_cache(engine, "cache");
    pgw_settings *settings = &dataset->table->history.settings;
    pgw_change change;

    ASSERT_OK(pgw_settings_add(engine, settings, "time_zone", "UTC", &test_error));
    ASSERT_OK(pgw_change_amend(&change, dataset, &test_error));
    ASSERT_OK(pgw_change_put(&change, dataset, PGW_PART_TABLE, &test_error));
    ASSERT_OK(pgw_change_publish(&change, &test_error));
    pgw_change_end(&change);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static void raise_format(void)
{
    size_t size;
    char *bytes = test_read_file("cache/" PGW_MANIFEST_NAME, &size);

    bytes[8] = 4;
    memcpy(bytes + size - 8, &(uint64_t){pgw_hash(bytes, size - 8, 0)}, 8);
    test_write_file("cache/" PGW_MANIFEST_NAME, bytes, size);
    free(bytes);
}

START_TEST(what_a_later_release_wrote_is_not_misread_or_lost)
{
    write_table("1.csv", 120, 1);
    write_table("2.csv", 120, 2);
    RUN(INGEST "1.csv");
    add_later_option();
    RUN(TRAIN "cache -o model");
    shell("cp -r cache copy");
    RUN("recut copy");
    run_expect(1, "built with \"time_zone\", an option of a newer",
               "ingest 2.csv -o copy --append");
    expect_rebuild("1.csv", "had \"time_zone\", an option of a newer");

    RUN(APPEND "2.csv");
    raise_format();
    expect_refusal(INGEST "1.csv", "from a newer Pagewood; this one reads format 3. --force");
    RUN(INGEST "1.csv --force");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, a_cache_is_reused_while_its_inputs_have_the_same_contents);
    tcase_add_test(tests, other_options_and_changes_to_the_cache_make_it_stale);
    tcase_add_loop_test(tests, only_force_replaces_amendments, 0, 4);
    tcase_add_test(tests, outputs_and_a_cache_keep_out_of_each_other_s_names);
    tcase_add_test(tests, an_edit_right_after_the_build_is_noticed);
    tcase_add_test(tests, an_edit_through_a_mapping_is_noticed);
    tcase_add_test(tests, a_file_that_changes_while_it_is_read_is_refused);
    tcase_add_test(tests, caches_of_format_1_still_serve);
    tcase_add_test(tests, what_a_later_release_wrote_is_not_misread_or_lost);
}
