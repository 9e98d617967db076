/*
 * Threads that share an engine and a dataset. CI runs this under ThreadSanitizer too, which takes
 * any lock for an ordering; so the threads use ASSERT and relaxed atomics, and never ck_assert.
 */
#include "faults/crowd.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define ROWS 20000
#define CHECKED_PAGES 8 /* one in so many is compared cell by cell */

static pgw_engine *engine;
static pgw_dataset *dataset;

void *__real_mremap(void *address, size_t size, size_t new_size, int flags);
__typeof__(__real_mremap) __wrap_mremap;

/*
 * ThreadSanitizer does not see mappings move, so one that lands where another thread's has been
 * would seem to race with it. The lock shows the order that the kernel gives them.
 */
void *__wrap_mremap(void *address, size_t size, size_t new_size, int flags)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);

    void *moved = __real_mremap(address, size, new_size, flags);

    pthread_mutex_unlock(&lock);
    return moved;
}

static void begin(uint32_t io, uint64_t budget)
{
    engine = engine_with((pgw_engine_options){budget, .threads = 3, .io = io});
    dataset = open_cache(engine, "cache");
}

static void run_together(task *tasks, size_t count)
{
    crowd_start(tasks, count);
    crowd_join();
}

static void end(void)
{
    pgw_stats stats = stats_of(engine);

    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static void sample_page(const pgw_page *page, const pgw_dataset *of, uint64_t turn)
{
    if (page->index % CHECKED_PAGES == turn % CHECKED_PAGES)
        check_page(page, &crowd_table, pgw_dataset_info(of)->cuts);
}

/* Three passes, each of which finds in its row state what the last one wrote. */
static void walk_dataset(pgw_dataset *walked, pgw_kind kind, uint32_t row_bytes)
{
    pgw_iter_options options = {kind, .labels = true, .writes = {true}};

    ASSERT_OK(pgw_state_create(walked, row_bytes, &options.states[0], &test_error));

    pgw_iter *iter = open_iter(walked, options);

    for (uint64_t pass = 0; pass < 3; pass++) {
        uint64_t rows = 0;
        pgw_window window;

        do {
            ASSERT_OK(pgw_iter_next_window(iter, pass * CROWD_PAGE_ROWS, &window, &test_error));
            for (const pgw_page *const *at = window.pages; at < window.pages + window.count; at++) {
                uint64_t *last = (uint64_t *)(*at)->states[0] + (*at)->rows - 1;

                ASSERT((*at)->base_row == rows && *last == pass * rows, "row %ju is wrong", rows);
                sample_page(*at, walked, pass + kind);
                *last += rows;
                rows += (*at)->rows;
            }
        } while (window.count > 0);
        ASSERT(rows == crowd_table.rows, "a pass gave %ju rows", rows);
    }
    pgw_iter_close(iter);
    pgw_state_close(options.states[0]);
}

static void walk(uint32_t kind)
{
    walk_dataset(dataset, kind, sizeof(uint64_t));
}

/* Has more row state than the budget holds, which pushes the others' pages out. */
static void flood(uint32_t unused)
{
    (void)unused;
    walk_dataset(dataset, PGW_KIND_METADATA, stats_of(engine).budget_bytes / crowd_table.rows + 8);
}

/* Its frames overlap those of whole pages, and it gives up with reads under way. */
static void glance(uint32_t feature)
{
    bool wanted[64] = {0};

    wanted[feature] = true;
    for (int i = 0; i < 20; i++) {
        pgw_iter *iter = open_iter(
            dataset, (pgw_iter_options){PGW_KIND_GHIST, .features = wanted, .transient = i % 2});
        const pgw_page *page = next_page(iter);

        ASSERT(pgw_page_bin(page, 0, feature) ==
                   bin_of(pgw_dataset_info(dataset)->cuts, feature, crowd_table.values[feature]),
               "a bin is wrong");
        pgw_iter_close(iter);
    }
}

static const pgw_page *_Atomic mailbox;

/* Leaves each page for another thread, and releases the one that it finds. */
static void swap_pages(uint32_t kind)
{
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){kind, .labels = true});

    for (const pgw_page *page; (page = next_page(iter));) {
        pgw_page_retain(page);
        page = atomic_exchange(&mailbox, page);
        if (page)
            sample_page(page, dataset, 0);
        pgw_page_release(page);
    }
    pgw_iter_close(iter);
}

static void watch(uint32_t unused)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    uint64_t bytes_read = 0;

    (void)unused;
    for (int i = 0; i < 100; i++) {
        pgw_stats stats = stats_of(engine);

        ASSERT(stats.bytes_read >= bytes_read && pgw_available(engine) <= stats.budget_bytes,
               "the counters are wrong");
        ASSERT(info->rows == ROWS && pgw_schema_categories(info->schema, 4) == 20, "wrong info");
        ASSERT(pgw_bytes_now(info->disk_bytes, PGW_KIND_COLUMNS) % 4096 == 0, "wrong bytes");
        bytes_read = stats.bytes_read;
        usleep(500);
    }
}

