/* Random schedules of iterators that share pages and row state between the host and the device. */
#include "device/tier_fixture.h"

#include "device/runtime.h"
#include "pages/ellpack.h"

#include <pthread.h>
#include <stdlib.h>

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

void test_suite(TCase *tests)
{
    const char *seeds = getenv("PAGEWOOD_SCHEDULES");

    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, any_schedule_of_iterators_sees_what_was_last_written, 0,
                        seeds                ? (int)strtol(seeds, NULL, 10)
                        : stand_in_is_used() ? 12
                                             : 4);
}
