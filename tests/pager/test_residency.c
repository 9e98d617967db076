/* What the pager keeps, reads ahead, compresses and spills, as its counters show. */
#include "dataset/fixture.h"

#include "pager/pager.h"

#include <sys/resource.h>

enum {
    PAGE_ROWS = 4096,
    FEATURES = 63
}; /* a raw page of about 1 MiB */

/* A raw cache of `pages` equal pages of noise, with none of them in memory. */
static pgw_dataset *open_noise(pgw_engine *engine, uint32_t pages)
{
    table data = table_noise(PAGE_ROWS, FEATURES, 0);
    pgw_build_options options = {.page_rows = PAGE_ROWS, .raw_only = true};
    pgw_engine *builder = test_engine(16 * MIB);
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(builder, "cache", &options, &writer, &test_error));
    for (uint32_t page = 0; page < pages; page++)
        ASSERT_OK(push_table(writer, &data, (recipe){0}));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    test_engine_close(builder);
    table_free(&data);
    return open_cache(engine, "cache");
}

START_TEST(lz4_is_used_only_where_it_pays)
{
    table data = table_noise(3 * PAGE_ROWS, FEATURES, 0);
    uint64_t raw_bytes = data.rows * FEATURES * sizeof(float);
    /* Noise; values of which lz4 would save a half; values of which it saves nearly all. */
    uint64_t noisy = (uint64_t[]){1024, 512, 16}[_i];
    pgw_engine *engine = test_engine(16 * MIB);

    for (uint64_t i = 0; i < data.rows * FEATURES; i++)
        data.values[i] = i % 1024 < noisy ? data.values[i] : 1;
    build_cache(&data, (recipe){.path = "cache", .options = {.page_rows = PAGE_ROWS}});

    pgw_dataset *dataset = open_cache(engine, "cache");
    const pgw_info *info = pgw_dataset_info(dataset);

    if (noisy < 512)
        ck_assert_uint_lt(info->disk_bytes[PGW_KIND_SPARSE], raw_bytes / 10);
    else
        ck_assert_uint_ge(info->disk_bytes[PGW_KIND_SPARSE], raw_bytes);
    ck_assert_uint_ge(info->memory_bytes[PGW_KIND_SPARSE], raw_bytes);
    check_dataset(dataset, &data);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

/* The last page is not a multiple of 8 rows, and the second has one label of a third value. */
START_TEST(binary_labels_take_a_bit_each_and_leave_memory_first)
{
    const uint64_t budget = 12 * MIB;
    table data = table_noise(30 * 65536 + 4099, 1, 0);
    pgw_engine *engine = test_engine(budget);

    for (uint64_t row = 0; row < data.rows; row++)
        data.labels[row] = data.values[row] < 0.5F ? -1 : 1;
    data.labels[2 * 65536 - 1] = 0;
    build_cache(&data, (recipe){.path = "cache"});

    pgw_dataset *dataset = open_cache(engine, "cache");
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){PGW_KIND_SPARSE, .labels = true});
    uint64_t label_bytes = pgw_dataset_info(dataset)->disk_bytes[PGW_KIND_METADATA];

    ck_assert_uint_le(label_bytes, 30 * 12 * KIB + 256 * KIB);
    measure_pass(engine, iter);
    measure_pass(engine, iter);
    ck_assert_uint_le(measure_pass(engine, iter).bytes_read, label_bytes);
    pgw_iter_close(iter);
    check_dataset(dataset, &data);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

START_TEST(prefetch_is_bounded_in_bytes)
{
    pgw_engine *engine = test_engine(64 * MIB);
    pgw_dataset *dataset = open_noise(engine, 32);
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_SPARSE});
    uint64_t page_bytes = pgw_dataset_info(dataset)->page_bytes_max[PGW_KIND_SPARSE];
    uint64_t before = stats_of(engine).used_bytes;

    ck_assert_ptr_nonnull(next_page(iter));

    uint64_t ahead = stats_of(engine).used_bytes - before - page_bytes;

    ck_assert_uint_ge(ahead, 2 * page_bytes);
    ck_assert_uint_le(ahead, pgw_pager_queue_bytes(engine) + page_bytes + 4 * KIB);
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_SPARSE], 1);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

/* Walks a pass, and notes which pages were in memory. */
static void note_hits(pgw_engine *engine, pgw_iter *iter, bool *hit)
{
    uint64_t hits = stats_of(engine).hits[PGW_KIND_SPARSE];

    for (const pgw_page *page; (page = next_page(iter));) {
        hit[page->index] = stats_of(engine).hits[PGW_KIND_SPARSE] > hits;
        hits += hit[page->index];
    }
}

