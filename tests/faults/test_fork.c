/* A forked child works or fails at once, and leaves its parent's files alone. */
#include "dataset/table/pieces.h"
#include "pager/frame.h"

#include "faults/crowd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS 4000
#define THREADS 4
#define HANG_SECONDS 30

static pgw_engine *engine;
static pgw_dataset *dataset;
static pgw_model *model;
static pgw_train_options training;
static uint64_t right_model;
static uint64_t right_predictions;

static void begin(pgw_engine_options options)
{
    options.memory_bytes = 64 * MIB;
    options.threads = THREADS;
    crowd_begin(ROWS);
    engine = engine_with(options);
    dataset = open_cache(engine, "cache");
    training = options_for(PGW_LOGISTIC, 2, 4);
    ASSERT_OK(pgw_train(dataset, &training, &model, &test_error));
    ASSERT_OK(hash_predictions(model, dataset, &right_predictions));
    right_model = hash_of_model(model);
}

static void close_all(void)
{
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
}

static pid_t fork_with_alarm(void)
{
    pid_t child = fork();

    ASSERT(child >= 0, "cannot fork");
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(HANG_SECONDS);
    }
    return child;
}

/* What a child inherits is never freed, so LeakSanitizer must not see it exit. */
static _Noreturn void leave(void)
{
#ifdef __SANITIZE_ADDRESS__
    fcloseall();
    _exit(EXIT_SUCCESS);
#else
    exit(EXIT_SUCCESS);
#endif
}

static void await(pid_t child)
{
    int status = -1;

    waitpid(child, &status, 0);
    ASSERT(status == 0, "the child %s (status %d)", status == SIGALRM ? "hung" : "failed", status);
}

static void in_a_child(void (*run)(void))
{
    pid_t child = fork_with_alarm();

    if (child == 0) {
        run();
        leave();
    }
    await(child);
}

static void work_afresh(void)
{
    pgw_engine *own = engine_with((pgw_engine_options){64 * MIB, .threads = THREADS});
    pgw_dataset *reopened = open_cache(own, "cache");
    pgw_dataset *ingested;
    uint64_t predictions;

    ASSERT(hash_of_training(reopened, training) == right_model, "the child's model differs");
    ASSERT(pgw_team(own, THREADS) == THREADS, "the child has fewer threads");
    ASSERT_OK(hash_predictions(model, reopened, &predictions));
    ASSERT(predictions == right_predictions, "the inherited model predicts otherwise");
    ASSERT_OK(crowd_ingest(own, NULL, &ingested));
    pgw_dataset_close(ingested);
    pgw_dataset_close(reopened);
    test_engine_close(own);
}

static void work_and_fork_again(void)
{
    work_afresh();
    in_a_child(work_afresh);
}

START_TEST(children_and_their_parent_train_the_same_model)
{
    begin((pgw_engine_options){0});
    in_a_child(work_and_fork_again);
    ck_assert_uint_eq(hash_of_training(dataset, training), right_model);
    close_all();
}

static void build_afresh(void)
{
    crowd_begin(ROWS);
}

START_TEST(a_parent_may_have_used_openmp_for_itself)
{
    int threads = 0;

#pragma omp parallel num_threads(THREADS) reduction(+ : threads)
    threads++;
    ck_assert_int_eq(threads, THREADS);
    in_a_child(build_afresh);
}

static pgw_iter *iter;
static pgw_state *state;
static const pgw_page *retained;
static pgw_window window;
static pgw_writer *writer;
static pgw_histogrammer *histogrammer;
static pgw_sample_writer *sampler;

#define ASSERT_REFUSED(call) ASSERT_FAILS(call, PGW_ERR_FORKED, "belongs to the parent process")

static void use_the_engine(void)
{
    pgw_error *error = &test_error;
    pgw_dataset *other;
    pgw_writer *second;
    pgw_schema *schema;
    void *memory;

    ASSERT_REFUSED(pgw_alloc(engine, &memory, 1, 1, "a byte", error));
    ASSERT_REFUSED(pgw_schema_create(engine, 1, &schema, error));
    ASSERT_REFUSED(pgw_dataset_open(engine, "cache", &other, error));
    ASSERT_REFUSED(pgw_writer_open(engine, "cache", NULL, &second, error));
    ASSERT_REFUSED(crowd_ingest(engine, "cache", &other));
    ASSERT_REFUSED(pgw_device_require(engine, 1, "a byte", error));
    ASSERT_REFUSED(pgw_model_save(model, "model.json", error));
    ck_assert_uint_eq(stats_of(engine).threads, THREADS);
}

