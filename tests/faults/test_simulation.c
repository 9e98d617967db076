/*
 * Random use of the public API, by up to three callers at once, over a simulated disk. Every byte
 * that is delivered is compared, every failure must have a cause, and the pager's invariants are
 * checked at each step.
 *
 * $PAGEWOOD_FIRST_SEED and $PAGEWOOD_SEED_COUNT choose the schedules. A seed replays exactly.
 */
#include "faults/pager_invariants.h"
#include "faults/specimens.h"

#include "base/engine.h"

#include <errno.h>
#include <pagewood/boost.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    STEPS = 120,
    WALKS = 2, /* for each caller, as is the next */
    RETAINED = 12,
    STATES = 6, /* that one schedule makes */
    SEEDS_FOR_COVERAGE = 1000,
};

static specimen specimens[SPECIMENS];
static char *models[SPECIMENS];

/* Row state, and what it must hold. Pages may outlive the handle. */
typedef struct tracked_state {
    pgw_state *handle;
    uint32_t row_bytes;
    uint64_t stamps[SPECIMEN_PAGES_MAX]; /* of each page's last write; 0 for none */
} tracked_state;

typedef struct request {
    pgw_iter_options options;
    bool features[SPECIMEN_FEATURES_MAX];
    tracked_state *states[PGW_STATES_MAX];
} request;

typedef struct walk {
    pgw_iter *iter;
    request asked;
    uint64_t next; /* the index that must come */
    pgw_window window;
    const pgw_page *single; /* the window of pgw_iter_next */
    bool failed;            /* at its last step */
} walk;

typedef struct caller {
    walk walks[WALKS];
    struct retained {
        const pgw_page *page;
        request asked;
    } retained[RETAINED];
    void *ballast;
} caller;

static struct world {
    uint64_t random;
    const specimen *specimen;
    pgw_engine *engine;
    pgw_dataset *dataset;
    bool temporary;
    bool trains;
    uint32_t borrowers; /* callers inside a call that was given the dataset or a state */
    tracked_state states[STATES];
    uint32_t state_count;
    uint32_t caller_count;
    caller callers[SIMULATION_CALLERS_MAX];
} world;

/* Over all schedules. */
static struct {
    uint64_t faults[2][DISK_FAULTS];
    uint64_t overtakings;
    uint64_t statuses[PGW_ERR_DEVICE];
    uint64_t pages;
    uint64_t recoveries; /* steps that worked after one that failed */
    uint64_t builds;
    uint64_t models;
    uint64_t spilled_models;
} tally;

static uint64_t below(uint64_t limit)
{
    return test_random(&world.random) % limit;
}

static bool one_in(uint64_t count)
{
    return below(count) == 0;
}

static bool says(const char *text)
{
    return strstr(test_error.message, text);
}

/* Whether the call worked. If not, its message must give the place, and a fault that did occur. */
static bool works(pgw_status status)
{
    const uint64_t *reads = simulation_disk.faults[0];
    const uint64_t *writes = simulation_disk.faults[1];
    bool explained = status == PGW_OK || (status == PGW_ERR_BUDGET && says("is needed"));

    if (status == PGW_ERR_DAMAGED)
        explained = reads[DISK_GARBLED] && says("fails its checksum");
    else if (status == PGW_ERR_IO && says("cannot read page"))
        explained = reads[DISK_EIO] && says(strerror(EIO));
    else if (status == PGW_ERR_IO && says("cannot write"))
        explained = (writes[DISK_EIO] && says(strerror(EIO))) ||
                    (writes[DISK_ENOSPC] && says(strerror(ENOSPC)));
    if (status == PGW_ERR_DAMAGED || status == PGW_ERR_IO)
        explained &= says(".pages") || says("a scratch file in");
    ASSERT(explained, "a failure without a cause: %s", test_error.message);
    tally.statuses[status]++;
    return status == PGW_OK;
}

static uint64_t state_bytes(const tracked_state *state, uint32_t rows)
{
    return round_up(rows, 64) * state->row_bytes;
}

