#include "faults/jobs.h"

#include "base/engine.h"
#include "dataset/fixture.h"

#include <pagewood/boost.h>

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    ROWS = 48,
    PAGE_ROWS = 16,
    STATE_ROW_BYTES = 1024,
    OLD_ROUNDS = 2 /* of the model that is there at first; a job with more resumes it */
};

static const char *const towns[] = {"Ulm", "Évry", "Newcastle upon Tyne", "Graz", "Lyon"};
static float columns[3][ROWS]; /* the label, and two features */
static const char *const *disks;
static uint64_t answer;
static pgw_error damage;

static void note(const void *bytes, size_t size)
{
    answer = pgw_hash(bytes, size, answer);
}

static pgw_status note_rows(pgw_dataset *dataset, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_iter_options options = {PGW_KIND_SPARSE, .labels = true, .weights = info->has_weights};
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status;

    note(&info->cuts->fingerprint, sizeof info->cuts->fingerprint);
    note(info->disk_bytes, sizeof info->disk_bytes);
    note(&info->groups, sizeof info->groups);
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page) {
        const pgw_sparse *rows = &page->sparse;

        note(page->labels, page->rows * sizeof(float));
        note(page->weights, info->has_weights ? page->rows * sizeof(float) : 0);
        note(rows->values, (rows->offsets ? rows->offsets[page->rows] : page->rows * rows->width) *
                               sizeof(float));
    }
    pgw_iter_close(iter);
    return status;
}

static pgw_status ingest_to(pgw_engine *engine, const char *input, const char *path,
                            pgw_dataset **dataset, pgw_error *error)
{
    pgw_file_options reading = {.label = strstr(input, ".svm") ? NULL : "0",
                                .encoding = strstr(input, ".gz") ? "UTF-8" : NULL};

    return pgw_ingest(engine, (const char *[]){input, NULL}, &reading, path,
                      &(pgw_build_options){.max_bin = 16, .page_rows = PAGE_ROWS, .disks = disks},
                      dataset, error);
}

static pgw_status ingest(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;

    PGW_TRY(ingest_to(engine, self->input, self->output ? "out" : NULL, &dataset, error));
    return close_after(self->output ? PGW_OK : note_rows(dataset, error), &dataset);
}

static pgw_status push_and_finish(pgw_writer *writer, const pgw_batch *batches, size_t count,
                                  pgw_error *error)
{
    pgw_dataset *dataset = NULL;
    pgw_status status = PGW_OK;

    for (size_t i = 0; i < count && status == PGW_OK; i++)
        status = pgw_writer_push(writer, &batches[i], error);
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, &dataset, error);
    pgw_writer_close(writer);
    return close_after(status, &dataset);
}

static pgw_status push_batches(pgw_engine *engine, const job *self, pgw_error *error)
{
    const pgw_batch batches[] = {
        {ROWS / 2, 2, columns[1], .labels = columns[0]},
        {2, 2, columns[2], (uint64_t[]){0, 1, 3}, (uint32_t[]){1, 1, 0}, .labels = columns[0]},
        {2, 2, columns[2], (uint64_t[]){0, 1, 3}, (uint32_t[]){1, 0, 1}, .labels = columns[0],
         .csc = true},
    };
    pgw_writer *writer;

    (void)self;
    PGW_TRY(pgw_writer_open(engine, "out",
                            &(pgw_build_options){.page_rows = PAGE_ROWS, .disks = disks}, &writer,
                            error));
    return push_and_finish(writer, batches, LENGTH_OF(batches), error);
}

/* Each page adds to its state, which does not fit the budget. */
static pgw_status pass_with_state(pgw_dataset *dataset, pgw_state *state, pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_GHIST, .states = {state}, .writes = {true}};
    const pgw_page *page;
    pgw_iter *iter;
    pgw_status status;

    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page) {
        note(page->states[0], (size_t)page->rows * STATE_ROW_BYTES);
        memcpy(page->states[0], &answer, sizeof answer);
    }
    pgw_iter_close(iter);
    return status;
}

static pgw_status scan(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;

    PGW_TRY(pgw_dataset_open(engine, self->input, &dataset, error));

    pgw_status status = pgw_dataset_verify(dataset, error);

    return close_after(status == PGW_OK ? note_rows(dataset, error) : status, &dataset);
}