static void count_hits(uint32_t feature)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    const uint64_t *counts;
    uint64_t sum = 0;

    ASSERT_OK(pgw_dataset_hit_counts(dataset, &counts, &test_error));
    for (uint32_t bin = info->cuts->offsets[feature]; bin < info->cuts->offsets[feature + 1]; bin++)
        sum += counts[bin];
    ASSERT(sum == info->feature_entries[feature], "feature %u has %ju hits", feature, sum);
}

static void verify(uint32_t times)
{
    while (times-- > 0)
        ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
}

static void remake_columns(uint32_t percent)
{
    pgw_prepare_options options = {.sparse_threshold = percent / 100.0};

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, &options, &test_error));
    walk(PGW_KIND_COLUMNS);
}

START_TEST(threads_walk_make_and_pass_on_pages)
{
    task tasks[] = {
        {walk, PGW_KIND_SPARSE},
        {walk, PGW_KIND_SPARSE},
        {walk, PGW_KIND_GHIST},
        {walk, PGW_KIND_COLUMNS},
        {walk, PGW_KIND_ELLPACK},
        {walk, PGW_KIND_ELLPACK},
        {flood, 0},
        {glance, 0},
        {swap_pages, PGW_KIND_SPARSE},
        {swap_pages, PGW_KIND_GHIST},
        {swap_pages, PGW_KIND_ELLPACK},
        {watch, 0},
        {count_hits, 2},
        {count_hits, 5},
        {verify, 2},
        {remake_columns, 90},
    };

    crowd_begin(ROWS);
    begin(_i, 2 * MIB);
    run_together(tasks, LENGTH_OF(tasks));
    ck_assert_uint_gt(stats_of(engine).fetches[PGW_KIND_STATE], 0);
    pgw_page_release(mailbox);
    end();
}

enum {
    PLAIN,
    SAMPLED,
    DEEP,
    RECIPES
};

static pgw_model *model;
static uint64_t right_models[RECIPES];
static uint64_t right_predictions;

static pgw_train_options recipe_of(uint32_t variant)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 2, 3);

    if (variant == SAMPLED) {
        options.subsample = 0.2;
        options.colsample_bynode = 0.5;
        options.valid = dataset;
    } else if (variant == DEEP) {
        options.max_depth = 7;
        options.rounds = 1;
    }
    return options;
}

static void expect(pgw_status status, const uint64_t *hash, uint64_t right)
{
    ASSERT_OK(status);
    ASSERT(*hash == right, "the answer differs from that of a thread alone");
}

static void train(uint32_t variant)
{
    uint64_t hash = 0;

    expect(try_training(dataset, recipe_of(variant), &hash), &hash, right_models[variant]);
}

static void predict(uint32_t times)
{
    for (uint64_t hash; times-- > 0;)
        expect(hash_predictions(model, dataset, &hash), &hash, right_predictions);
}

/* The model outlives its engine's handle, and is not charged to the next one. */
static void learn_answers(void)
{
    pgw_train_options options = recipe_of(PLAIN);

    crowd_begin(ROWS / 2);
    begin(PGW_IO_AUTO, PLENTY);
    for (uint32_t variant = 0; variant < RECIPES; variant++)
        right_models[variant] = hash_of_training(dataset, recipe_of(variant));
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ASSERT_OK(hash_predictions(model, dataset, &right_predictions));
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
}

static void drop_part(const char *part)
{
    pgw_dataset *whole = dataset;

    ASSERT_OK(pgw_dataset_drop(whole, part, &dataset, &test_error));
    pgw_dataset_close(whole);
}

static task learners[] = {{train, PLAIN}, {train, SAMPLED}, {train, DEEP}, {predict, 2},
                          {predict, 1},   {verify, 4},      {flood, 0}};

START_TEST(threads_train_and_predict_while_pages_come_and_go)
{
    learn_answers();
    begin(_i, 8 * MIB);
    run_together(learners, LENGTH_OF(learners));
    ck_assert_uint_gt(stats_of(engine).fetches[PGW_KIND_STATE], 0);
    end();
    pgw_model_close(model);
}

START_TEST(learners_that_do_not_fit_together_wait)
{
    learn_answers();
    begin(PGW_IO_AUTO, 2 * MIB);
    run_together(learners, 5);
    train(PLAIN);
    end();
    pgw_model_close(model);
}

START_TEST(predictors_choose_their_pages_while_a_trainer_makes_them)
{
    learn_answers();
    begin(PGW_IO_AUTO, 16 * MIB);
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    drop_part("sparse");
    drop_part("ghist");
    run_together(learners + 2, 3);
    end();
    pgw_model_close(model);
}

static void check_and_close(pgw_dataset *made)
{
    walk_dataset(made, PGW_KIND_GHIST, sizeof(uint64_t));
    pgw_dataset_close(made);
}

static void ingest(uint32_t lasting)
{
    pgw_dataset *made;

    ASSERT_OK(crowd_ingest(engine, lasting ? "ingested" : NULL, &made));
    check_and_close(made);
}

static void push(uint32_t with_reference)
{
    pgw_build_options options = {.reference = with_reference ? dataset : NULL};

    check_and_close(matrix_build(&crowd_matrix, engine, NULL, options, 1000));
}