/* Checks a page, and changes some of the row state that it may. */
static void use_page(const pgw_page *page, const request *asked)
{
    specimen_check(world.specimen, page, &asked->options);
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        if (!asked->states[i])
            continue;

        uint64_t *stamp = &asked->states[i]->stamps[page->index];
        uint64_t *words = page->states[i];
        uint64_t count = state_bytes(asked->states[i], page->rows) / sizeof *words;
        uint64_t old = *stamp;
        uint64_t wrong = 0;

        for (uint64_t at = 0; at < count; at++)
            wrong |= words[at] ^ old * (at + 1);
        ASSERT(!wrong, "the row state of page %ju is wrong", page->index);
        if (!asked->options.writes[i] || one_in(4))
            continue;
        *stamp = test_random(&world.random);
        for (uint64_t at = 0; at < count; at++)
            words[at] = *stamp * (at + 1);
    }
    tally.pages++;
}

static void use_window(const walk *self)
{
    for (uint32_t i = 0; i < self->window.count; i++)
        use_page(self->window.pages[i], &self->asked);
}

/* Its `options.features` is only a flag until keep_request. */
static request draw_request(void)
{
    pgw_kind first = world.specimen->how.options.no_raw;
    request asked = {.options = {.kind = first + below(PGW_KIND_METADATA + 1 - first),
                                 .labels = one_in(2),
                                 .weights = one_in(2),
                                 .last_pass = one_in(4),
                                 .transient = one_in(6)}};

    for (uint64_t i = below(3); i > 0; i--)
        asked.features[below(world.specimen->data.features)] = true;
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        tracked_state *state = &world.states[below(MAX(2, world.state_count))];

        asked.states[i] = state->handle && one_in(2) ? state : NULL;
        asked.options.states[i] = asked.states[i] ? state->handle : NULL;
        asked.options.writes[i] = !one_in(3);
    }
    return asked;
}

static void copy_request(request *to, const request *from)
{
    *to = *from;
    if (from->options.features)
        to->options.features = to->features;
}

static void close_walk(walk *self)
{
    pgw_iter_close(self->iter);
    *self = (walk){0};
}

/* Opens an iterator, or restarts it. A restart that fails leaves it as it was. */
static void begin_walk(walk *self)
{
    request asked = draw_request();

    asked.options.features = one_in(2) ? asked.features : NULL;
    world.borrowers++;
    if (works(self->iter
                  ? pgw_iter_restart(self->iter, &asked.options, &test_error)
                  : pgw_iter_open(world.dataset, &asked.options, &self->iter, &test_error))) {
        *self = (walk){.iter = self->iter};
        copy_request(&self->asked, &asked);
    }
    world.borrowers--;
}

/* Enough for any one page. Each run of blocks may be widened to the disk's unit at both ends. */
static uint64_t bytes_for_a_step(const request *asked)
{
    const specimen *source = world.specimen;
    pgw_kind kind = asked->options.kind;
    uint64_t bytes = source->loading_bytes[PGW_KIND_METADATA] + 2 * KIB;

    if (kind != PGW_KIND_METADATA)
        bytes += source->loading_bytes[kind] + (source->blocks_per_page[kind] - 1) * 13 * KIB;
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (asked->states[i])
            bytes += state_bytes(asked->states[i], source->how.options.page_rows) + 5 * KIB;
    return bytes;
}

static pgw_status step(walk *self)
{
    uint64_t rows_max = one_in(4) ? UINT64_MAX : below(5) * world.specimen->how.options.page_rows;
    pgw_status status;

    if (one_in(4))
        use_window(self); /* it has lasted through all that was done meanwhile */
    if (one_in(3)) {
        status = pgw_iter_next_window(self->iter, rows_max, &self->window, &test_error);
    } else {
        status = pgw_iter_next(self->iter, &self->single, &test_error);
        self->window = (pgw_window){&self->single, self->single != NULL};
    }
    tally.recoveries += self->failed && status == PGW_OK;
    self->failed = !works(status);
    ASSERT(status != PGW_ERR_BUDGET || world.caller_count > 1 ||
               pgw_available(world.engine) < bytes_for_a_step(&self->asked),
           "a page is refused, though there is room for it");
    ASSERT(!self->failed || self->window.count == 0, "a step that failed gives pages");
    if (!self->failed && self->window.count == 0) {
        ASSERT(self->next == world.specimen->pages, "a pass ends at page %ju", self->next);
        self->next = 0;
    }
    for (uint32_t i = 0; i < self->window.count; i++)
        ASSERT(self->window.pages[i]->index == self->next++, "a page is skipped or repeated");
    use_window(self);
    return status;
}

