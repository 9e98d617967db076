/*
 * The power fails at every moment of each thing that Pagewood publishes. A reader must then find
 * the old state or the new one, and only the new one once the call has returned. Running again must
 * give the new one.
 *
 * At each moment the unsynced changes are all kept, all lost, lost but for each one, kept but for
 * each one, and then kept, lost and torn at random, $PAGEWOOD_RANDOM_CUTS times.
 */
#include "dataset/format/manifest.h"

#include "dataset/fixture.h"
#include "faults/power_cut.h"
#include "faults/simulation.h"

#include <pagewood/boost.h>

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOT "disk"
#define CACHE ROOT "/cache"
#define DISK ROOT "/other"
#define MODEL ROOT "/model.json"

enum {
    STATES_MAX = 4,
    IMAGES_MAX = 1 << 18,
    ROUNDS = 3,
};

static pgw_engine *engine;
static table old_rows;
static table new_rows;
static recipe how = {CACHE, .options = {.page_rows = 16, .max_bin = 8}};

static pgw_status build_old(void)
{
    pgw_dataset *dataset;

    return close_after(try_build(engine, &old_rows, how, &dataset), &dataset);
}

static pgw_status build_new(void)
{
    pgw_dataset *dataset;

    return close_after(try_build(engine, &new_rows, how, &dataset), &dataset);
}

/* Its maker did not sync the directory's name. */
static pgw_status make_directory(void)
{
    ck_assert_int_eq(mkdir(CACHE, 0777), 0);
    return PGW_OK;
}

static pgw_status abandon_build(void)
{
    pgw_writer *writer;

    PGW_TRY(pgw_writer_open(engine, CACHE, &how.options, &writer, &test_error));

    pgw_status status = push_table(writer, &old_rows, how);

    ck_assert_int_gt(count_files(CACHE), 1);
    pgw_writer_close(writer);
    return status;
}

static pgw_status build_without_last_sync(void)
{
    record_fail_sync_after_rename();
    ASSERT_FAILS(build_new(), PGW_ERR_IO, "may not survive a crash");
    return PGW_OK;
}

static pgw_status derive_columns(void)
{
    pgw_dataset *dataset;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    return close_after(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, NULL, &test_error), &dataset);
}

static pgw_status count_hits(void)
{
    pgw_dataset *dataset;
    const uint64_t *hits;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    return close_after(pgw_dataset_hit_counts(dataset, &hits, &test_error), &dataset);
}

static pgw_status rebin(void)
{
    pgw_dataset *dataset;
    pgw_dataset *rebinned;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    PGW_TRY(close_after(pgw_dataset_rebin(dataset, 4, &rebinned, &test_error), &dataset));
    return close_after(PGW_OK, &rebinned);
}

static pgw_status amend(void)
{
    pgw_batch batch = {old_rows.rows, .labels = new_rows.values, .weights = old_rows.labels};
    pgw_dataset *dataset;
    pgw_writer *writer;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    PGW_TRY(close_after(pgw_writer_amend(dataset, NULL, &writer, &test_error), &dataset));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));

    pgw_status status = pgw_writer_finish(writer, &dataset, &test_error);

    pgw_writer_close(writer);
    return close_after(status, &dataset);
}

static pgw_status drop(void)
{
    pgw_dataset *dataset;
    pgw_dataset *rest;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    PGW_TRY(close_after(pgw_dataset_drop(dataset, "sparse", &rest, &test_error), &dataset));
    return close_after(PGW_OK, &rest);
}

/* Running it again must not add the rows twice. */
static pgw_status append(void)
{
    pgw_dataset *dataset;
    pgw_writer *writer;

    PGW_TRY(pgw_dataset_open(engine, CACHE, &dataset, &test_error));
    PGW_TRY(close_after(pgw_writer_append(dataset, NULL, &writer, &test_error), &dataset));
    ASSERT_OK(push_table(writer, &new_rows, how));

    pgw_status status = pgw_writer_finish(writer, &dataset, &test_error);

    pgw_writer_close(writer);
    if (status == PGW_ERR_INPUT && strstr(test_error.message, "in the cache already"))
        return PGW_OK;
    return close_after(status, &dataset);
}

