/* Pages and row state between the disk, the host and the device. */
#include "device/tier_fixture.h"

#include "pages/ellpack.h"

#include <stdlib.h>

typedef struct rig {
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_stream stream;
} rig;

static rig open_rig(uint64_t memory_bytes, uint64_t device_bytes)
{
    rig self = {.engine = test_device_engine(memory_bytes, device_bytes)};

    self.dataset = open_cache(self.engine, "cache");
    ASSERT_OK(pgw_stream_open(self.engine, &self.stream, &test_error));
    return self;
}

static void close_rig(rig *self)
{
    pgw_stats stats = stats_of(self->engine);

    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    ck_assert_uint_le(stats.device_peak_bytes, stats.device_budget_bytes);
    pgw_stream_close(self->engine, self->stream);
    pgw_dataset_close(self->dataset);
    test_device_engine_close(self->engine);
}

static pgw_iter *walk_on_device(const rig *self, pgw_iter_options options)
{
    options.on_device = true;
    options.stream = self->stream;
    return open_iter(self->dataset, options);
}

static void expect_page(transcript *self, pgw_stream stream, const pgw_page *page,
                        const pgw_page *host)
{
    ck_assert_uint_eq(page->base_row, host->base_row);
    expect(self, stream, page->labels, host->labels, page->rows * sizeof(float));
    expect(self, stream, page->weights, host->weights, page->rows * sizeof(float));
    if (page->kind == PGW_KIND_SPARSE) {
        uint64_t values = host->sparse.offsets ? host->sparse.offsets[host->rows]
                                               : (uint64_t)host->rows * host->sparse.width;

        ck_assert_uint_eq(page->sparse.width, host->sparse.width);
        expect(self, stream, page->sparse.values, host->sparse.values, values * sizeof(float));
        return;
    }
    for (uint32_t i = 0; i < page->device_block_count; i++) {
        const uint8_t *block = pgw_view_of(host)->stripes[i];

        expect(self, stream, page->device_blocks[i], block,
               pgw_ellpack_extents_of((const pgw_ellpack_header *)block).size);
    }
}

/* The caller never waits, so its work is still queued when the pages that it reads are evicted. */
START_TEST(queued_work_sees_every_page_under_any_budget)
{
    static const uint64_t device_budgets[] = {300 * KIB, MIB, 64 * MIB};
    pgw_iter_options options = {_i % 2 ? PGW_KIND_SPARSE : PGW_KIND_ELLPACK, .labels = true,
                                .weights = true};

    stand_in_seed(_i / 6);
    make_cache(30 * PAGE_ROWS + 77, 40, _i % 4 == 1 ? 0.7 : 0.02);

    rig self = open_rig(_i % 4 < 2 ? 2 * MIB : 64 * MIB, device_budgets[_i % 3]);
    rig peer = {.engine = test_engine(64 * MIB)};
    transcript seen = open_transcript(16 * MIB);
    pgw_iter *iter = walk_on_device(&self, options);
    pgw_iter *host = open_iter(peer.dataset = open_cache(peer.engine, "cache"), options);

    for (uint32_t pass = 0; pass < 2; pass++) {
        pgw_window window;

        do {
            ASSERT_OK(pgw_iter_next_window(iter, (1 + pass * 4) * PAGE_ROWS, &window, &test_error));
            ck_assert_uint_eq(pgw_iter_device_window(iter)->count, window.count);
            for (uint32_t i = 0; i < window.count; i++)
                expect_page(&seen, self.stream, window.pages[i], next_page(host));
        } while (window.count > 0);
        ck_assert_ptr_null(next_page(host));
    }
    pgw_iter_close(iter);
    pgw_iter_close(host);
    check_transcript(&seen, self.stream);
    close_rig(&peer);
    close_rig(&self);
}
END_TEST

static pgw_stats measure_steady_pass(uint64_t memory_bytes, uint64_t device_bytes)
{
    rig self = open_rig(memory_bytes, device_bytes);
    pgw_iter *iter = walk_on_device(&self, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});
    pgw_stats before = {0};
    pgw_stats after = {0};

    for (uint32_t pass = 0; pass < 4; pass++) {
        while (next_page(iter))
            continue;
        before = after;
        after = stats_of(self.engine);
    }
    pgw_iter_close(iter);
    close_rig(&self);
    after.bytes_read -= before.bytes_read;
    after.bytes_to_device -= before.bytes_to_device;
    after.device_fetches[PGW_KIND_ELLPACK] -= before.device_fetches[PGW_KIND_ELLPACK];
    after.device_hits[PGW_KIND_ELLPACK] -= before.device_hits[PGW_KIND_ELLPACK];
    return after;
}