static void use_the_dataset(void)
{
    pgw_error *error = &test_error;
    const uint64_t *counts;
    pgw_dataset *other;
    pgw_writer *second;
    pgw_state *more;
    pgw_iter *another;
    uint64_t hash;

    ck_assert_uint_eq(pgw_dataset_info(dataset)->rows, ROWS);
    ASSERT_REFUSED(pgw_dataset_verify(dataset, error));
    ASSERT_REFUSED(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, error));
    ASSERT_REFUSED(pgw_dataset_hit_counts(dataset, &counts, error));
    ASSERT_REFUSED(pgw_dataset_rebin(dataset, 16, &other, error));
    ASSERT_REFUSED(pgw_dataset_drop(dataset, "sparse", &other, error));
    ASSERT_REFUSED(pgw_writer_amend(dataset, NULL, &second, error));
    ASSERT_REFUSED(pgw_state_create(dataset, 1, &more, error));
    ASSERT_REFUSED(pgw_iter_open(dataset, NULL, &another, error));
    ASSERT_REFUSED(try_training(dataset, training, &hash));
    ASSERT_REFUSED(hash_predictions(model, dataset, &hash));
}

static void use_the_pages(void)
{
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;
    pgw_error *error = &test_error;
    const pgw_page *page;

    ASSERT_REFUSED(pgw_iter_next(iter, &page, error));
    ASSERT_REFUSED(pgw_iter_restart(iter, NULL, error));
    ASSERT_REFUSED(pgw_pages_join(&retained, 1, PGW_KIND_SPARSE, &page, error));
    ASSERT_REFUSED(pgw_histogram_add(histogrammer, &window, NULL, error));
    ASSERT_REFUSED(pgw_sample_writer_add(sampler, &window, error));
    pgw_page_retain(window.pages[0]);
    check_page(window.pages[0], &crowd_table, cuts);
    check_page(retained, &crowd_table, cuts);
    memset(retained->states[0], 0xFF, retained->rows);
    pgw_page_release(window.pages[0]);
}

static void use_the_writer(void)
{
    pgw_dataset *finished;

    ASSERT_REFUSED(push_table(writer, &crowd_table, (recipe){0}));
    ASSERT_REFUSED(pgw_writer_pull(writer, NULL, NULL, NULL, &test_error));
    ASSERT_REFUSED(pgw_writer_finish(writer, &finished, &test_error));
}

static void close_handles(void)
{
    pgw_writer_close(writer);
    pgw_sample_writer_close(sampler);
    pgw_histogrammer_close(histogrammer);
    pgw_page_release(retained);
    pgw_iter_close(iter);
    pgw_state_close(state);
    close_all();
}

static void use_everything(void)
{
    use_the_engine();
    use_the_dataset();
    use_the_pages();
    use_the_writer();
    work_afresh();
    close_handles();
}

/* The writer has pages on disk, and the iterator is in the middle of a pass. */
static void open_handles(void)
{
    pgw_build_options options = {.page_rows = CROWD_PAGE_ROWS};

    ASSERT_OK(pgw_writer_open(engine, "unfinished", &options, &writer, &test_error));
    ASSERT_OK(push_table(writer, &crowd_table, (recipe){0}));
    ASSERT_OK(pgw_histogrammer_create(dataset, 0, &histogrammer, &test_error));
    ASSERT_OK(pgw_sample_writer_open(dataset, NULL, &sampler, &test_error));
    ASSERT_OK(pgw_state_create(dataset, 1, &state, &test_error));
    iter = open_iter(dataset, (pgw_iter_options){PGW_KIND_GHIST, .labels = true, .writes = {true},
                                                 .states = {state}});
    pgw_page_retain(retained = next_page(iter));
    ASSERT_OK(pgw_iter_next_window(iter, 0, &window, &test_error));
}