static pgw_status remove_cache(void)
{
    if (!pgw_is_cache(CACHE)) {
        rmdir(CACHE);
        return PGW_OK;
    }
    return pgw_cache_remove(engine, CACHE, &test_error);
}

static pgw_status build_damaged(void)
{
    PGW_TRY(build_old());
    ck_assert_int_eq(truncate(CACHE "/cuts-1.index", 8), 0);
    ck_assert_int_eq(truncate(CACHE "/ghist-1.pages", 8), 0);
    return PGW_OK;
}

static pgw_status repair(void)
{
    return pgw_cache_verify(engine, CACHE, &(pgw_verify_options){.repair = true}, &test_error);
}

static pgw_status train(const table *rows, const pgw_schema *schema, uint32_t checkpoint_rounds)
{
    pgw_dataset *dataset =
        build(engine, rows, (recipe){.options = {.schema = schema, .in_memory = true}});
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    options.rounds = ROUNDS;
    options.checkpoint_rounds = checkpoint_rounds;
    options.resume = checkpoint_rounds > 0;
    options.path = options.resume ? MODEL : NULL;
    PGW_TRY(close_after(pgw_train(dataset, &options, &model, &test_error), &dataset));

    pgw_status status = options.path ? PGW_OK : pgw_model_save(model, MODEL, &test_error);

    pgw_model_close(model);
    return status;
}

static pgw_status save_old_model(void)
{
    return train(&old_rows, NULL, 0);
}

static pgw_status save_new_model(void)
{
    return train(&new_rows, NULL, 0);
}

static pgw_status train_with_checkpoints(void)
{
    return train(&new_rows, NULL, 1);
}

/* A long name makes the file so large that the second round goes to the journal. */
static pgw_status train_with_journal(void)
{
    static char name[600 * KIB];
    pgw_schema *schema;

    memset(name, 'x', sizeof name - 1);
    ASSERT_OK(pgw_schema_create(engine, 2, &schema, &test_error));
    ASSERT_OK(pgw_schema_add_name(schema, name, &test_error));
    ASSERT_OK(pgw_schema_add_name(schema, "y", &test_error));

    pgw_status status = train(&new_rows, schema, 1);

    pgw_schema_release(schema);
    return status;
}

static void hash_damage(void *context, const pgw_damage *damage)
{
    *(uint64_t *)context += pgw_hash(damage->file, strlen(damage->file), 0);
}

/* The listed checksums stand for every byte that is not named as damaged. */
static uint64_t cache_state(void)
{
    pgw_directory directory;
    pgw_manifest manifest;
    pgw_dataset *dataset;
    uint64_t state = 0;

    if (access(CACHE "/" PGW_MANIFEST_NAME, F_OK) != 0) {
        ASSERT(pgw_dataset_open(engine, CACHE, &dataset, NULL) != PGW_OK, "a partial cache opens");
        return 0;
    }

    pgw_verify_options options = {hash_damage, .context = &state};

    if (pgw_cache_verify(engine, CACHE, &options, &test_error) == PGW_OK)
        pgw_dataset_close(open_cache(engine, CACHE));
    if (pgw_directory_open(engine, CACHE, &directory, &test_error) != PGW_OK ||
        pgw_manifest_read(&directory, &manifest, &test_error) != PGW_OK)
        return UINT64_MAX;
    for (uint32_t i = 0; i < manifest.count; i++)
        if (manifest.listings[i].part != PGW_PART_TABLE) /* which is unique to each build */
            state += manifest.listings[i].checksum;
    return state;
}

static uint64_t model_state(void)
{
    size_t size;

    if (access(MODEL, F_OK) != 0)
        return 0;

    char *text = test_read_file(MODEL, &size);
    uint64_t state = pgw_hash(text, size, 0);

    free(text);
    return state;
}