START_TEST(each_tier_keeps_its_own_pages)
{
    const uint64_t pages = 256;
    const uint64_t bytes = pages * PAGE_ROWS * 64;

    stand_in_seed(1);
    make_cache(pages * PAGE_ROWS, 64, 0);

    pgw_stats pass = measure_steady_pass(2 * MIB, 2 * bytes);

    ck_assert_uint_eq(pass.bytes_read + pass.bytes_to_device, 0);
    ck_assert_uint_eq(pass.device_hits[PGW_KIND_ELLPACK], pages);

    pass = measure_steady_pass(2 * bytes, bytes / 2);
    ck_assert_uint_eq(pass.bytes_read, 0);
    ck_assert_uint_ge(pass.bytes_to_device, bytes / 2);
    ck_assert_uint_le(pass.bytes_to_device, bytes * 58 / 100);
    ck_assert_uint_eq(pass.device_fetches[PGW_KIND_ELLPACK] + pass.device_hits[PGW_KIND_ELLPACK],
                      pages);

    /* Neither could hold all pages, but both can. */
    ck_assert_uint_eq(measure_steady_pass(bytes * 3 / 4, bytes * 3 / 4).bytes_read, 0);
    ck_assert_uint_le(measure_steady_pass(bytes * 3 / 8, bytes * 3 / 8).bytes_read, bytes / 2);
}
END_TEST

#define STATE_BYTES 64

static uint8_t state_byte(uint64_t page, uint32_t turn)
{
    return turn ? (uint8_t)(page * 7 + turn) : 0;
}

/* Expects what the last turn wrote, and writes its own. */
static void take_turn(rig *self, pgw_state *state, uint32_t turn, transcript *seen)
{
    pgw_iter_options options = {PGW_KIND_METADATA, .states = {state}, .writes = {true}};
    pgw_iter *iter = seen ? walk_on_device(self, options) : open_iter(self->dataset, options);
    static uint8_t bytes[PAGE_ROWS * STATE_BYTES];

    for (const pgw_page *page; (page = next_page(iter));) {
        memset(bytes, state_byte(page->index, turn - 1), sizeof bytes);
        if (seen)
            expect(seen, self->stream, page->states[0], bytes, sizeof bytes);
        else
            ASSERT(memcmp(page->states[0], bytes, sizeof bytes) == 0, "turn %u", turn);
        memset(bytes, state_byte(page->index, turn), sizeof bytes);
        if (seen)
            queue_copy(page->states[0], bytes, sizeof bytes, self->stream);
        else
            memcpy(page->states[0], bytes, sizeof bytes);
    }
    pgw_iter_close(iter);
}

START_TEST(row_state_follows_its_writers_through_all_tiers)
{
    static const char sides[] = "ddhdhhddh";
    bool spills = _i % 2;
    pgw_state *state;

    stand_in_seed(_i / 4);
    make_cache(48 * PAGE_ROWS, 1, 0);

    rig self = open_rig(spills ? MIB : 16 * MIB, _i % 4 < 2 ? 400 * KIB : 16 * MIB);
    transcript seen = open_transcript(16 * MIB);

    ASSERT_OK(pgw_state_create(self.dataset, STATE_BYTES, &state, &test_error));
    for (uint32_t turn = 1; turn < sizeof sides; turn++)
        take_turn(&self, state, turn, sides[turn - 1] == 'd' ? &seen : NULL);
    ck_assert_int_eq(stats_of(self.engine).bytes_written > 0, spills);
    pgw_state_close(state);
    check_transcript(&seen, self.stream);
    close_rig(&self);
}
END_TEST