static pgw_status spill(pgw_engine *engine, const job *self, pgw_error *error)
{
    const uint64_t room = 160 * KIB; /* for two pages of state, which are padded to 64 rows */
    pgw_dataset *dataset;
    pgw_state *state;
    void *ballast = NULL;
    pgw_stats stats;

    PGW_TRY(pgw_dataset_open(engine, self->input, &dataset, error));

    pgw_status status = pgw_state_create(dataset, STATE_ROW_BYTES, &state, error);

    if (status == PGW_OK)
        status = pgw_alloc(engine, &ballast, pgw_available(engine) - room, 1, "ballast", error);
    for (int pass = 0; pass < 3 && status == PGW_OK; pass++)
        status = pass_with_state(dataset, state, error);
    pgw_engine_stats(engine, &stats);
    if (status == PGW_OK && stats.fetches[PGW_KIND_STATE] == 0)
        status = PGW_FAIL(error, PGW_ERR_ARGUMENT, "the job was meant to spill");
    pgw_free(ballast);
    pgw_state_close(state);
    return close_after(status, &dataset);
}

static pgw_status derive(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;
    pgw_dataset *rebinned = NULL;
    const uint64_t *hits;
    pgw_status status;

    PGW_TRY(pgw_dataset_open(engine, "out", &dataset, error));
    if (strcmp(self->name, "cuts") == 0) {
        status = pgw_dataset_rebin(dataset, 4, &rebinned, error);
    } else if (strcmp(self->name, "hits") == 0) {
        status = pgw_dataset_hit_counts(dataset, &hits, error);
        note(hits, status == PGW_OK ? 8 * sizeof *hits : 0);
    } else {
        pgw_kind kind = strcmp(self->name, "columns") == 0 ? PGW_KIND_COLUMNS : PGW_KIND_ELLPACK;

        status = pgw_dataset_prepare(dataset, kind, NULL, error);
    }
    if (status == PGW_OK)
        status = note_rows(rebinned ? rebinned : dataset, error);
    pgw_dataset_close(rebinned);
    return close_after(status, &dataset);
}

/* Groups that cross pages make it build the cache anew. */
static pgw_status amend(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_field groups = {"group", (uint32_t[]){PAGE_ROWS + 1, ROWS - PAGE_ROWS - 1}, .count = 2};
    pgw_batch batch = {ROWS, .weights = columns[1]};
    pgw_dataset *dataset;
    pgw_writer *writer;

    if (strcmp(self->name, "groups") == 0)
        batch = (pgw_batch){ROWS, .fields = &groups, .field_count = 1};
    PGW_TRY(pgw_dataset_open(engine, "out", &dataset, error));
    PGW_TRY(close_after(pgw_writer_amend(dataset, NULL, &writer, error), &dataset));
    return push_and_finish(writer, &batch, 1, error);
}

static pgw_status drop(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;
    pgw_dataset *rest;

    (void)self;
    PGW_TRY(pgw_dataset_open(engine, "out", &dataset, error));
    return close_after(close_after(pgw_dataset_drop(dataset, "ghist", &rest, error), &dataset),
                       &rest);
}

static pgw_status grow(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;
    pgw_dataset *grown;

    PGW_TRY(pgw_dataset_open(engine, "out", &dataset, error));

    pgw_status status = self->input ? pgw_append(dataset, (const char *[]){self->input, NULL}, NULL,
                                                 NULL, &grown, error)
                                    : pgw_dataset_recut(dataset, &grown, error);

    return close_after(close_after(status, &dataset), &grown);
}

static void note_damage(void *context, const pgw_damage *found)
{
    (void)context;
    pgw_error_set(&damage, PGW_ERR_DAMAGED, "%s\n%s", found->message, damage.message);
}

static pgw_status verify(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_verify_options options = {note_damage, .repair = self->output != OUTPUT_NONE};

    return pgw_cache_verify(engine, self->input, &options, error);
}

static pgw_status train_to(pgw_engine *engine, const job *self, const char *path, pgw_error *error)
{
    pgw_train_options options;
    pgw_dataset *dataset;
    pgw_model *model;

    PGW_TRY(pgw_dataset_open(engine, "cache", &dataset, error));
    pgw_train_defaults(&options);
    options.rounds = self->rounds;
    options.max_depth = 2;
    options.subsample = options.colsample_bynode = 0.8;
    options.subsample_freq = 2;
    options.sampling_method = "gradient_based";
    options.valid = dataset;
    options.path = path;
    options.checkpoint_rounds = self->output == OUTPUT_CHECKPOINTS;
    options.resume = self->rounds > OLD_ROUNDS && options.checkpoint_rounds;
    PGW_TRY(close_after(pgw_train(dataset, &options, &model, error), &dataset));
    pgw_model_close(model);
    return PGW_OK;
}