static void release(struct retained *kept)
{
    if (kept->page)
        use_page(kept->page, &kept->asked);
    pgw_page_release(kept->page);
    kept->page = NULL;
}

static void retain(struct retained *kept, const walk *from)
{
    release(kept);
    if (from->window.count == 0)
        return;
    kept->page = from->window.pages[below(from->window.count)];
    copy_request(&kept->asked, &from->asked);
    pgw_page_retain(kept->page);
}

static void free_ballast(caller *self)
{
    pgw_free(self->ballast);
    self->ballast = NULL;
}

/* Takes all or most of what is available, of which a lone caller can be sure. */
static void squeeze(caller *self)
{
    free_ballast(self);

    uint64_t available = pgw_available(world.engine);
    uint64_t left = 5 * KIB + below((uint64_t[]){1, 64 * KIB, 256 * KIB}[below(3)]);

    if (left < available)
        ASSERT(works(pgw_alloc(world.engine, &self->ballast, available - left, 1, "ballast",
                               &test_error)) ||
                   world.caller_count > 1,
               "memory that is available is refused");
}

static void create_state(void)
{
    if (world.state_count == STATES)
        return;

    tracked_state *state = &world.states[world.state_count++];
    pgw_state *handle;

    state->row_bytes = 1 + below(12 * KIB / world.specimen->how.options.page_rows);
    world.borrowers++;
    if (works(pgw_state_create(world.dataset, state->row_bytes, &handle, &test_error)))
        state->handle = handle;
    world.borrowers--;
}

static void close_state(tracked_state *state)
{
    pgw_state *handle = state->handle;

    state->handle = NULL;
    pgw_state_close(handle);
}

static void verify(void)
{
    world.borrowers++;
    works(pgw_dataset_verify(world.dataset, &test_error));
    world.borrowers--;
}

static void act(caller *self)
{
    walk *some_walk = &self->walks[below(WALKS)];
    struct retained *kept = &self->retained[below(RETAINED)];
    uint64_t draw = below(100);

    if (draw < 3)
        create_state();
    else if (draw < 4 && world.borrowers == 0)
        close_state(&world.states[below(STATES)]);
    else if (draw < 8)
        squeeze(self);
    else if (draw < 13)
        release(kept);
    else if (draw < 14 && one_in(4))
        verify();
    else if (draw < 17 || !some_walk->iter)
        begin_walk(some_walk);
    else if (draw < 19)
        close_walk(some_walk);
    else if (draw < 29)
        retain(kept, some_walk);
    else if (step(some_walk) == PGW_ERR_BUDGET && one_in(2))
        free_ballast(self);
}

static void run_caller(uint32_t number)
{
    for (uint32_t i = 0; i < STEPS / world.caller_count; i++) {
        act(&world.callers[number]);
        check_pager(world.engine);
        simulation_pause();
    }
}

static void free_all_ballast(void)
{
    for (uint32_t i = 0; i < world.caller_count; i++)
        free_ballast(&world.callers[i]);
}

/* That makes the booster's row state spill. */
static void squeeze_after_round(void *squeezer, const pgw_round *round)
{
    (void)round;
    if (squeezer)
        squeeze(squeezer);
}

/* The model's file, from malloc; or NULL if training failed. */
static char *train(caller *squeezer)
{
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    options.rounds = 2;
    options.max_depth = 3;
    options.on_round = squeeze_after_round;
    options.context = squeezer;

    bool trained = works(pgw_train(world.dataset, &options, &model, &test_error));

    free_all_ballast();
    if (!trained)
        return NULL;

    bool saved = works(pgw_model_save(model, "model.json", &test_error));

    pgw_model_close(model);
    return saved ? test_read_file("model.json", NULL) : NULL;
}

static void train_and_compare(void)
{
    uint64_t written = stats_of(world.engine).bytes_written;
    char *model = train(one_in(4) ? NULL : &world.callers[0]);

    ASSERT(!model || strcmp(model, models[world.specimen - specimens]) == 0, "the model differs");
    tally.models += model != NULL;
    tally.spilled_models += model && stats_of(world.engine).bytes_written > written;
    free(model);
}