START_TEST(copies_give_way_to_the_hosts_needs)
{
    void *memory;

    make_cache(16 * PAGE_ROWS, 64, 0);

    rig self = open_rig(2 * MIB, 16 * MIB);
    pgw_iter *iter = walk_on_device(&self, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});
    pgw_iter *host = open_iter(self.dataset, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});
    uint64_t available = pgw_available(self.engine);
    pgw_state *state;

    ASSERT_OK(
        pgw_state_create(self.dataset, (available - 128 * KIB) / PAGE_ROWS, &state, &test_error));
    ASSERT_OK(pgw_iter_restart(host, &(pgw_iter_options){PGW_KIND_METADATA, .states = {state}},
                               &test_error));
    for (uint32_t i = 0; i < 4; i++)
        ck_assert_ptr_nonnull(next_page(iter));
    if (_i) {
        ASSERT_OK(pgw_alloc(self.engine, &memory, available - 128 * KIB, 1, "a test", &test_error));
        pgw_free(memory);
    } else {
        ck_assert_ptr_nonnull(next_page(host));
    }
    pgw_iter_close(host);
    pgw_iter_close(iter);
    pgw_state_close(state);
    close_rig(&self);
}
END_TEST

/* What is left of the device holds a page, but not beside the excerpt of the one before. */
START_TEST(excerpts_give_way_to_the_page_that_is_wanted)
{
    static const bool first_feature[66] = {true};
    uint64_t pages = 0;
    void *memory = NULL;

    make_cache(12 * PAGE_ROWS, LENGTH_OF(first_feature), 0);

    rig self = open_rig(16 * MIB, 2 * MIB);
    pgw_iter *iter = walk_on_device(
        &self, (pgw_iter_options){PGW_KIND_ELLPACK, .features = first_feature, .excerpts = true});

    ASSERT_OK(pgw_device_reserve(self.engine, &memory,
                                 pgw_device_available(self.engine) - 100 * KIB, 1, "a test",
                                 &test_error));
    while (next_page(iter))
        pages++;
    ck_assert_uint_eq(pages, 12);
    pgw_device_free(self.engine, memory);
    pgw_iter_close(iter);
    close_rig(&self);
}
END_TEST

START_TEST(retained_pages_outlive_everything_and_exceed_the_budget)
{
    const pgw_page *pages[20];

    make_cache(LENGTH_OF(pages) * PAGE_ROWS, 32, 0);

    rig self = open_rig(4 * MIB, 128 * KIB);
    pgw_iter *iter = walk_on_device(&self, (pgw_iter_options){PGW_KIND_ELLPACK, .labels = true});

    for (size_t i = 0; i < LENGTH_OF(pages); i++)
        pgw_page_retain(pages[i] = next_page(iter));
    ck_assert_uint_eq(pgw_page_bin(pages[0], 0, 0), PGW_NONE);
    ASSERT_FAILS(pgw_pages_join(pages, 1, PGW_KIND_GHIST, &(const pgw_page *){0}, &test_error),
                 PGW_ERR_ARGUMENT, "on the device");
    pgw_iter_close(iter);
    pgw_dataset_close(self.dataset);
    ck_assert_uint_gt(stats_of(self.engine).device_used_bytes, 512 * KIB);
    for (size_t i = 0; i < LENGTH_OF(pages); i++) {
        float *labels = test_from_device(self.engine, self.stream, pages[i]->labels, 8);

        ck_assert_float_eq(labels[1], (float)(i * PAGE_ROWS + 1));
        free(labels);
        pgw_page_release(pages[i]);
    }
    pgw_stream_close(self.engine, self.stream);
    test_device_engine_close(self.engine);
}
END_TEST

START_TEST(a_damaged_page_is_reported_when_it_is_wanted)
{
    const char *path = "cache/ellpack-1.pages";
    const pgw_page *page;
    size_t length;

    make_cache(3 * PAGE_ROWS, 32, 0);

    char *file = test_read_file(path, &length);

    file[length / 2] ^= 1;
    test_write_file(path, file, length);
    free(file);

    rig self = open_rig(4 * MIB, 4 * MIB);
    pgw_iter *iter = walk_on_device(&self, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});

    ck_assert_uint_eq(next_page(iter)->index, 0);
    for (uint32_t attempt = 0; attempt < 2; attempt++)
        ASSERT_FAILS(pgw_iter_next(iter, &page, &test_error), PGW_ERR_DAMAGED, "page 1");
    pgw_iter_close(iter);
    close_rig(&self);
}
END_TEST