static pgw_status train(pgw_engine *engine, const job *self, pgw_error *error)
{
    return train_to(engine, self, "out/model.json", error);
}

static void note_scores(void *context, const pgw_cv_round *round)
{
    (void)context;
    note(&round->metrics[0].mean, sizeof(double));
}

static pgw_status cross_validate(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_cv_options folding = {2, .on_round = note_scores};
    pgw_train_options options;
    pgw_dataset *dataset;

    PGW_TRY(pgw_dataset_open(engine, self->input, &dataset, error));
    pgw_train_defaults(&options);
    options.rounds = 2;
    options.max_depth = options.early_stopping = 1;
    return close_after(pgw_cross_validate(dataset, &options, &folding, NULL, error), &dataset);
}

static pgw_status load_and_save(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_model *model;

    PGW_TRY(pgw_model_load(engine, self->input, &model, error));

    pgw_status status = pgw_model_save(model, "out/model.json", error);

    pgw_model_close(model);
    return status;
}

static pgw_status note_predictions(void *context, uint64_t base_row, uint32_t rows,
                                   const float *values, pgw_error *error)
{
    (void)context, (void)base_row, (void)error;
    for (uint32_t row = 0; row < rows; row++)
        note(&values[row], sizeof *values);
    return PGW_OK;
}

static pgw_status predict(pgw_engine *engine, const job *self, pgw_error *error)
{
    pgw_dataset *dataset;
    pgw_model *model;

    PGW_TRY(pgw_model_load(engine, "model.json", &model, error));

    pgw_status status = pgw_dataset_open(engine, self->input, &dataset, error);

    if (status == PGW_OK)
        status =
            pgw_predict(model, dataset, &(pgw_predict_options){.on_rows = note_predictions}, error);
    pgw_model_close(model);
    return close_after(status, &dataset);
}

const job jobs[] = {
    {"defaults", OUTPUT_NONE, .uses_ring = true},
    {"engine", .output = OUTPUT_NONE},
    {"csv", OUTPUT_CACHE, ingest, .input = "shards"},
    {"gzip", OUTPUT_NONE, ingest, .input = "table.csv.gz"},
    {"libsvm", OUTPUT_NONE, ingest, .input = "table.svm"},
    {"npy", OUTPUT_NONE, ingest, .input = "table.npy"},
    {"batches", OUTPUT_NEW_CACHE, .run = push_batches},
    {"scan", OUTPUT_NONE, scan, .input = "cache"},
    {"spill", OUTPUT_NONE, spill, .input = "cache"},
    {"columns", OUTPUT_EXTRAS, .run = derive},
    {"ellpack", OUTPUT_EXTRAS, .run = derive},
    {"hits", OUTPUT_EXTRAS, .run = derive},
    {"cuts", OUTPUT_EXTRAS, .run = derive},
    {"weights", OUTPUT_CACHE, .run = amend},
    {"groups", OUTPUT_CACHE, .run = amend},
    {"drop", OUTPUT_CACHE, .run = drop, .only_once = true},
    {"append", OUTPUT_CACHE, grow, .input = "more.csv", .only_once = true},
    {"recut", OUTPUT_CACHE, .run = grow},
    {"verify", OUTPUT_NONE, verify, .input = "cache"},
    {"repair", OUTPUT_CACHE, verify, .input = "out", .only_once = true},
    {"train", OUTPUT_MODEL, train, .rounds = 1},
    {"checkpoint", OUTPUT_CHECKPOINTS, train, .rounds = OLD_ROUNDS},
    {"resume", OUTPUT_CHECKPOINTS, train, .rounds = OLD_ROUNDS + 2},
    {"save", OUTPUT_MODEL, load_and_save, .input = "other.json"},
    {"predict", OUTPUT_NONE, predict, .input = "cache"},
    {"folds", OUTPUT_NONE, cross_validate, .input = "cache"},
    {"csv", OUTPUT_CACHE, ingest, .input = "shards", .striped = true},
    {"batches", OUTPUT_NEW_CACHE, push_batches, .striped = true},
    {"spill", OUTPUT_NONE, spill, .input = "cache", .striped = true},
    {"ellpack", OUTPUT_EXTRAS, derive, .striped = true},
    {"append", OUTPUT_CACHE, grow, .input = "more.csv", .only_once = true, .striped = true},
};
const int job_count = LENGTH_OF(jobs);