static const struct job {
    const char *name;
    pgw_status (*prepare)(void); /* or NULL; durably */
    pgw_status (*prelude)(void); /* or NULL; with cuts, but it is not run again */
    pgw_status (*run)(void);
    uint64_t (*state)(void);
    uint32_t publications;
    bool striped;
} jobs[] = {
    {"a first build", NULL, NULL, build_new, cache_state, .publications = 1},
    {"a build in a new directory", NULL, make_directory, build_new, cache_state, .publications = 1},
    {"a build after an abandoned one", NULL, abandon_build, build_new, cache_state,
     .publications = 1},
    {"a rebuild", build_old, NULL, build_new, cache_state, .publications = 1},
    {"a rebuild after a failed sync", build_old, build_without_last_sync, build_new, cache_state,
     .publications = 1},
    {"column pages", build_old, NULL, derive_columns, cache_state, .publications = 1},
    {"hit counts", build_old, NULL, count_hits, cache_state, .publications = 1},
    {"other cuts", build_old, NULL, rebin, cache_state, .publications = 1},
    {"new labels and weights", build_old, NULL, amend, cache_state, .publications = 1},
    {"a drop", build_old, NULL, drop, cache_state, .publications = 1},
    {"an append", build_old, NULL, append, cache_state, .publications = 1},
    {"a repair", build_damaged, NULL, repair, cache_state, .publications = 2},
    {"a first striped build", NULL, NULL, build_new, cache_state, 1, true},
    {"a striped rebuild", build_old, NULL, build_new, cache_state, 1, true},
    {"a striped append", build_old, NULL, append, cache_state, 1, true},
    {"a striped removal", build_old, NULL, remove_cache, cache_state, 1, true},
    {"a first model", NULL, NULL, save_new_model, model_state, .publications = 1},
    {"a second model", save_old_model, NULL, save_new_model, model_state, .publications = 1},
    {"checkpoints", NULL, NULL, train_with_checkpoints, model_state, .publications = ROUNDS},
    {"checkpoints with a journal", NULL, NULL, train_with_journal, model_state,
     .publications = ROUNDS - 1},
};

static struct trial {
    const struct job *job;
    uint32_t moments;
    uint32_t state_count;
    uint64_t states[STATES_MAX]; /* that readers saw while the power lasted, in order */
    int final_files;
    uint32_t image_count;
    uint64_t images[IMAGES_MAX];
} trial;

static int files_left(void)
{
    return (access(CACHE, F_OK) == 0 ? count_files(CACHE) : 0) +
           (access(ROOT "/.model.json.pagewood-new", F_OK) == 0);
}

/* Whether each file on the other disk has its link. */
static bool has_no_stray_piece(void)
{
    glob_t pieces = {0};
    bool linked = true;
    struct stat link;

    glob(DISK "/*", 0, NULL, &pieces);
    for (size_t i = 0; i < pieces.gl_pathc; i++) {
        const char *name = strchr(strchr(pieces.gl_pathv[i], '-'), '.') + 1;

        linked &= lstat(pgw_path_join(CACHE, name).text, &link) == 0;
    }
    globfree(&pieces);
    return linked;
}

static void learn_states(void)
{
    for (power_cut cut = {0}; cut.moment < trial.moments; cut.moment++) {
        power_cut_apply(&cut);

        uint64_t state = trial.job->state();

        if (trial.state_count > 0 && state == trial.states[trial.state_count - 1])
            continue;
        ASSERT(trial.state_count <= trial.job->publications, "%s shows a state too many",
               trial.job->name);
        trial.states[trial.state_count++] = state;
    }
    ck_assert_uint_eq(trial.state_count, trial.job->publications + 1);
    if (trial.job->state == cache_state && trial.job->run != remove_cache)
        ASSERT_OK(pgw_cache_verify(engine, CACHE, &(pgw_verify_options){0}, &test_error));
    trial.final_files = files_left();
}

