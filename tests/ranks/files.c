/* Caches that ranks build from files, against those of one process. */
#include "ranks/portrait.h"
#include "ranks/suites.h"

#include "input/source/shards.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUDGET (32 * MIB)
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum flavour {
    DENSE,
    SPARSE,
    CATEGORICAL,
    RANKING,
    ARRAY,
    LARGE,
    FLAVOURS
} flavour;

/* The first is too small to show the types, and one has no rows. */
static const uint32_t shard_rows[] = {4, 700, 0, 60, 300};

static void write_row(FILE *file, flavour kind, uint32_t shard, uint32_t row, uint64_t *state)
{
    static const char *const towns[] = {"Oslo", "Bern", "Rome", "Kiev", "Lima", "Bonn", "Apia"};
    double x = test_uniform(state) * (shard + 1);
    uint32_t pick = (uint32_t)(test_random(state) % 3) + shard;

    if (kind == DENSE)
        fprintf(file, "%g,%g,%g,%u\n", x - shard, x, test_uniform(state) * pick, pick);
    else if (kind == SPARSE)
        fprintf(file, "%s %u:%g %u:1\n", shard == 4 ? "+1" : "-1", pick, x, 10 + 7 * pick);
    else if (kind == RANKING) /* the qids do not rise */
        fprintf(file, "%u qid:%u 1:%g\n", pick, 7 * (row / 4) + shard, x);
    else if (kind == LARGE) /* which need origins, though no one shard shows it */
        fprintf(file, "%u 0:%u 1:%u 2:%u\n", pick, 20240101 + shard,
                shard == 3 ? 20000000 + pick : 9,
                shard < 2 ? 1000000000 + 1001 * row : 1700000001 + shard);
    else if (kind == ARRAY)
        fwrite((float[]){(float)pick, (float)x, (float)row}, sizeof(float), 3, file);
    else /* `code` has only digits in most shards, and `late` is empty in most */
        fprintf(file, "class %u,%s,%s%u,%s\n", 9 - pick, towns[pick], shard == 1 ? "x" : "", pick,
                shard == 4 ? "2024-05-06" : "");
}

static void write_shards(flavour kind)
{
    static const char *const headers[FLAVOURS] = {
        [DENSE] = "y,a,w,b\n", [CATEGORICAL] = "y,town,code,late\n"};
    uint64_t state = kind;

    ck_assert_int_eq(mkdir("shards", 0777), 0);
    for (uint32_t shard = 0; shard < LENGTH_OF(shard_rows); shard++) {
        char path[32];

        snprintf(path, sizeof path, "shards/%u", shard);

        FILE *file = fopen(path, "w");

        if (headers[kind] && shard != 3)
            fputs(headers[kind], file);
        if (kind == ARRAY)
            fprintf(file,
                    "\x93NUMPY\1%c%c%c{'descr': '<f4', 'fortran_order': False, 'shape': (%4u, "
                    "3)}%57s\n",
                    0, 118, 0, shard_rows[shard], "");
        for (uint32_t row = 0; row < shard_rows[shard]; row++)
            write_row(file, kind, shard, row, &state);
        fclose(file);
    }
}

static pgw_status ingest(pgw_engine *engine, flavour kind, const char *path, pgw_dataset **dataset)
{
    static const char *const labels[FLAVOURS] = {[DENSE] = "y", [CATEGORICAL] = "y", [ARRAY] = "0"};
    pgw_file_options reading = {.label = labels[kind], .weight = kind == DENSE ? "w" : NULL};
    pgw_build_options build = {.page_rows = 128, .max_bin = 32};

    return pgw_ingest(engine, LIST("shards"), &reading, path, &build, dataset, &test_error);
}

enum {
    WHOLE,
    FOLD,
    RANGE_OF_FOLD,
    REBINNED,
    SCORED,
    FORMS
};

