/* Pages and row state between the disk, the host and the device. */
#include "dataset/fixture.h"
#include "device/device.h"

#include "device/runtime.h"
#include "pages/ellpack.h"

#include <pthread.h>
#include <stdlib.h>

#define PAGE_ROWS 1024

typedef struct rig {
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_stream stream;
} rig;

/* Drawing and sketching every row would be slow, so they repeat, out of step with the pages. */
static pgw_dataset *build_noise(pgw_engine *engine, const char *path, uint64_t rows,
                                uint32_t features, double missing)
{
    table sample = table_noise(601, features, missing);
    table data = table_noise(rows, 1, 0);
    pgw_build_options options = {
        .page_rows = PAGE_ROWS, .kind = PGW_KIND_ELLPACK, .in_memory = true};
    pgw_dataset *reference = build(engine, &sample, (recipe){.options = options});

    free(data.values);
    data.features = features;
    data.values = malloc(rows * features * sizeof(float));
    for (uint64_t row = 0; row < rows; row++)
        memcpy(data.values + row * features, sample.values + row % sample.rows * features,
               features * sizeof(float));
    table_weigh(&data);
    options.reference = reference;
    options.in_memory = !path;

    pgw_dataset *dataset = build(engine, &data, (recipe){path, .options = options});

    pgw_dataset_close(reference);
    table_free(&sample);
    table_free(&data);
    return dataset;
}

static void make_cache(uint64_t rows, uint32_t features, double missing)
{
    pgw_engine *engine = test_engine(256 * MIB);

    pgw_dataset_close(build_noise(engine, "cache", rows, features, missing));
    test_engine_close(engine);
}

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

static void queue_copy(void *to, const void *from, uint64_t bytes, pgw_stream stream)
{
    ASSERT(pgw_cuda_runtime.copy(to, from, bytes, stream) == 0, "a copy failed");
}

/* Device memory outside the budget under test, which the caller's queued work writes to. */
typedef struct transcript {
    pgw_engine *engine;
    uint8_t *device;
    uint8_t *expected;
    uint64_t size;
} transcript;

static transcript open_transcript(uint64_t bytes)
{
    transcript self = {test_device_engine(16 * MIB, 2 * bytes), NULL, malloc(bytes), 0};

    ASSERT_OK(pgw_device_reserve(self.engine, &self.device, bytes, 1, "a test", &test_error));
    return self;
}

static void expect(transcript *self, pgw_stream stream, const void *device, const void *host,
                   uint64_t bytes)
{
    queue_copy(self->device + self->size, device, bytes, stream);
    memcpy(self->expected + self->size, host, bytes);
    self->size += bytes;
}