/* The last moment is held to more than the others, so what it leaves is checked anew. */
static bool is_novel(const power_cut *cut)
{
    uint64_t image = power_cut_hash(cut) + (cut->moment + 1 == trial.moments);

    for (uint32_t i = 0; i < trial.image_count; i++)
        if (trial.images[i] == image)
            return false;
    ASSERT(trial.image_count < IMAGES_MAX, "too many cuts");
    trial.images[trial.image_count++] = image;
    return true;
}

static void expect(bool condition, const power_cut *cut, const char *otherwise)
{
    ASSERT(condition, "%s, after %s: %s (%.300s)", trial.job->name, power_cut_describe(cut),
           otherwise, test_error.message);
}

static void survive(const power_cut *cut)
{
    uint64_t new_state = trial.states[trial.state_count - 1];
    bool known = false;

    if (!is_novel(cut))
        return;
    power_cut_apply(cut);
    test_error = (pgw_error){0};

    uint64_t state = trial.job->state();

    for (uint32_t i = 0; i < trial.state_count; i++)
        known |= state == trial.states[i];
    expect(known, cut, "the state is neither old nor new");
    expect(state == new_state || cut->moment + 1 < trial.moments, cut, "finished work is lost");
    expect(has_no_stray_piece(), cut, "a piece has no link");
    expect(trial.job->run() == PGW_OK, cut, "running again fails");
    expect(trial.job->state() == new_state, cut, "running again gives another state");
    expect(trial.job->run != remove_cache || files_left() == 0, cut, "a removal leaves files");
    expect(state == new_state || files_left() == trial.final_files, cut,
           "running again leaves debris");
}

static void cut_in_every_way(uint32_t moment, uint64_t random_cuts)
{
    static const fate mixture[] = {FATE_KEPT, FATE_KEPT, FATE_LOST, FATE_TORN};
    uint32_t unsynced = count_unsynced(moment);
    power_cut cut = {.moment = moment, .seed = moment};

    for (fate most = FATE_KEPT; most <= FATE_LOST; most++) {
        memset(cut.fates, (int)most, sizeof cut.fates);
        survive(&cut);
        for (uint32_t odd = 0; odd < unsynced; odd++) {
            cut.fates[odd] = most == FATE_KEPT ? FATE_LOST : FATE_KEPT;
            survive(&cut);
            cut.fates[odd] = most;
        }
    }
    for (uint64_t i = 0; i < random_cuts; i++) {
        for (uint32_t change = 0; change < unsynced; change++)
            cut.fates[change] = mixture[test_random(&cut.seed) % LENGTH_OF(mixture)];
        survive(&cut);
    }
}

START_TEST(a_power_cut_leaves_the_old_state_or_the_new)
{
    const struct job *job = trial.job = &jobs[_i];

    old_rows = table_noise(40, 2, 0);
    new_rows = table_noise(41, 2, 0);
    engine = simulation_begin(_i, 64 * MIB, NULL);
    ck_assert(mkdir(ROOT, 0777) == 0 && mkdir(DISK, 0777) == 0);
    how.options.disks = job->striped ? (const char *[]){DISK, NULL} : NULL;
    if (job->prepare)
        ASSERT_OK(job->prepare());
    record_begin(ROOT);
    if (job->prelude)
        ASSERT_OK(job->prelude());
    ASSERT_OK(job->run());
    trial.moments = record_end();

    learn_states();
    for (uint32_t moment = 0; moment < trial.moments; moment++)
        cut_in_every_way(moment, test_setting("PAGEWOOD_RANDOM_CUTS", 2));
    printf("%s: %u moments, %u trees\n", job->name, trial.moments, trial.image_count);
    fflush(stdout);

    record_free();
    pgw_engine_close(engine);
    simulation_end();
    table_free(&old_rows);
    table_free(&new_rows);
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_power_cut_leaves_the_old_state_or_the_new, 0, LENGTH_OF(jobs));
}