static void dismiss_callers(void)
{
    for (caller *self = world.callers; self < world.callers + world.caller_count; self++) {
        bool walks_first = one_in(2);

        for (uint32_t i = 0; walks_first && i < WALKS; i++)
            close_walk(&self->walks[i]);
        for (uint32_t i = 0; i < RETAINED; i++)
            release(&self->retained[i]);
        for (uint32_t i = 0; i < WALKS; i++)
            close_walk(&self->walks[i]);
    }
}

/*
 * Once the disk is well, no read fails again. Row state that could not be written stays lost, and a
 * garbled page may still be waiting for its check.
 */
static void recover(void)
{
    uint64_t garbled = simulation_disk.faults[0][DISK_GARBLED];
    walk last = {0};

    memset(simulation_disk.chances, 0, sizeof simulation_disk.chances);
    world.caller_count = 1;
    begin_walk(&last);
    while (last.iter && last.next < world.specimen->pages) {
        pgw_status status = step(&last);

        if (status == PGW_ERR_BUDGET || (status == PGW_ERR_IO && says("cannot write")))
            break;
        ASSERT(status == PGW_OK || (status == PGW_ERR_DAMAGED && garbled-- > 0),
               "a fault outlasts its cause: %s", test_error.message);
    }
    close_walk(&last);
}

static void close_handles(void)
{
    for (uint32_t i = 0; i < STATES; i++)
        close_state(&world.states[i]);
    pgw_dataset_close(world.dataset);
    pgw_engine_close(world.engine);
}

/* Each schedule has only some kinds of fault, or the fatal ones would leave no time for the rest.
 */
static void draw_faults(void)
{
    for (int write = 0; write < 2; write++)
        for (disk_fault fault = 0; fault < DISK_FAULTS; fault++)
            if (one_in(fault < DISK_EINVAL ? 2 : write ? 6 : 3))
                simulation_disk.chances[write][fault] =
                    (fault < DISK_EINVAL ? 0.25 : 0.06) / (double)(1 + 9 * below(2));
}

/* A temporary dataset is built on the bad disk, and makes its other kinds of page there. */
static bool obtain_dataset(void)
{
    recipe how = world.specimen->how;

    if (!world.temporary)
        return works(pgw_dataset_open(world.engine, how.path, &world.dataset, &test_error));
    how.path = NULL;
    how.options.in_memory = one_in(4);

    bool built = works(try_build(world.engine, &world.specimen->data, how, &world.dataset));

    tally.builds += built;
    return built;
}

static void use_dataset(void)
{
    if (world.trains)
        train_and_compare();
    create_state();
    if (world.temporary || world.trains || one_in(2))
        squeeze(&world.callers[0]);
    simulation_run(world.caller_count, run_caller);
}

/* Returns the disk's trace. */
static uint64_t run_schedule(uint64_t seed)
{
    world = (struct world){.random = seed};
    world.specimen = &specimens[one_in(8) ? SPECIMEN_STRIPED : below(2)];
    world.temporary = world.specimen != &specimens[SPECIMEN_STRIPED] && one_in(8);
    world.caller_count = one_in(2) ? 1 : 2 + below(SIMULATION_CALLERS_MAX - 1);
    world.trains = one_in(8);

    uint64_t budget =
        world.temporary ? PGW_BUILD_BYTES_MIN : (world.trains ? 1536 : 256) * KIB + below(MIB);

    begin_inspections();
    world.engine = simulation_begin(~world.random, budget, inspect_pager);
    draw_faults();
    if (obtain_dataset())
        use_dataset();
    if (world.dataset && one_in(2)) {
        dismiss_callers();
        check_idle_pager(world.engine);
        free_all_ballast();
        recover();
        close_handles();
    } else {
        close_handles();
        free_all_ballast();
        dismiss_callers();
    }
    simulation_end();

    for (int write = 0; write < 2; write++)
        for (disk_fault fault = 0; fault < DISK_FAULTS; fault++)
            tally.faults[write][fault] += simulation_disk.faults[write][fault];
    tally.overtakings += simulation_disk.overtakings;
    return simulation_disk.trace;
}