START_TEST(shortages_are_named)
{
    void *memory = NULL;
    const pgw_page *page;
    pgw_engine *engine;
    pgw_state *state;

    make_cache(4 * PAGE_ROWS, 64, 0);

    rig self = open_rig(4 * MIB, 32 * KIB);
    pgw_iter *iter = walk_on_device(&self, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});

    ASSERT_FAILS(pgw_iter_next(iter, &page, &test_error), PGW_ERR_BUDGET,
                 "a device memory budget of 32768 bytes is too small for pages");

    /* The figure covers all parts of the page, and not just the first that does not fit. */
    ASSERT_OK(pgw_state_create(self.dataset, 2048, &state, &test_error));
    ASSERT_OK(pgw_iter_restart(
        iter, &(pgw_iter_options){PGW_KIND_ELLPACK, .states = {state}, .on_device = true},
        &test_error));
    ASSERT_FAILS(pgw_iter_next(iter, &page, &test_error), PGW_ERR_BUDGET, "at least 3M");
    pgw_state_close(state);
    ASSERT_FAILS(pgw_device_reserve(self.engine, &memory, 5, MIB, "sums", &test_error),
                 PGW_ERR_BUDGET, "too small for sums: how much is needed is not");
    ASSERT_FAILS(pgw_device_require(self.engine, 5 * MIB, "sums", &test_error), PGW_ERR_BUDGET,
                 "too small for sums: at least 6M");
    pgw_iter_close(iter);
    close_rig(&self);

    /* The budget allows more than the device has. That is no lasting failure. */
    engine = test_device_engine(4 * MIB, UINT64_MAX);
    ASSERT_FAILS(pgw_device_reserve(engine, &memory, MIB, MIB, "sums", &test_error), PGW_ERR_MEMORY,
                 "the GPU has no 1099511627776 bytes for sums");
    ASSERT_OK(pgw_device_reserve(engine, &memory, 1, MIB, "sums", &test_error));
    pgw_device_free(engine, memory);
    test_device_engine_close(engine);

    ASSERT_FAILS(
        pgw_engine_open(&(pgw_engine_options){.device = PGW_DEVICE_CUDA, .device_number = 99},
                        &engine, &test_error),
        PGW_ERR_DEVICE, "cannot use GPU 99");
}
END_TEST

static pgw_status walk_twice(pgw_dataset *dataset, pgw_state *state)
{
    pgw_iter_options options = {PGW_KIND_ELLPACK, .states = {state}, .writes = {true},
                                .on_device = true};
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status = pgw_iter_open(dataset, &options, &iter, &test_error);

    for (uint32_t ends = 0; ends < 2 && status == PGW_OK; ends += !page)
        status = pgw_iter_next(iter, &page, &test_error);
    pgw_iter_close(iter);
    return status;
}

/* Returns whether the call was reached. */
static bool survives_failure_of(uint64_t call, uint32_t *failures)
{
    rig self = open_rig(4 * MIB, 100 * KIB);
    pgw_state *state;

    ASSERT_OK(pgw_state_create(self.dataset, 16, &state, &test_error));
    stand_in_fail_call(call);

    pgw_status status = walk_twice(self.dataset, state);

    ASSERT(status == PGW_OK || (status == PGW_ERR_DEVICE && strstr(test_error.message, "launch")),
           "call %d: %s", (int)call, test_error.message);
    *failures += status != PGW_OK;
    pgw_state_close(state);
    close_rig(&self);
    return stand_in_fail_call(0) >= call;
}

START_TEST(any_failure_of_the_device_is_an_error_and_leaks_nothing)
{
    uint32_t failures = 0;

    make_cache(4 * PAGE_ROWS, 32, 0);
    for (uint64_t call = 1; survives_failure_of(call, &failures); call++)
        continue;
    ck_assert_uint_gt(failures, 100);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, queued_work_sees_every_page_under_any_budget, 0,
                        stand_in_is_used() ? 12 : 6);
    test_add_large(tests, each_tier_keeps_its_own_pages);
    tcase_add_loop_test(tests, row_state_follows_its_writers_through_all_tiers, 0,
                        stand_in_is_used() ? 8 : 4);
    tcase_add_loop_test(tests, copies_give_way_to_the_hosts_needs, 0, 2);
    tcase_add_test(tests, excerpts_give_way_to_the_page_that_is_wanted);
    tcase_add_test(tests, retained_pages_outlive_everything_and_exceed_the_budget);
    tcase_add_test(tests, a_damaged_page_is_reported_when_it_is_wanted);
    tcase_add_test(tests, shortages_are_named);
    if (stand_in_is_used())
        tcase_add_test(tests, any_failure_of_the_device_is_an_error_and_leaks_nothing);
}