static void make_forms(pgw_engine *engine, flavour kind, const char *path, pgw_dataset **forms)
{
    pgw_view_options fold = {.folds = 3, .fold = 1, .seed = 5, .complement = true};
    pgw_view_options range = {.row_begin = 8, .row_end = 600, .share = 0.5};

    ASSERT_OK(ingest(engine, kind, path, &forms[WHOLE]));
    ASSERT_OK(pgw_dataset_view(forms[WHOLE], &fold, &forms[FOLD], &test_error));
    ASSERT_OK(pgw_dataset_view(forms[FOLD], &range, &forms[RANGE_OF_FOLD], &test_error));
    ASSERT_OK(pgw_dataset_rebin(forms[WHOLE], 7, &forms[REBINNED], &test_error));

    pgw_build_options like = {.reference = forms[WHOLE]};

    ASSERT_OK(pgw_ingest(engine, LIST("shards/4", "shards/1"), NULL, NULL, &like, &forms[SCORED],
                         &test_error));
}

typedef struct expectation {
    flavour kind;
    portrait forms[FORMS];
} expectation;

static void build_and_reopen(const test_rank *self)
{
    const expectation *expected = self->context;
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_dataset *forms[FORMS];
    pgw_dataset *opened;
    char path[32];

    snprintf(path, sizeof path, "cache-%u", self->size);
    make_forms(engine, expected->kind, path, forms);
    for (uint32_t form = 0; form < FORMS; form++)
        check_share(forms[form], &expected->forms[form]);
    ASSERT_OK(pgw_cache_verify(engine, path, NULL, &test_error));
    ASSERT_OK(pgw_dataset_open(engine, path, &opened, &test_error));
    ASSERT_OK(pgw_dataset_rebin(opened, 7, &forms[REBINNED], &test_error));
    check_share(forms[REBINNED], &expected->forms[REBINNED]);
    check_share(opened, &expected->forms[WHOLE]);
    test_engine_close(engine);
}

START_TEST(ranks_find_what_one_process_does)
{
    static const uint32_t sizes[] = {1, 2, 3, 6};
    pgw_engine *engine = test_engine(BUDGET);
    expectation expected = {.kind = _i};
    pgw_dataset *forms[FORMS];

    write_shards(_i);
    make_forms(engine, _i, NULL, forms);
    for (uint32_t feature = 0; feature < 3; feature++)
        ck_assert((pgw_schema_origin(pgw_dataset_info(forms[WHOLE])->schema, feature) != 0) ==
                  (_i == LARGE));
    for (uint32_t form = 0; form < FORMS; form++) {
        expected.forms[form] = take_portrait(forms[form]);
        pgw_dataset_close(forms[form]);
    }
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        test_run_ranks(sizes[i], build_and_reopen, &expected);
    for (uint32_t form = 0; form < FORMS; form++)
        free_portrait(&expected.forms[form]);
    test_engine_close(engine);
}

/* The least that the largest run can be, by trying every way to cut. */
static uint64_t best_load(const uint64_t *sizes, size_t count, uint32_t ranks)
{
    uint64_t best = count ? UINT64_MAX : 0;
    uint64_t first = 0;

    for (size_t end = 1; ranks && end <= count; end++) {
        uint64_t rest = best_load(sizes + end, count - end, ranks - 1);

        first += sizes[end - 1];
        best = MIN(best, MAX(first, rest));
    }
    return best;
}

START_TEST(shards_are_dealt_in_order_and_evenly)
{
    uint64_t state = 1;

    for (int trial = 0; trial < 500; trial++) {
        uint64_t sizes[8];
        pgw_shard files[8];
        pgw_shards shards = {.files = files, .count = 1 + test_random(&state) % 8};
        uint32_t ranks = 1 + test_random(&state) % 5;
        uint64_t load = 0;
        size_t next = 0;

        for (size_t i = 0; i < shards.count; i++)
            shards.bytes += files[i].size = sizes[i] =
                test_random(&state) % 4 * (test_random(&state) % 50);
        for (uint32_t rank = 0; rank < ranks; rank++) {
            pgw_shard_run run = pgw_shards_deal(&shards, rank, ranks);

            ASSERT(run.begin == next && (run.end > next || rank >= shards.count), "trial %d",
                   trial);
            next = run.end;
            load = MAX(load, run.bytes);
        }
        ASSERT(next == shards.count && load == best_load(sizes, next, ranks), "trial %d", trial);
    }
}