static void check_transcript(transcript *self, pgw_stream stream)
{
    uint8_t *found = test_from_device(self->engine, stream, self->device, self->size);

    ck_assert_uint_gt(self->size, 0);
    ck_assert(memcmp(found, self->expected, self->size) == 0);
    free(found);
    free(self->expected);
    pgw_device_free(self->engine, self->device);
    test_device_engine_close(self->engine);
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

#define SCHEDULE_PAGES 20
#define SCHEDULE_FEATURES 66 /* three stripes, so that an excerpt leaves one out */
#define SCHEDULE_STEPS 300
#define SAMPLE_BYTES 64 /* of each block that a schedule checks */

typedef struct walker {
    pgw_iter *iter;
    pgw_iter_options options;
    pgw_window window;
    uint64_t next;
} walker;

/* One thread's iterators. They share row state, but none has a page that another is writing. */
typedef struct schedule {
    pgw_dataset *dataset;
    const uint8_t (*stripes)[SAMPLE_BYTES]; /* a sample of each page's first */
    uint64_t random;
    pgw_state *state;
    uint8_t turns[SCHEDULE_PAGES];
    pgw_stream streams[2];
    walker walkers[3];
    const pgw_page *retained[3];
    transcript seen;
} schedule;

static uint64_t draw(schedule *self, uint64_t count)
{
    return test_random(&self->random) % count;
}

static void restart(schedule *self, walker *walk)
{
    static const bool first_feature[SCHEDULE_FEATURES] = {true};
    pgw_iter_options options = {PGW_KIND_ELLPACK, .labels = true, .features = first_feature};

    options.kind = draw(self, 4) ? PGW_KIND_ELLPACK : PGW_KIND_METADATA;
    options.states[0] = draw(self, 8) ? self->state : NULL;
    options.writes[0] = options.states[0] && draw(self, 2);
    options.last_pass = draw(self, 2);
    options.transient = draw(self, 4) == 0;
    options.on_device = draw(self, 3);
    options.excerpts = draw(self, 2);
    options.stream = self->streams[draw(self, 2)];
    if (walk->iter && draw(self, 2)) {
        ASSERT_OK(pgw_iter_restart(walk->iter, &options, &test_error));
    } else {
        pgw_iter_close(walk->iter);
        walk->iter = open_iter(self->dataset, options);
    }
    *walk = (walker){walk->iter, .options = options};
}

static bool may_take(const schedule *self, const walker *walk, uint64_t index)
{
    for (const walker *other = self->walkers; other < self->walkers + 3; other++)
        if (other != walk && (other->options.writes[0] || walk->options.writes[0]) &&
            index < other->next && index + other->window.count >= other->next)
            return false;
    return true;
}

static void see(schedule *self, const pgw_page *page, pgw_stream stream, const void *found,
                const void *expected, uint64_t bytes)
{
    if (page->device_blocks)
        expect(&self->seen, stream, found, expected, bytes);
    else
        ASSERT(memcmp(found, expected, bytes) == 0, "page %d is wrong", (int)page->index);
}

static const uint8_t *sample_of(const pgw_page *page)
{
    return (page->device_blocks ? page->device_blocks[0] : pgw_view_of(page)->stripes[0]) +
           PAGE_ROWS;
}

static void visit(schedule *self, const walker *walk, const pgw_page *page)
{
    pgw_stream stream = walk->options.stream;
    uint8_t bytes[SAMPLE_BYTES];

    see(self, page, stream, page->labels, &(float){(float)page->base_row}, sizeof(float));
    if (page->kind == PGW_KIND_ELLPACK)
        see(self, page, stream, sample_of(page), self->stripes[page->index], SAMPLE_BYTES);
    if (!page->states[0])
        return;
    memset(bytes, self->turns[page->index], sizeof bytes);
    see(self, page, stream, page->states[0], bytes, sizeof bytes);
    if (!walk->options.writes[0])
        return;
    memset(bytes, ++self->turns[page->index], sizeof bytes);
    if (page->device_blocks)
        queue_copy(page->states[0], bytes, sizeof bytes, stream);
    else
        memcpy(page->states[0], bytes, sizeof bytes);
}

/* The other iterators may leave too little memory, which must lose nothing. */
static void step(schedule *self, walker *walk)
{
    uint64_t wanted = draw(self, 2) ? 1 : 1 + draw(self, SCHEDULE_PAGES);
    uint64_t pages = 0;

    while (pages < wanted && may_take(self, walk, walk->next + pages))
        pages++;
    if (pages == 0)
        return;

    pgw_status status =
        pgw_iter_next_window(walk->iter, pages * PAGE_ROWS, &walk->window, &test_error);

    if (status == PGW_ERR_BUDGET)
        return;
    ASSERT_OK(status);
    ASSERT((walk->window.count == 0) == (walk->next == SCHEDULE_PAGES), "a pass ends wrongly");
    walk->next %= SCHEDULE_PAGES;
    for (uint32_t i = 0; i < walk->window.count; i++) {
        ASSERT(walk->window.pages[i]->index == walk->next++, "a page is out of order");
        visit(self, walk, walk->window.pages[i]);
    }
}

/* `page` may be NULL. */
static void replace_retained(schedule *self, const pgw_page **kept, const pgw_page *page)
{
    if (*kept)
        see(self, *kept, self->streams[0], (*kept)->labels, &(float){(float)(*kept)->base_row},
            sizeof(float));
    pgw_page_release(*kept);
    *kept = page;
    if (page)
        pgw_page_retain(page);
}

static void *run_schedule(void *context)
{
    schedule *self = context;

    for (uint32_t i = 0; i < SCHEDULE_STEPS; i++) {
        walker *walk = &self->walkers[draw(self, LENGTH_OF(self->walkers))];
        uint64_t action = draw(self, 16);

        if (!walk->iter || action < 2)
            restart(self, walk);
        else if (action < 4)
            replace_retained(self, &self->retained[draw(self, LENGTH_OF(self->retained))],
                             walk->window.count ? walk->window.pages[0] : NULL);
        else
            step(self, walk);
    }
    for (size_t i = 0; i < LENGTH_OF(self->walkers); i++)
        pgw_iter_close(self->walkers[i].iter);
    for (size_t i = 0; i < LENGTH_OF(self->retained); i++)
        replace_retained(self, &self->retained[i], NULL);
    return NULL;
}

static void open_schedule(schedule *self, pgw_engine *engine)
{
    self->seen = open_transcript(MIB);
    ASSERT_OK(pgw_state_create(self->dataset, 32, &self->state, &test_error));
    for (size_t i = 0; i < LENGTH_OF(self->streams); i++)
        ASSERT_OK(pgw_stream_open(engine, &self->streams[i], &test_error));
}

static void close_schedule(schedule *self, pgw_engine *engine)
{
    for (size_t i = 0; i < LENGTH_OF(self->streams); i++) {
        ASSERT_OK(pgw_stream_wait(engine, self->streams[i], &test_error));
        pgw_stream_close(engine, self->streams[i]);
    }
    check_transcript(&self->seen, NULL);
    pgw_state_close(self->state);
}

/* Odd seeds have a second thread. $PAGEWOOD_SCHEDULES sets how many seeds are tried. */
START_TEST(any_schedule_of_iterators_sees_what_was_last_written)
{
    static const uint64_t device_budgets[] = {600 * KIB, 1500 * KIB, 16 * MIB};
    bool in_memory = _i % 5 == 4;
    pgw_engine *engine = test_device_engine(in_memory || _i % 4 < 2 ? 32 * MIB : 2 * MIB,
                                            in_memory ? 2 * MIB : device_budgets[_i % 3]);
    uint8_t stripes[SCHEDULE_PAGES][SAMPLE_BYTES];
    schedule schedules[2];
    int threads = 1 + _i % 2;
    pthread_t second;

    if (!in_memory)
        make_cache(SCHEDULE_PAGES * PAGE_ROWS, SCHEDULE_FEATURES, 0);

    pgw_dataset *dataset =
        in_memory ? build_noise(engine, NULL, SCHEDULE_PAGES * PAGE_ROWS, SCHEDULE_FEATURES, 0)
                  : open_cache(engine, "cache");
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});

    for (const pgw_page *page; (page = next_page(iter));)
        memcpy(stripes[page->index], sample_of(page), SAMPLE_BYTES);
    pgw_iter_close(iter);
    stand_in_seed(_i % 7 < 3 ? 0 : _i);
    for (int i = 0; i < threads; i++) {
        schedules[i] = (schedule){dataset, (const void *)stripes, .random = 1000 * _i + 500 * i};
        open_schedule(&schedules[i], engine);
    }
    ck_assert(threads == 1 || pthread_create(&second, NULL, run_schedule, &schedules[1]) == 0);
    run_schedule(&schedules[0]);
    ck_assert(threads == 1 || pthread_join(second, NULL) == 0);
    for (int i = 0; i < threads; i++)
        close_schedule(&schedules[i], engine);
    pgw_dataset_close(dataset);
    test_device_engine_close(engine);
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
                 PGW_ERR_BUDGET, "too small for sums: at least 6M");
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
    const char *seeds = getenv("PAGEWOOD_SCHEDULES");

    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, queued_work_sees_every_page_under_any_budget, 0,
                        stand_in_is_used() ? 12 : 6);
    test_add_large(tests, each_tier_keeps_its_own_pages);
    tcase_add_loop_test(tests, row_state_follows_its_writers_through_all_tiers, 0,
                        stand_in_is_used() ? 8 : 4);
    tcase_add_loop_test(tests, any_schedule_of_iterators_sees_what_was_last_written, 0,
                        seeds                ? (int)strtol(seeds, NULL, 10)
                        : stand_in_is_used() ? 12
                                             : 4);
    tcase_add_loop_test(tests, copies_give_way_to_the_hosts_needs, 0, 2);
    tcase_add_test(tests, excerpts_give_way_to_the_page_that_is_wanted);
    tcase_add_test(tests, retained_pages_outlive_everything_and_exceed_the_budget);
    tcase_add_test(tests, a_damaged_page_is_reported_when_it_is_wanted);
    tcase_add_test(tests, shortages_are_named);
    if (stand_in_is_used())
        tcase_add_test(tests, any_failure_of_the_device_is_an_error_and_leaks_nothing);
}