START_TEST(inherited_handles_fail_at_once_and_harm_nothing)
{
    pgw_dataset *finished;
    pgw_writer *rival;

    begin((pgw_engine_options){.io = _i ? PGW_IO_THREADS : PGW_IO_AUTO});
    open_handles();
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));

    /* As if other threads were in the middle of every call. */
    pthread_mutex_t *locks[] = {&dataset->derived.making, &dataset->lock, &engine->pager->lock};
    int files = count_files("unfinished");

    for (size_t i = 0; i < LENGTH_OF(locks); i++)
        pthread_mutex_lock(locks[i]);
    in_a_child(use_everything);
    for (size_t i = 0; i < LENGTH_OF(locks); i++)
        pthread_mutex_unlock(locks[i]);

    ck_assert_int_eq(count_files("unfinished"), files);
    ck_assert(pgw_is_model("model.json"));
    ASSERT_FAILS(pgw_writer_open(engine, "unfinished", NULL, &rival, &test_error), PGW_ERR_LOCKED,
                 "being written");
    ASSERT_OK(pgw_writer_finish(writer, &finished, &test_error));
    ASSERT_OK(pgw_dataset_verify(finished, &test_error));
    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    check_dataset(finished, &crowd_table);
    ck_assert_uint_eq(*(uint8_t *)retained->states[0], 0);
    ck_assert_uint_eq(next_page(iter)->index, 2);
    pgw_dataset_close(finished);
    close_handles();
}

static int lifeline[2];

/* Leaves a child that lives until the test closes the pipe. */
static pgw_status fork_and_die(void *context, FILE *file, const char *name, pgw_error *error)
{
    pid_t parent = getpid();
    char byte;

    (void)context, (void)file, (void)name, (void)error;
    if (fork_with_alarm() == 0) {
        close(lifeline[1]);
        kill(parent, SIGKILL);
        _exit((int)read(lifeline[0], &byte, 1));
    }
    for (;;)
        pause();
    return PGW_OK;
}

START_TEST(a_child_that_outlives_a_writer_does_not_keep_its_locks)
{
    int status;

    begin((pgw_engine_options){0});
    ck_assert_int_eq(pipe(lifeline), 0);

    pid_t doomed = fork_with_alarm();

    if (doomed == 0) {
        ASSERT_OK(pgw_writer_open(test_engine(16 * MIB), "cache", NULL, &writer, &test_error));
        ASSERT_OK(pgw_output_write("model.json", fork_and_die, NULL, &test_error));
    }
    ck_assert(waitpid(doomed, &status, 0) == doomed && status == SIGKILL);
    build_cache(&crowd_table, (recipe){.path = "cache"});
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    close(lifeline[1]);
    close_all();
}

/* The files that a child opens would take the numbers of any that the fork had merely closed. */
static void open_files_and_exit(void)
{
    for (int i = 0; i < 32; i++)
        ASSERT(open("bystander", O_WRONLY | O_CREAT, 0600) >= 0, "cannot open a file");
}

static bool fork_on_progress(void *forks, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    in_a_child(open_files_and_exit);
    ++*(int *)forks;
    return true;
}

START_TEST(a_childs_exit_disturbs_no_stream)
{
    int forks = 0;
    pgw_engine *forking = engine_with(
        (pgw_engine_options){64 * MIB, THREADS, .progress = fork_on_progress, .context = &forks});
    pgw_dataset *ingested;
    pgw_model *loaded;
    size_t length;

    begin((pgw_engine_options){0});
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    ASSERT_OK(pgw_model_load(forking, "model.json", &loaded, &test_error));
    ck_assert_int_gt(forks, 0);
    ck_assert_uint_eq(hash_of_model(loaded), right_model);
    ASSERT_OK(crowd_ingest(forking, "ingested", &ingested));
    check_dataset(ingested, &crowd_table);
    free(test_read_file("bystander", &length));
    ck_assert_uint_eq(length, 0);
    pgw_dataset_close(ingested);
    pgw_model_close(loaded);
    test_engine_close(forking);
    close_all();
}

static void fork_on_round(void *child, const pgw_round *round)
{
    if (round->index == 0)
        *(pid_t *)child = fork_with_alarm();
}