typedef struct refusal {
    const char *shards[3];
    const char *message;
} refusal;

static const refusal refusals[] = {
    {{"1 1:1\n", "1 1:1\n1 1:x\n", "1 1:1\n"}, "rank 1: b, line 2, entry: \"1:x\""},
    {{"1 qid:1 1:1\n", "", "1 qid:1 1:1\n"},
     "rank 2: c, line 1: the query group began on rank 0, and a group cannot cross ranks; cut the "
     "files where the qid changes"},
    {{"1 qid:0 1:1\n", "1 qid:5 1:1\n", "1 qid:6 1:1\n1 qid:0 1:1\n"},
     "rank 2: c, line 2: the row returns to an earlier query"},
    {{"1 qid:3 1:1\n1 qid:4 1:1\n", "1 qid:3 1:1\n", "1 qid:9 1:1\n"},
     "rank 1: b, line 1: the row returns to an earlier query"},
    {{"1 1:1\n", "1 1:1\n", "1:2 1:1\n"}, "rank 2: c, line 1, label: \"1:2\" has a weight"},
    {{"y,a\n", "y,a\n", "y,a\n"}, "the data has no rows"},
};

static void write_letters(const char *const texts[3])
{
    for (int i = 0; i < 3; i++)
        test_write_file((char[]){(char)('a' + i), '\0'}, texts[i], strlen(texts[i]));
}

static void be_refused(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_dataset *dataset;

    ASSERT_FAILS(
        pgw_ingest(engine, LIST("a", "b", "c"), NULL, "cache", NULL, &dataset, &test_error),
        PGW_ERR_INPUT, (const char *)self->context);
    test_engine_close(engine);
}

START_TEST(bad_input_on_one_rank_ends_all_and_leaves_nothing)
{
    write_letters(refusals[_i].shards);
    test_run_ranks(3, be_refused, (void *)refusals[_i].message);
    ck_assert_int_ne(access("cache", F_OK), 0);
}

#define LONG_FILE_BYTES 1200000

static bool read_slowly(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)total;
    *(uint64_t *)context = done;
    usleep(300000);
    return true;
}

static void fail_during_a_long_read(const test_rank *self)
{
    uint64_t done = 0;
    pgw_engine_options options = {.memory_bytes = BUDGET,
                                  .threads = 1,
                                  .scratch_dir = ".",
                                  .progress = self->rank == 0 ? read_slowly : NULL,
                                  .context = &done,
                                  .collective = self->table};
    pgw_dataset *dataset;
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    ASSERT_FAILS(pgw_ingest(engine, LIST("a", "b"), NULL, NULL, NULL, &dataset, &test_error),
                 PGW_ERR_INPUT, "rank 1: b, line 2");
    ck_assert_uint_lt(done, LONG_FILE_BYTES);
    test_engine_close(engine);
}

/* A reader holds back faults in its own input, and must not take another rank's for one. */
START_TEST(a_long_read_stops_for_bad_input_on_another_rank)
{
    FILE *file;

    write_letters((const char *[]){"", "1 1:1\n1 1:x\n", ""});
    file = fopen("a", "w");
    for (int row = 0; row < LONG_FILE_BYTES / 6; row++)
        fputs("1 1:1\n", file);
    fclose(file);
    test_run_ranks(2, fail_during_a_long_read, NULL);
}