const job *job_named(const char *name)
{
    const job *work = jobs;

    while (strcmp(work->name, name) != 0)
        work++;
    return work;
}

static bool writes_model(const job *work)
{
    return work->output == OUTPUT_MODEL || work->output == OUTPUT_CHECKPOINTS;
}

pgw_status job_open_engine(const job *work, pgw_engine **engine, pgw_error *error)
{
    pgw_engine_options options = {32 * MIB, 2, PGW_IO_THREADS, .scratch_dir = "."};

    /* The defaults are read from the host's files. */
    return pgw_engine_open(work->uses_ring ? NULL : &options, engine, error);
}

job_result job_run(const job *work, pgw_engine *engine)
{
    job_result result = {0};
    pgw_engine *own = NULL;

    answer = 0;
    damage = (pgw_error){0};
    if (!engine) {
        result.status = job_open_engine(work, &own, &result.error);
        engine = own;
    }
    if (!engine)
        return result;
    if (work->run)
        result.status = work->run(engine, work, &result.error);
    result.answer = answer;
    result.damage = damage;
    result.leaked = engine->references > 1 || pgw_available(engine) < engine->options.memory_bytes;
    pgw_engine_close(own);
    return result;
}

/* Through zlib, where the mode "wT" writes plain text. */
static void write_text_rows(const char *path, uint32_t first, uint32_t end)
{
    gzFile file = gzopen(path, strstr(path, ".gz") ? "w" : "wT");
    bool libsvm = strstr(path, ".svm");

    gzputs(file, libsvm ? "" : "y,a,b,town\n");
    for (uint32_t row = first; row < end; row++)
        gzprintf(file, libsvm ? "%g 7:%g 2:%g\n" : "%g,%g,%g,%s\n", columns[0][row],
                 columns[1][row], columns[2][row], towns[row % LENGTH_OF(towns)]);
    ck_assert_int_eq(gzclose(file), Z_OK);
}

static void write_inputs(void)
{
    const char *more = "y,a,b,town\n1,0.5,,Aachen\n0,0.25,1,Ulm\n";
    char npy[128 + sizeof columns] = "\x93NUMPY\1\0\x76";
    uint64_t seed = 1;

    for (uint32_t row = 0; row < ROWS; row++) {
        columns[1][row] = (float)test_uniform(&seed);
        columns[2][row] = test_normal(&seed);
        columns[0][row] = columns[1][row] + columns[2][row] + (float)(row % LENGTH_OF(towns) % 2);
    }
    ck_assert_int_eq(mkdir("shards", 0777), 0);
    write_text_rows("shards/0.csv", 0, 20);
    write_text_rows("shards/1.csv", 20, 40);
    write_text_rows("table.csv.gz", 0, ROWS);
    test_write_file("more.csv", more, strlen(more));
    write_text_rows("table.svm", 0, ROWS);
    static_assert(ROWS == 48, "the header says so");
    sprintf(npy + 10, "%-117s\n", "{'descr': '<f4', 'fortran_order': True, 'shape': (48, 3), }");
    memcpy(npy + 128, columns, sizeof columns);
    test_write_file("table.npy", npy, sizeof npy);
}

static void flip_first_byte(const char *path)
{
    size_t size;
    char *bytes = test_read_file(path, &size);

    bytes[0] ^= 1;
    test_write_file(path, bytes, size);
    free(bytes);
}

static void each_file(const char *path,
                      void (*visit)(int directory, const char *name, void *context), void *context)
{
    DIR *listing = opendir(path);

    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(dirfd(listing), entry->d_name, context);
    if (listing)
        closedir(listing);
}

static void remove_file(int directory, const char *name, void *unused)
{
    (void)unused;
    unlinkat(directory, name, 0);
}

/* Only an append changes a published file, so a link serves others as a copy. */
static void link_file(int directory, const char *name, void *unused)
{
    char path[PATH_MAX];

    (void)unused;
    snprintf(path, sizeof path, "out/%s", name);
    ASSERT(linkat(directory, name, AT_FDCWD, path, 0) == 0, "cannot link %s", path);
}

/* Copies a symbolic link as one. */
static void copy_file(int directory, const char *name, void *to)
{
    static char bytes[64 * KIB];
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", (char *)to, name);

    ssize_t size = readlinkat(directory, name, bytes, sizeof bytes);

    if (size > 0) {
        bytes[size] = '\0';
        ASSERT(symlink(bytes, path) == 0, "cannot link %s", path);
        return;
    }

    int fd = openat(directory, name, O_RDONLY);

    size = read(fd, bytes, sizeof bytes);
    ASSERT(size >= 0 && size < (ssize_t)sizeof bytes, "cannot read %s", name);
    close(fd);
    test_write_file(path, bytes, (size_t)size);
}