START_TEST(the_resident_set_is_large_stable_and_spread)
{
    enum {
        PAGES = 224,
        STRETCH = 32
    };
    const uint64_t budget = 128 * MIB;
    pgw_engine *engine = test_engine(budget);
    pgw_dataset *dataset = open_noise(engine, PAGES);
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_SPARSE});
    uint64_t cache_bytes = pgw_dataset_info(dataset)->disk_bytes[PGW_KIND_SPARSE];
    bool earlier[PAGES] = {0};
    bool later[PAGES] = {0};
    int changed = 0;
    int resident = 0;

    ck_assert_uint_eq(measure_pass(engine, iter).bytes_read, cache_bytes);
    ck_assert_uint_le(measure_pass(engine, iter).bytes_read, cache_bytes - budget * 8 / 10);
    note_hits(engine, iter, earlier);
    note_hits(engine, iter, later);
    for (int page = 0; page < PAGES; page++) {
        changed += earlier[page] != later[page];
        resident += later[page];
    }
    ck_assert_int_le(changed, 4);
    for (int first = 0; first < PAGES; first += STRETCH) {
        int here = 0;

        for (int page = first; page < first + STRETCH; page++)
            here += later[page];
        ck_assert_double_eq_tol(here, (double)resident * STRETCH / PAGES, 4);
    }
    ck_assert_uint_le(measure_pass(engine, iter).bytes_read, cache_bytes - budget * 8 / 10);
    ck_assert_uint_le(stats_of(engine).peak_bytes, budget);

    /* Resident pages give way to an allocation. */
    void *memory;

    ASSERT_OK(pgw_alloc(engine, &memory, 120, MIB, "histograms", &test_error));
    ck_assert_uint_le(stats_of(engine).peak_bytes, budget);
    pgw_free(memory);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

enum {
    STATE_WORDS = 32,
    STATE_PAGES = 16
}; /* 16 MiB in all */

/* Pass `number` finds what the one before it left, and leaves its own mark. */
static pgw_status mark_state(pgw_iter *iter, uint64_t number)
{
    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(iter, &page, &test_error));
        if (!page)
            return PGW_OK;

        uint64_t *words = page->states[1];

        ASSERT((uintptr_t)words % 64 == 0, "row state is not aligned");
        for (uint64_t i = 0; i < (uint64_t)page->rows * STATE_WORDS; i++) {
            uint64_t step = page->base_row * STATE_WORDS + i + 1;

            ASSERT(words[i] == number * step, "pass %ju, page %ju is wrong", number, page->index);
            words[i] += step;
        }
    }
}

static pgw_iter *open_with_state(pgw_dataset *dataset)
{
    pgw_iter_options options = {.kind = PGW_KIND_SPARSE, .writes[1] = true};

    ASSERT_OK(pgw_state_create(dataset, STATE_WORDS * 8, &options.states[1], &test_error));

    pgw_iter *iter = open_iter(dataset, options);

    pgw_state_close(options.states[1]);
    return iter;
}

START_TEST(row_state_spills_only_when_it_must_and_comes_back)
{
    uint64_t budget = (uint64_t[]){3, 10, 64}[_i] * MIB;
    bool fits = budget == 64 * MIB;
    pgw_engine *engine = test_engine(budget);
    pgw_dataset *dataset = open_noise(engine, STATE_PAGES);
    pgw_iter *iter = open_with_state(dataset);

    for (uint64_t pass = 0; pass < 4; pass++)
        ASSERT_OK(mark_state(iter, pass));
    ck_assert(fits == (stats_of(engine).bytes_written == 0));
    ck_assert(fits == (stats_of(engine).fetches[PGW_KIND_STATE] == 0));
    ck_assert_uint_le(stats_of(engine).peak_bytes, budget);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;

    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

START_TEST(a_failed_spill_is_an_error_and_never_wrong_state)
{
    pgw_engine *engine = test_engine(6 * MIB);
    pgw_dataset *dataset = open_noise(engine, STATE_PAGES);
    pgw_iter *iter = open_with_state(dataset);

    limit_file_size(2 * MIB);

    pgw_status status = mark_state(iter, 0);

    if (status == PGW_OK)
        status = mark_state(iter, 1);
    limit_file_size(RLIM_INFINITY);
    ASSERT_FAILS(status, PGW_ERR_IO, "cannot write a scratch file in /");
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

START_TEST(a_failed_write_names_the_file_and_leaves_no_cache)
{
    table data = table_noise(4 * PAGE_ROWS, FEATURES, 0);
    pgw_engine_options options = {.memory_bytes = 32 * MIB,
                                  .io = _i ? PGW_IO_THREADS : PGW_IO_AUTO};
    pgw_dataset *dataset;
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    limit_file_size(2 * MIB);

    pgw_status status = try_build(
        engine, &data, (recipe){.path = "cache", .options = {.page_rows = PAGE_ROWS}}, &dataset);

    limit_file_size(RLIM_INFINITY);
    ASSERT_FAILS(status, PGW_ERR_IO, "/cache/sparse-1.pages: File too large");
    ck_assert(!pgw_is_cache("cache"));
    test_engine_close(engine);
    table_free(&data);
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, lz4_is_used_only_where_it_pays, 0, 3);
    tcase_add_test(tests, binary_labels_take_a_bit_each_and_leave_memory_first);
    tcase_add_test(tests, prefetch_is_bounded_in_bytes);
    tcase_add_test(tests, the_resident_set_is_large_stable_and_spread);
    tcase_add_loop_test(tests, row_state_spills_only_when_it_must_and_comes_back, 0, 3);
    tcase_add_test(tests, a_failed_spill_is_an_error_and_never_wrong_state);
    tcase_add_loop_test(tests, a_failed_write_names_the_file_and_leaves_no_cache, 0, 2);
}