static void type_late(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_dataset *dataset;

    ASSERT_OK(pgw_ingest(engine, LIST("a", "b"), NULL, NULL, NULL, &dataset, &test_error));
    ck_assert_str_eq(pgw_schema_category(pgw_dataset_info(dataset)->schema, 1, 0), "word");
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

START_TEST(a_column_that_is_typed_late_has_one_type)
{
    FILE *file;

    write_letters((const char *[]){"x,late\n", "2,word\n", "3,4.5\n"});
    file = fopen("a", "a");
    for (int row = 0; row < 50000; row++)
        fputs("1,\n", file);
    fclose(file);
    test_run_ranks(2, type_late, NULL);
    test_run_ranks(3, be_refused, "rank 2: the values of column \"late\" differ in type");
}

static void differ(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_build_options build = {.max_bin = 16 + self->rank};
    pgw_file_options reading = {.drop_unlabeled = self->rank};
    pgw_dataset *dataset;

    ASSERT_FAILS(pgw_ingest(engine, LIST("shards"), NULL, NULL, &build, &dataset, &test_error),
                 PGW_ERR_INPUT, "the ranks differ in their options");
    ASSERT_FAILS(pgw_ingest(engine, LIST("shards"), &reading, NULL, NULL, &dataset, &test_error),
                 PGW_ERR_INPUT, "the ranks differ in their options for reading files");
    ASSERT_FAILS(pgw_ingest(engine, LIST(self->rank ? "shards/1" : "shards"), NULL, NULL, NULL,
                            &dataset, &test_error),
                 PGW_ERR_INPUT, "the ranks differ in the names or sizes of the input files");
    ASSERT_FAILS(pgw_ingest(engine, LIST("-"), NULL, NULL, NULL, &dataset, &test_error),
                 PGW_ERR_ARGUMENT, "not standard input");
    ASSERT_FAILS(ingest(engine, SPARSE, "shards", &dataset), PGW_ERR_FOREIGN, "is left alone");
    test_engine_close(engine);
}

START_TEST(ranks_must_be_asked_for_the_same_build)
{
    write_shards(SPARSE);
    test_run_ranks(2, differ, NULL);
}

static void build_at(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(ingest(engine, SPARSE, self->context, &dataset));
    if (self->size > 1) {
        ASSERT_FAILS(pgw_writer_amend(dataset, NULL, &writer, &test_error), PGW_ERR_INPUT,
                     "a cache of several ranks cannot be amended");
        ASSERT_FAILS(pgw_writer_append(dataset, NULL, &writer, &test_error), PGW_ERR_INPUT,
                     "a cache of several ranks cannot be appended to");
        ASSERT_FAILS(pgw_dataset_recut(dataset, &(pgw_dataset *){NULL}, &test_error), PGW_ERR_INPUT,
                     "a cache of several ranks cannot be cut afresh");
    }
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static void fail_to_open(const test_rank *self)
{
    const char *const *path_and_message = self->context;
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    pgw_dataset *dataset;

    ASSERT_FAILS(pgw_dataset_open(engine, path_and_message[0], &dataset, &test_error),
                 PGW_ERR_INPUT, path_and_message[1]);
    test_engine_close(engine);
}

#define FAILS_TO_OPEN(ranks, ...) test_run_ranks(ranks, fail_to_open, (void *)LIST(__VA_ARGS__))

START_TEST(only_the_shares_of_one_build_open_together)
{
    write_shards(SPARSE);
    test_run_ranks(1, build_at, "lone");
    test_run_ranks(3, build_at, "first");
    test_run_ranks(3, build_at, "second");
    ck_assert(pgw_is_cache("first") && !pgw_is_cache("shards"));

    FAILS_TO_OPEN(1, "first", "first was built by 3 ranks, and cannot be opened by 1");
    FAILS_TO_OPEN(1, "first/rank-1", "was built by 3 ranks");
    FAILS_TO_OPEN(2, "first", "first was built by 3 ranks, and cannot be opened by 2");
    FAILS_TO_OPEN(4, "first", "first was built by 3 ranks, and cannot be opened by 4");
    FAILS_TO_OPEN(2, "lone", "lone is the cache of one process, not of 2 ranks");
    ck_assert_int_eq(rename("first/rank-2", "away"), 0);
    FAILS_TO_OPEN(3, "first", "rank 2: first does not have this rank's share");
    ck_assert_int_eq(rename("second/rank-2", "first/rank-2"), 0);
    FAILS_TO_OPEN(3, "first", "the ranks differ in the builds");
}

/* The context is NULL if the cache should be reused, and otherwise why it is not. */
static void ingest_again(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    const char *why = self->context;
    pgw_dataset *dataset;
    pgw_dataset *fresh;

    ASSERT_OK(ingest(engine, SPARSE, "cache", &dataset));
    ASSERT_OK(ingest(engine, SPARSE, NULL, &fresh));

    const pgw_info *info = pgw_dataset_info(dataset);
    portrait taken[] = {take_portrait(dataset), take_portrait(fresh)};

    ck_assert_int_eq(info->reused, !why);
    if (why && self->rank == 0)
        ck_assert_str_eq(info->why_rebuilt, why);
    ck_assert(taken[0].common == taken[1].common && taken[0].rows == taken[1].rows);
    ck_assert_mem_eq(taken[0].by_row, taken[1].by_row, taken[0].rows * sizeof(uint64_t));
    free_portrait(&taken[0]);
    free_portrait(&taken[1]);
    pgw_dataset_close(dataset);
    pgw_dataset_close(fresh);
    test_engine_close(engine);
}

START_TEST(all_ranks_reuse_their_shares_or_none_does)
{
    write_shards(SPARSE);
    test_run_ranks(3, build_at, "cache");
    test_run_ranks(3, ingest_again, NULL);

    size_t size;
    char *text = test_read_file("shards/4", &size);

    text[0] = '-';
    test_write_file("shards/4", text, size);
    test_run_ranks(3, build_at, "third");
    test_run_ranks(3, ingest_again, "shards/4 has changed");
    ck_assert_int_eq(rename("cache/rank-1", "away"), 0);
    test_run_ranks(3, ingest_again, "rank 1 had no share of it");
    ck_assert(rename("cache/rank-1", "gone") == 0 && rename("third/rank-1", "cache/rank-1") == 0);
    test_run_ranks(3, ingest_again, "its shares were from different builds");
    test_run_ranks(2, ingest_again, "the old one was the share of rank 0 among 3");
    test_run_ranks(2, ingest_again, NULL);
    free(text);
}

/* A file is one row, whose value is the number that ends its path. */
static pgw_status push_number(void *ends, pgw_writer *writer, const char *path,
                              const pgw_file_options *options, pgw_error *error)
{
    float value = path ? (float)(path[strlen(path) - 1] - '0') : 0;

    (void)options;
    *(uint32_t *)ends += !path;
    return path ? pgw_writer_push(writer, &(pgw_batch){1, 1, .values = &value}, error) : PGW_OK;
}

static void ingest_numbers(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    const char *names[] = {"one", "one", "another"};
    uint32_t ends = 0;

    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        pgw_file_options options = {
            .read = push_number, .read_context = &ends, .reader_name = names[i]};
        pgw_dataset *dataset;

        ASSERT_OK(
            pgw_ingest(engine, LIST("shards"), &options, "cache", NULL, &dataset, &test_error));

        const pgw_info *info = pgw_dataset_info(dataset);

        ck_assert_uint_eq(info->all_rows, LENGTH_OF(shard_rows));
        ck_assert_uint_eq(info->cuts->offsets[1], LENGTH_OF(shard_rows));
        ck_assert(info->reused == (i == 1));
        pgw_dataset_close(dataset);
    }
    ck_assert_uint_eq(ends, 2);
    pgw_engine_close(engine);
}

START_TEST(a_callers_reader_gets_each_file_once)
{
    write_shards(DENSE);
    test_run_ranks(1 + 3 * (uint32_t)_i, ingest_numbers, NULL);
}

void add_file_tests(TCase *tests)
{
    tcase_add_loop_test(tests, ranks_find_what_one_process_does, 0, FLAVOURS);
    tcase_add_loop_test(tests, a_callers_reader_gets_each_file_once, 0, 3);
    tcase_add_test(tests, shards_are_dealt_in_order_and_evenly);
    tcase_add_loop_test(tests, bad_input_on_one_rank_ends_all_and_leaves_nothing, 0,
                        LENGTH_OF(refusals));
    tcase_add_test(tests, a_long_read_stops_for_bad_input_on_another_rank);
    tcase_add_test(tests, a_column_that_is_typed_late_has_one_type);
    tcase_add_test(tests, ranks_must_be_asked_for_the_same_build);
    tcase_add_test(tests, all_ranks_reuse_their_shares_or_none_does);
    tcase_add_test(tests, only_the_shares_of_one_build_open_together);
}