START_TEST(training_that_is_forked_goes_on_only_in_the_parent)
{
    pid_t child = -1;
    uint64_t hash = 0;

    begin((pgw_engine_options){0});
    training.on_round = fork_on_round;
    training.context = &child;

    pgw_status status = try_training(dataset, training, &hash);

    if (child == 0) {
        ASSERT_REFUSED(status);
        leave();
    }
    await(child);
    ASSERT_OK(status);
    ck_assert_uint_eq(hash, right_model);
    close_all();
}

static atomic_bool stopping;

static void keep_training(uint32_t unused)
{
    (void)unused;
    while (!stopping)
        ASSERT(hash_of_training(dataset, training) == right_model, "the parent's model differs");
}

static void keep_reading(uint32_t unused)
{
    (void)unused;
    while (!stopping)
        ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
}

static void keep_building(uint32_t io)
{
    while (!stopping) {
        pgw_engine *own = engine_with((pgw_engine_options){64 * MIB, THREADS, .io = io});
        pgw_dataset *built;

        ASSERT_OK(crowd_ingest(own, "ingested", &built));
        ASSERT_OK(pgw_dataset_verify(built, &test_error));
        pgw_dataset_close(built);
        pgw_engine_close(own);
    }
}

static void use_old_and_new(void)
{
    use_the_dataset();
    work_afresh();
    close_all();
}

START_TEST(a_fork_may_come_in_the_middle_of_any_call)
{
    pgw_io io = _i ? PGW_IO_THREADS : PGW_IO_AUTO;
    task tasks[] = {{keep_training, 0}, {keep_reading, 0}, {keep_building, io}};

    begin((pgw_engine_options){.io = io});
    crowd_start(tasks, LENGTH_OF(tasks));
    for (uint64_t forks = test_setting("PAGEWOOD_TEST_FORKS", 10); forks > 0; forks--)
        in_a_child(use_old_and_new);
    stopping = true;
    crowd_join();
    close_all();
}

static pgw_request *pending;
static int outcome_of_read = -1;

static void hold_request(pgw_io_backend *backend, pgw_request *request)
{
    (void)backend;
    pending = request;
}

static void note_outcome(pgw_transfer *transfer, int result)
{
    (void)transfer;
    outcome_of_read = result;
}

/* How often a read is submitted if a fork comes during each of the first `forks`. */
static int count_submissions(int forks)
{
    static _Alignas(PGW_IO_ALIGN) uint8_t buffer[PGW_IO_ALIGN];
    pgw_io_backend backend = {.submit = hold_request};
    pgw_transfer transfer = {
        .request = {.buffer = buffer}, .remaining = sizeof buffer, .done = note_outcome};
    int count = 0;

    outcome_of_read = -1;
    for (pgw_transfer_start(&backend, &transfer); outcome_of_read < 0; count++) {
        if (count < forks)
            in_a_child(leave);
        pending->done(pending, sizeof buffer);
    }
    ck_assert_int_eq(outcome_of_read, 0);
    return count;
}

START_TEST(a_read_that_a_fork_overlaps_is_made_again)
{
    ck_assert_int_eq(count_submissions(0), 1);
    ck_assert_int_eq(count_submissions(1), 2);
    ck_assert_int_lt(count_submissions(10), 10);
}

void test_suite(TCase *tests)
{
    tcase_add_test(tests, children_and_their_parent_train_the_same_model);
    tcase_add_test(tests, a_parent_may_have_used_openmp_for_itself);
    tcase_add_loop_test(tests, inherited_handles_fail_at_once_and_harm_nothing, 0, 2);
    tcase_add_test(tests, a_child_that_outlives_a_writer_does_not_keep_its_locks);
    tcase_add_test(tests, a_childs_exit_disturbs_no_stream);
    tcase_add_test(tests, training_that_is_forked_goes_on_only_in_the_parent);
    tcase_add_test(tests, a_read_that_a_fork_overlaps_is_made_again);
    test_require(!SANITIZED, "an allocator that no fork leaves locked, as a sanitizer's may be");
    tcase_add_loop_test(tests, a_fork_may_come_in_the_middle_of_any_call, 0, 2);
}