static void make_specimens(void)
{
    for (int i = 0; i < SPECIMENS; i++) {
        world = (struct world){.engine = simulation_begin(0, 64 * MIB, NULL)};
        specimen_make(&specimens[i], world.engine, i);
        world.dataset = open_cache(world.engine, specimens[i].how.path);
        models[i] = train(NULL);
        ck_assert_ptr_nonnull(models[i]);
        close_handles();
        simulation_end();
    }
}

static void check_coverage(void)
{
    for (disk_fault fault = 0; fault < DISK_FAULTS; fault++)
        ck_assert_msg((tally.faults[0][fault] || fault == DISK_ENOSPC) &&
                          (tally.faults[1][fault] || fault == DISK_GARBLED),
                      "fault %u never occurred", fault);
    ck_assert(tally.statuses[PGW_ERR_IO] && tally.statuses[PGW_ERR_DAMAGED] &&
              tally.statuses[PGW_ERR_BUDGET]);
    ck_assert(tally.overtakings && tally.recoveries && tally.builds);
    ck_assert(tally.spilled_models);
    check_pager_coverage();
}

static uint64_t seed_count(void)
{
    return test_setting("PAGEWOOD_SEED_COUNT", test_is_brief() ? 150 : SEEDS_FOR_COVERAGE);
}

/* Shared with the runner's process, which names the seed however the test's own ends. */
static struct progress {
    uint64_t seed;
    bool running;
} * progress;

static void share_progress(void)
{
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(progress != MAP_FAILED);
}

static void name_failed_seed(void)
{
    if (progress->running)
        printf("To replay the failure: PAGEWOOD_FIRST_SEED=%ju PAGEWOOD_SEED_COUNT=1\n",
               progress->seed);
}

START_TEST(every_schedule_gives_right_bytes_or_a_clear_error)
{
    uint64_t first = test_setting("PAGEWOOD_FIRST_SEED", 1);

    make_specimens();
    for (uint64_t seed = first; seed < first + seed_count(); seed++) {
        *progress = (struct progress){seed, true};

        uint64_t trace = run_schedule(seed);

        ASSERT(seed % 50 != 0 || run_schedule(seed) == trace, "a schedule does not replay");
    }
    progress->running = false;
    printf("%ju schedules from seed %ju: %ju pages and %ju models (%ju with spilled state) were "
           "right; "
           "%ju calls failed for the disk, and %ju for the budget\n",
           seed_count(), first, tally.pages, tally.models, tally.spilled_models,
           tally.statuses[PGW_ERR_IO] + tally.statuses[PGW_ERR_DAMAGED],
           tally.statuses[PGW_ERR_BUDGET]);
    fflush(stdout);
    if (seed_count() >= SEEDS_FOR_COVERAGE)
        check_coverage();
    for (int i = 0; i < SPECIMENS; i++) {
        specimen_free(&specimens[i]);
        free(models[i]);
    }
}

/* Every request must be aligned, though pages do not fill their last unit of the disk. */
START_TEST(ragged_pages_are_right_when_most_transfers_are_short)
{
    pgw_engine *engine = simulation_begin(_i, 64 * MIB, NULL);
    specimen *made = &specimens[_i];

    simulation_disk.chances[0][DISK_SHORT] = simulation_disk.chances[1][DISK_SHORT] = 0.9;
    specimen_make(made, engine, _i);
    ck_assert_uint_ne(made->blocks[PGW_KIND_GHIST][made->pages - 1][0].size % PGW_IO_ALIGN, 0);

    pgw_dataset *dataset = open_cache(engine, made->how.path);

    check_dataset(dataset, &made->data);
    ck_assert(simulation_disk.faults[0][DISK_SHORT] && simulation_disk.faults[1][DISK_SHORT]);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    simulation_end();
    specimen_free(made);
}

void test_suite(TCase *tests)
{
    tcase_set_timeout(tests, 300 + (double)seed_count() / 5);
    tcase_add_unchecked_fixture(tests, share_progress, name_failed_seed);
    tcase_add_loop_test(tests, ragged_pages_are_right_when_most_transfers_are_short, 0, SPECIMENS);
    tcase_add_test(tests, every_schedule_gives_right_bytes_or_a_clear_error);
}