static void rebin(uint32_t max_bin)
{
    pgw_dataset *made;

    ASSERT_OK(pgw_dataset_rebin(dataset, max_bin, &made, &test_error));
    check_and_close(made);
}

static void reopen(uint32_t kind)
{
    pgw_dataset *own = open_cache(engine, "cache");

    walk_dataset(own, kind, sizeof(uint64_t));
    pgw_dataset_close(own);
}

START_TEST(threads_build_on_one_engine)
{
    task tasks[] = {{ingest, true},
                    {ingest, false},
                    {push, true},
                    {push, false},
                    {rebin, 16},
                    {rebin, 16},
                    {reopen, PGW_KIND_ELLPACK},
                    {walk, PGW_KIND_ELLPACK}};

    crowd_begin(ROWS / 5);
    begin(_i, 64 * MIB);
    run_together(tasks, LENGTH_OF(tasks));
    verify(1);
    end();
}

START_TEST(builds_that_do_not_fit_together_take_turns)
{
    task tasks[] = {{ingest, true}, {ingest, false}, {ingest, false}, {ingest, false},
                    {push, true},   {push, false},   {push, false},   {push, false}};

    crowd_begin(ROWS / 2);
    begin(PGW_IO_AUTO, 16 * MIB);
    run_together(tasks, LENGTH_OF(tasks));
    end();
}

static atomic_int holders;
static atomic_int refusals;

/* Each takes its first part, and then wants more than is left while the other has its own. */
static void hoard(uint32_t mebibytes)
{
    void *first;
    void *second;

    ASSERT_OK(pgw_alloc(engine, &first, 6, MIB, "a test", &test_error));
    /* The other thread waits only for one that it has seen at work. */
    ASSERT_OK(pgw_progress(engine, "holding", 0, 0, &test_error));
    for (holders++; holders < 2; usleep(1000))
        ASSERT_OK(pgw_progress(engine, "holding", 0, 0, &test_error));
    for (int i = 0; mebibytes == 0 && i < 100; i++, usleep(1000))
        ASSERT_OK(pgw_progress(engine, "holding", 0, 0, &test_error));
    refusals += pgw_alloc(engine, &second, mebibytes, MIB, "a test", &test_error) != PGW_OK;
    pgw_free(first);
    pgw_free(second);
}

START_TEST(a_thread_waits_for_memory_and_one_gives_way_in_a_deadlock)
{
    task tasks[] = {{hoard, 8}, {hoard, _i ? 8 : 0}};

    engine = test_engine(16 * MIB);
    run_together(tasks, LENGTH_OF(tasks));
    ck_assert_int_eq(refusals, _i);
    test_engine_close(engine);
}

START_TEST(an_idle_writer_keeps_no_other_waiting_for_good)
{
    pgw_writer *idle;

    crowd_begin(ROWS / 20);
    begin(PGW_IO_AUTO, 16 * MIB);
    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &idle, &test_error));
    run_together(&(task){ingest, false}, 1);
    pgw_writer_close(idle);
    end();
}

static pgw_iter *orphans[4];

static void finish_orphan(uint32_t number)
{
    const pgw_page *page = next_page(orphans[number]);

    pgw_page_retain(page);
    pgw_iter_close(orphans[number]);
    check_page(page, &crowd_table, NULL);
    pgw_page_release(page);
}

START_TEST(any_thread_may_be_the_last_to_let_go)
{
    task tasks[LENGTH_OF(orphans)];

    crowd_begin(ROWS / 5);
    begin(_i, MIB);
    for (uint32_t i = 0; i < LENGTH_OF(tasks); i++) {
        orphans[i] = open_iter(dataset, (pgw_iter_options){PGW_KIND_SPARSE, .labels = true});
        tasks[i] = (task){.run = finish_orphan, .variant = i};
    }
    crowd_start(tasks, LENGTH_OF(tasks));
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    crowd_join();
}

/* PGW_IO_AUTO is io_uring wherever the host allows it. */
static void add_for_both_back_ends(TCase *tests, const TTest *test)
{
    test_add_loop(tests, test, PGW_IO_AUTO, PGW_IO_AUTO + 1);
    test_add_loop(tests, test, PGW_IO_THREADS, PGW_IO_THREADS + 1);
}

void test_suite(TCase *tests)
{
    add_for_both_back_ends(tests, threads_walk_make_and_pass_on_pages);
    add_for_both_back_ends(tests, threads_train_and_predict_while_pages_come_and_go);
    tcase_add_test(tests, learners_that_do_not_fit_together_wait);
    tcase_add_test(tests, predictors_choose_their_pages_while_a_trainer_makes_them);
    add_for_both_back_ends(tests, threads_build_on_one_engine);
    tcase_add_test(tests, builds_that_do_not_fit_together_take_turns);
    tcase_add_loop_test(tests, a_thread_waits_for_memory_and_one_gives_way_in_a_deadlock, 0, 2);
    tcase_add_test(tests, an_idle_writer_keeps_no_other_waiting_for_good);
    add_for_both_back_ends(tests, any_thread_may_be_the_last_to_let_go);
}