void job_prepare(const job *work)
{
    static const char *const both[] = {"disk", "disk", NULL};
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset;

    write_inputs();
    ck_assert(mkdir("disk", 0777) == 0 && mkdir("first-disk", 0777) == 0);
    disks = work->striped ? both : NULL;

    /* Pieces belong to the directory that they were made for. */
    bool in_place = work->striped && work->output != OUTPUT_NONE;

    ASSERT_OK(ingest_to(engine, "table.csv.gz", in_place ? "out" : "cache", &dataset, &test_error));
    pgw_dataset_close(dataset);
    if (in_place) {
        ck_assert_int_eq(mkdir("cache", 0777), 0);
        each_file("out", copy_file, "cache");
    }
    if (work->output != OUTPUT_NEW_CACHE)
        each_file("disk", copy_file, "first-disk");
    if (work == job_named("repair"))
        flip_first_byte("cache/ghist-1.pages");
    if (writes_model(work) || work->run == predict) {
        /* A job that starts afresh must find another model there than it makes. */
        job old = {.rounds = OLD_ROUNDS + (work->rounds == OLD_ROUNDS)};
        job other = {.rounds = MAX(work->rounds, 2) - 1};

        ASSERT_OK(train_to(engine, &old, "model.json", &test_error));
        ASSERT_OK(train_to(engine, &other, "other.json", &test_error));
    }
    test_engine_close(engine);
    job_restore(work);
}

void job_restore(const job *work)
{
    each_file("out", remove_file, NULL);
    each_file("disk", remove_file, NULL);
    each_file("first-disk", copy_file, "disk");
    if (work->output == OUTPUT_NONE || work->output == OUTPUT_NEW_CACHE) {
        rmdir("out");
        return;
    }
    mkdir("out", 0777);
    if (writes_model(work))
        link_file(AT_FDCWD, "model.json", NULL);
    else
        each_file("cache", work->striped || work == job_named("append") ? copy_file : link_file,
                  "out");
}

static void add_file(int directory, const char *name, void *context)
{
    static char bytes[64 * KIB];
    job_files *files = context;
    int fd = openat(directory, name, O_RDONLY);
    size_t step = strcmp(name, "pagewood.lock") == 0 || fd < 0 ? 0 : sizeof bytes;
    uint64_t hash = pgw_hash(name, strlen(name), 0);

    for (ssize_t size; step && (size = read(fd, bytes, step));) {
        ASSERT(size > 0, "cannot read %s", name);
        hash = pgw_hash(bytes, (size_t)size, hash);
    }
    close(fd);
    files->count++;
    files->hash += hash;
}

job_files job_list_files(void)
{
    job_files files = {.count = access("out", F_OK)};

    each_file("out", add_file, &files);
    return files;
}

static void add_link(int directory, const char *name, void *context)
{
    job_pieces *pieces = context;

    if (strstr(name, ".disk"))
        ++*(faccessat(directory, name, F_OK, 0) == 0 ? &pieces->linked : &pieces->dangling);
}

job_pieces job_count_pieces(void)
{
    job_pieces pieces = {0};
    job_files on_disk = {0};

    each_file("out", add_link, &pieces);
    each_file("disk", add_file, &on_disk);
    pieces.stray = on_disk.count - pieces.linked;
    return pieces;
}

static uint64_t hash_file(const char *path)
{
    size_t size;
    char *bytes = test_read_file(path, &size);
    uint64_t hash = pgw_hash(bytes, size, 0);

    free(bytes);
    return hash;
}

uint64_t job_published(const job *work)
{
    if (writes_model(work))
        return hash_file("out/model.json");

    job_result read = job_run(&(job){.run = scan, .input = "out", .uses_ring = true}, NULL);

    if (access("out/pagewood.manifest", F_OK) != 0) {
        ASSERT(read.status != PGW_OK, "%s left part of a cache, and it opens", work->name);
        return 0;
    }
    if (read.status != PGW_OK && work == job_named("repair"))
        return pgw_hash(read.error.message, strlen(read.error.message), 0);
    ASSERT(read.status == PGW_OK, "%s left a cache that is not whole: %s", work->name,
           read.error.message);
    return read.answer;
}

bool job_is_midway(const job *work, uint64_t published)
{
    return work->output == OUTPUT_CHECKPOINTS && published == hash_file("other.json");
}
