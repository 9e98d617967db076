/*
 * Every file of a cache is harmed in every way. What is damaged is then worked out by comparing the
 * bytes with a copy, and verifying, training and repairing are held to that.
 */
#include "dataset/fixture.h"
#include "dataset/format/index.h"
#include "dataset/format/manifest.h"
#include "dataset/table/pieces.h"

#include <dirent.h>
#include <fcntl.h>
#include <pagewood/boost.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROWS = 600,
    PAGES = 4,
    FILES = 30,
    WHOLE_FILE = 1 << PAGES, /* in a set of faults, after a bit for each page */
};

typedef enum harm {
    FLIP_FIRST,
    FLIP_ANY,
    FLIP_LAST,
    CUT_BYTE,
    CUT_ANYWHERE,
    CUT_ALL,
    EXTEND,
    SWAP_FILES,
    SWAP_CACHES,
    SWAP_PAGES,
    DELETE,
    HARMS,
} harm;

typedef struct file {
    pgw_file_name name;
    const pgw_listing *listing; /* NULL for the manifest */
    bool has_pages;
    size_t page_starts[PAGES + 1];
    char *bytes;
    size_t size;
    unsigned reported; /* faults */
} file;

static pgw_engine *engine;
static pgw_manifest manifest;
static file files[FILES]; /* a file of pages follows its index */
static char *right_model;
static uint64_t seed;
static char story[256]; /* of the harm done, for messages */

static const char *path_in(const char *cache, const char *name)
{
    static char path[128];

    snprintf(path, sizeof path, "%s/%s", cache, name);
    return path;
}

/* NULL for a file that is not there. */
static char *read_file(const char *cache, const char *name, size_t *size)
{
    *size = 0;
    return access(path_in(cache, name), F_OK) ? NULL : test_read_file(path_in(cache, name), size);
}

/* In place, so that a dataset that has the file open meets the change. */
static void write_at(const file *target, const void *bytes, size_t size, size_t offset)
{
    int fd = open(path_in("cache", target->name.text), O_WRONLY | O_CREAT, 0666);

    ASSERT(pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size, "cannot write");
    close(fd);
}

static void resize(const file *target, size_t size)
{
    write_at(target, "", 0, 0);
    ASSERT(truncate(path_in("cache", target->name.text), (off_t)size) == 0, "cannot truncate");
}

static void replace(const file *target, const char *bytes, size_t size)
{
    write_at(target, bytes, size, 0);
    resize(target, size);
}

static void derive_all(pgw_dataset *dataset)
{
    const uint64_t *hits;

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, NULL, &test_error));
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    ASSERT_OK(pgw_dataset_hit_counts(dataset, &hits, &test_error));
}

/* Every part but base margins; and two sets of cuts. */
static void make_cache(const char *path, double missing)
{
    table data = table_mixed(ROWS, 9, missing);
    uint64_t qids[ROWS];
    pgw_dataset *dataset;
    pgw_dataset *coarse;
    pgw_writer *writer;

    table_weigh(&data);
    for (uint64_t row = 0; row < ROWS; row++)
        qids[row] = row / 10;

    pgw_field fields[] = {{"qid", qids, .count = ROWS},
                          {"label_lower_bound", data.labels, .count = ROWS},
                          {"feature_weights", data.weights, .count = data.features}};
    pgw_batch batch = {ROWS,
                       data.features,
                       data.values,
                       .labels = data.labels,
                       .weights = data.weights,
                       .fields = fields,
                       .field_count = LENGTH_OF(fields)};

    ASSERT_OK(pgw_writer_open(engine, path, &(pgw_build_options){32, .page_rows = ROWS / PAGES},
                              &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    ASSERT_OK(pgw_dataset_rebin(dataset, 4, &coarse, &test_error));
    derive_all(dataset);
    derive_all(coarse);
    pgw_dataset_close(coarse);
    pgw_dataset_close(dataset);
    table_free(&data);
}

static void read_manifest(pgw_manifest *result)
{
    pgw_directory directory;

    ASSERT_OK(pgw_directory_open(engine, "cache", &directory, &test_error));
    ASSERT_OK(pgw_manifest_read(&directory, result, &test_error));
}

static void find_pages(const pgw_dataset *dataset, file *target)
{
    pgw_page_set *set;

    ASSERT_OK(pgw_index_open_set(dataset, target->listing, true, &set, &test_error));
    ck_assert_uint_eq(set->store->pages, PAGES);
    for (size_t page = 0; page < PAGES; page++)
        target->page_starts[page] = set->store->blocks[page * set->store->blocks_per_page].offset;
    target->page_starts[PAGES] = set->store->file_bytes;
    pgw_set_release(set);
}

static void copy_files(void)
{
    pgw_dataset *dataset = open_cache(engine, "cache");
    file *next = files;

    read_manifest(&manifest);
    ck_assert_int_eq(count_files("cache"), FILES + 1); /* and the lock */
    *next++ = (file){.name = {PGW_MANIFEST_NAME}};
    for (const pgw_listing *at = manifest.listings; at < manifest.listings + manifest.count; at++) {
        *next++ = (file){pgw_part_file(at->part, at->generation, "index"), .listing = at};
        if (at->part >= PGW_PAGED_PARTS)
            continue;
        *next = (file){pgw_part_file(at->part, at->generation, "pages"), at, .has_pages = true};
        find_pages(dataset, next++);
    }
    for (file *at = files; at < files + FILES; at++)
        at->bytes = read_file("cache", at->name.text, &at->size);
    pgw_dataset_close(dataset);
}

static bool is_new(const char *name)
{
    for (const file *at = files; at < files + FILES; at++)
        if (strcmp(name, at->name.text) == 0)
            return false;
    return strchr(name, '-');
}

/* The faults that the file has now. */
static unsigned faults_of(const file *target)
{
    size_t size;
    char *bytes = read_file("cache", target->name.text, &size);
    unsigned faults = !bytes || size > target->size ? WHOLE_FILE : 0;

    if (bytes && !target->has_pages &&
        (size != target->size || memcmp(bytes, target->bytes, size) != 0))
        faults = WHOLE_FILE;
    for (unsigned page = 0; bytes && target->has_pages && page < PAGES; page++) {
        size_t start = target->page_starts[page];
        size_t end = target->page_starts[page + 1];

        if (end > size || memcmp(bytes + start, target->bytes + start, end - start) != 0)
            faults |= 1U << page;
    }
    free(bytes);
    return faults;
}

static void restore(void)
{
    DIR *listing = opendir("cache");

    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_new(entry->d_name))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    for (const file *at = files; at < files + FILES; at++)
        if (faults_of(at))
            replace(at, at->bytes, at->size);
    *story = '\0';
}

static void flip(const file *target, size_t offset)
{
    write_at(target, &(char){(char)(target->bytes[offset] ^ 1 << test_random(&seed) % 8)}, 1,
             offset);
}

/* A file without pages has its first and last eight bytes swapped. */
static void swap_pages(const file *target)
{
    size_t page = test_random(&seed) % (PAGES - 1);
    size_t first = target->has_pages ? target->page_starts[page] : 0;
    size_t second = target->has_pages ? target->page_starts[page + 1] : target->size - 8;
    size_t size = target->has_pages ? PGW_IO_ALIGN : 8;

    write_at(target, target->bytes + second, size, first);
    write_at(target, target->bytes + first, size, second);
}

static void inflict(const file *target, harm how)
{
    size_t anywhere = test_random(&seed) % target->size;
    const file *other = &files[(target - files + 1 + test_random(&seed) % (FILES - 1)) % FILES];
    size_t size = strlen(story);
    char *bytes;

    snprintf(story + size, sizeof story - size, "harm %d to %s; ", how, target->name.text);
    switch (how) {
    case FLIP_FIRST:
    case FLIP_ANY:
    case FLIP_LAST:
        flip(target, how == FLIP_FIRST ? 0 : how == FLIP_ANY ? anywhere : target->size - 1);
        break;
    case CUT_BYTE:
    case CUT_ANYWHERE:
    case CUT_ALL:
        resize(target, how == CUT_BYTE ? target->size - 1 : how == CUT_ALL ? 0 : anywhere);
        break;
    case EXTEND:
        resize(target, target->size + 1 + anywhere);
        break;
    case SWAP_FILES:
        replace(target, other->bytes, other->size);
        replace(other, target->bytes, target->size);
        break;
    case SWAP_CACHES:
        bytes = read_file("other", target->name.text, &size);
        replace(target, bytes, size);
        free(bytes);
        break;
    case SWAP_PAGES:
        swap_pages(target);
        break;
    default:
        unlink(path_in("cache", target->name.text));
    }
}

static void on_damage(void *context, const pgw_damage *damage)
{
    file *target = files;
    unsigned faults =
        damage->pages ? ((1U << damage->pages) - 1) << damage->first_page : WHOLE_FILE;
    char page[32];

    (void)context;
    while (strcmp(target->name.text, damage->file) != 0)
        ASSERT(++target < files + FILES, "%s%s is no file", story, damage->file);
    snprintf(page, sizeof page, "page %ju ", damage->first_page);
    ASSERT(strstr(damage->message, damage->file) &&
               (!damage->pages || strstr(damage->message, page)),
           "%s%s", story, damage->message);
    ASSERT(!(target->reported & faults), "%stwice: %s", story, damage->message);
    target->reported |= faults;
}

/* Verifying names just what is damaged, short of what only a damaged file could tell. */
static void check_verifying(void)
{
    bool sound = true;
    bool has_manifest = !faults_of(&files[0]);

    for (file *at = files; at < files + FILES; at++)
        at->reported = 0;

    pgw_status status =
        pgw_cache_verify(engine, "cache", &(pgw_verify_options){.on_damage = on_damage}, NULL);

    /* Another cache's manifest is sound in itself, and it is the rest that does not match. */
    if (!has_manifest && !files[0].reported) {
        ASSERT(status == PGW_ERR_DAMAGED && strstr(story, "harm 8 to pagewood"), "%s", story);
        return;
    }
    for (const file *at = files; at < files + FILES; at++) {
        unsigned faults = at == files || has_manifest ? faults_of(at) : 0;

        if (at->has_pages && faults_of(at - 1) &&
            access(path_in("cache", at->name.text), F_OK) == 0)
            faults = 0;
        ASSERT(at->reported == faults, "%s%s has the faults %x, not %x", story, at->name.text,
               faults, at->reported);
        sound &= !faults;
    }
    ASSERT(status == (sound ? PGW_OK : PGW_ERR_DAMAGED), "%sstatus %d", story, status);
}

typedef struct mishap {
    pgw_dataset *dataset;
    const file *target; /* NULL for none */
    harm how;
} mishap;

/* So small a table stays in memory, unless it is made to leave. */
static void harm_after_a_round(void *context, const pgw_round *round)
{
    const mishap *self = context;

    if (round->index != 0 || !self->target)
        return;
    inflict(self->target, self->how);
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        if (self->dataset->sets[part])
            pgw_store_forget(self->dataset->sets[part]->store);
}

static pgw_status train(mishap during, char **text)
{
    pgw_train_options options;
    pgw_model *model;

    PGW_TRY(pgw_dataset_open(engine, "cache", &during.dataset, &test_error));
    pgw_train_defaults(&options);
    options.rounds = 2;
    options.max_depth = 3;
    options.on_round = harm_after_a_round;
    options.context = &during;

    pgw_status status = pgw_train(during.dataset, &options, &model, &test_error);

    if (status == PGW_OK) {
        ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
        *text = test_read_file("model.json", NULL);
    }
    pgw_model_close(model);
    pgw_dataset_close(during.dataset);
    return status;
}

static bool is_derived(const file *target)
{
    return target->listing && target->listing->max_bin;
}

/* Whether the last error names this file, one of its damaged pages if any, and any remedy. */
static bool is_blamed(const file *target)
{
    const char *message = test_error.message;
    const char *page = strstr(message, ": page ");
    unsigned fault = page ? 1U << strtoul(page + strlen(": page "), NULL, 10) : WHOLE_FILE;

    return strstr(message, target->name.text) && faults_of(target) & fault &&
           is_derived(target) == (strstr(message, "verify --repair") != NULL);
}

/* Gives the right model, or an error that says where the damage is. Returns which. */
static bool check_training(mishap during)
{
    char *model = NULL;
    pgw_status status = train(during, &model);
    bool blamed = strstr(story, "harm 8 to pagewood");

    for (const file *at = files; status == PGW_ERR_DAMAGED && at < files + FILES; at++)
        blamed |= is_blamed(at);
    ASSERT(status == PGW_OK || (status == PGW_ERR_DAMAGED && blamed), "%s%s", story,
           test_error.message);
    ASSERT(status != PGW_OK || strcmp(model, right_model) == 0, "%sanother model", story);
    free(model);
    return status == PGW_OK;
}

static pgw_status repair(void)
{
    return pgw_cache_verify(engine, "cache", &(pgw_verify_options){.repair = true}, &test_error);
}

/* The files may have other names, but must be listed in the same order. */
static void expect_same_bytes(void)
{
    pgw_manifest now;

    read_manifest(&now);
    ASSERT(now.count == manifest.count && count_files("cache") == FILES + 1, "%sother files",
           story);
    for (const file *at = files + 1; at < files + FILES; at++) {
        const pgw_listing *listing = &now.listings[at->listing - manifest.listings];
        pgw_file_name name =
            pgw_part_file(listing->part, listing->generation, at->has_pages ? "pages" : "index");
        size_t size;
        char *bytes = read_file("cache", name.text, &size);

        ASSERT(size == at->size && memcmp(bytes, at->bytes, size) == 0, "%s%s differs", story,
               name.text);
        free(bytes);
    }
}

/* Damage to derived parts alone is undone, and any other is not. */
static void check_repairing(void)
{
    bool repairable = true;

    for (const file *at = files; at < files + FILES; at++)
        repairable &= is_derived(at) || !faults_of(at);
    if (repairable) {
        ASSERT(repair() == PGW_OK, "%s%s", story, test_error.message);
        expect_same_bytes();
    } else {
        ASSERT(repair() == PGW_ERR_DAMAGED && strstr(test_error.message, "cannot be repaired"),
               "%s%s", story, test_error.message);
    }
}

static void set_up(void)
{
    engine = test_engine(32 * MIB);
    make_cache("cache", 0.05);
    copy_files();
    ASSERT_OK(train((mishap){0}, &right_model));
}

static void tear_down(void)
{
    for (const file *at = files; at < files + FILES; at++)
        free(at->bytes);
    free(right_model);
    test_engine_close(engine);
}

static const file *find(pgw_part part, bool has_pages)
{
    const file *at = files + 1;

    while (at->listing->part != part || at->has_pages != has_pages)
        at++;
    return at;
}

static void inflict_again(const file *target, harm how, uint64_t first_seed)
{
    restore();
    seed = first_seed;
    inflict(target, how);
}

START_TEST(one_harm_is_named_survived_and_repaired)
{
    int stopped_before = 0;
    int stopped_during = 0;

    if (_i == SWAP_CACHES)
        make_cache("other", 0.3);
    for (const file *at = files; at < files + FILES; at++) {
        uint64_t first_seed = (uint64_t)(at - files) * HARMS + _i;

        inflict_again(at, _i, first_seed);
        check_verifying();
        check_repairing();
        inflict_again(at, _i, first_seed);
        stopped_before += !check_training((mishap){0});
        restore();
        stopped_during += !check_training((mishap){.target = at, .how = _i});
    }
    /* Some of the harm met the training. An open file outlasts its name, and more does no harm. */
    ck_assert_int_gt(stopped_before, 0);
    ck_assert_int_eq(stopped_during == 0, _i == DELETE || _i == EXTEND);
}
END_TEST

/* Every other case keeps to derived parts, so that many repairs go through. */
START_TEST(several_harms_are_all_named)
{
    make_cache("other", 0.3);
    for (int i = 0; i < 40; i++) {
        restore();
        seed = (uint64_t)_i * 1000 + i;
        snprintf(story, sizeof story, "seed %ju: ", seed);
        for (int harms = 0; harms < 5;) {
            const file *target = &files[1 + test_random(&seed) % (FILES - 1)];

            if (i % 2 && !is_derived(target))
                continue;
            inflict(target, test_random(&seed) % HARMS);
            harms++;
        }
        check_verifying();
        check_repairing();
    }
}
END_TEST

START_TEST(binned_pages_that_do_not_open_keep_no_others_shut)
{
    for (const file *at = files; at < files + FILES; at++) {
        if (!is_derived(at) || at->listing->part == PGW_PART_CUTS)
            continue;
        inflict_again(at, _i ? DELETE : CUT_BYTE, 0);
        ASSERT(check_training((mishap){0}), "%s%s", story, test_error.message);
    }
}
END_TEST

static void drop(const char *part)
{
    pgw_dataset *dataset = open_cache(engine, "cache");
    pgw_dataset *rest;

    ASSERT_OK(pgw_dataset_drop(dataset, part, &rest, &test_error));
    pgw_dataset_close(rest);
    pgw_dataset_close(dataset);
}

START_TEST(without_raw_pages_one_binned_kind_repairs_another)
{
    pgw_dataset *dataset;

    inflict(find(PGW_PART_SPARSE, true), FLIP_ANY);
    inflict(find(PGW_PART_GHIST, true), FLIP_ANY);
    ASSERT_FAILS(repair(), PGW_ERR_DAMAGED, "or drop this part");
    drop("sparse");
    ASSERT_OK(pgw_cache_verify(engine, "cache", NULL, &test_error));
    ck_assert(check_training((mishap){0}));

    restore();
    drop("sparse");
    inflict(find(PGW_PART_GHIST, true), DELETE);
    inflict(find(PGW_PART_ELLPACK, true), DELETE);
    ASSERT_FAILS(repair(), PGW_ERR_DAMAGED, "the raw pages are damaged too, or were dropped");
    ASSERT_FAILS(pgw_dataset_open(engine, "cache", &dataset, &test_error), PGW_ERR_DAMAGED,
                 ".pages is missing");
}
END_TEST

START_TEST(cuts_from_elsewhere_are_not_replaced_by_others)
{
    table data = table_noise(100, 9, 0);
    pgw_dataset *reference = open_cache(engine, "cache");

    pgw_dataset_close(build(engine, &data, (recipe){"valid", .options.reference = reference}));
    ck_assert_int_eq(unlink("valid/cuts-1.index"), 0);

    int count = count_files("valid");

    ASSERT_FAILS(
        pgw_cache_verify(engine, "valid", &(pgw_verify_options){.repair = true}, &test_error),
        PGW_ERR_DAMAGED, "other cuts");
    ck_assert_int_eq(count_files("valid"), count);
    pgw_dataset_close(reference);
    table_free(&data);
}
END_TEST

START_TEST(column_pages_keep_their_threshold)
{
    pgw_dataset *dataset = open_cache(engine, "cache");

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS,
                                  &(pgw_prepare_options){.sparse_threshold = 1}, &test_error));
    pgw_dataset_close(dataset);
    for (const file *at = files; at < files + FILES; at++)
        free(at->bytes);
    copy_files();
    inflict(find(PGW_PART_COLUMNS, true), DELETE);
    check_repairing();
}
END_TEST

static int steps_left;

static bool count_down(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return strcmp(stage, "verifying") == 0 || steps_left-- != 0;
}

START_TEST(a_repair_waits_for_no_writer_and_can_be_cut_short)
{
    pgw_engine_options options = {32 * MIB, 1, .progress = count_down};
    pgw_verify_options repairing = {.repair = true};
    pgw_dataset *reader = open_cache(engine, "cache");
    pgw_engine *impatient;
    pgw_writer *writer;
    int step = 0;

    inflict(find(PGW_PART_CUTS, false), DELETE);
    inflict(find(PGW_PART_GHIST, true), DELETE);
    ASSERT_FAILS(pgw_dataset_verify(reader, &test_error), PGW_ERR_DAMAGED, "cuts-1.index");
    ASSERT_OK(pgw_writer_open(engine, "cache", NULL, &writer, &test_error));
    ck_assert_int_eq(repair(), PGW_ERR_LOCKED);
    pgw_writer_close(writer);

    ASSERT_OK(pgw_engine_open(&options, &impatient, &test_error));
    for (; pgw_cache_verify(impatient, "cache", &repairing, &test_error); steps_left = ++step) {
        ck_assert_int_eq(test_error.status, PGW_ERR_CANCELLED);
        ck_assert_int_le(count_files("cache"), FILES);
    }
    ck_assert_int_gt(step, 2);
    expect_same_bytes();
    ASSERT_OK(pgw_dataset_verify(reader, &test_error));
    pgw_dataset_close(reader);
    test_engine_close(impatient);
}
END_TEST

static pgw_status read_page(pgw_store *store, uint64_t page)
{
    uint8_t *blocks[8];
    pgw_pin pin = {store, page, blocks};

    ASSERT(store->blocks_per_page <= LENGTH_OF(blocks), "too many blocks");
    PGW_TRY(pgw_pin_acquire(&pin, NULL, &test_error));

    pgw_status status = pgw_pin_settle(&pin, &test_error);

    pgw_pin_release(&pin, PGW_RELEASE_FOR_GOOD);
    pgw_store_forget(store);
    return status;
}

/* All of an index, or all of one page with its padding. */
static void flip_every_byte(const pgw_dataset *dataset, const file *target)
{
    size_t page = (size_t)(target->listing - manifest.listings) % PAGES;
    size_t end = target->has_pages ? target->page_starts[page + 1] : target->size;
    int fd = open(path_in("cache", target->name.text), O_WRONLY);
    pgw_page_set *set = NULL;

    if (target->has_pages) {
        ASSERT_OK(pgw_index_open_set(dataset, target->listing, true, &set, &test_error));
        /* With O_DIRECT, each read would wait for its flip to reach the disk. */
        ck_assert_int_eq(fcntl(set->store->file.fds[0], F_SETFL, 0), 0);
    }
    for (size_t at = target->page_starts[page]; at < end; at += test_is_brief() ? 13 : 1) {
        ASSERT(pwrite(fd, &(char){(char)(target->bytes[at] ^ 1 << at % 8)}, 1, (off_t)at) == 1,
               "cannot write");

        pgw_status status =
            set ? read_page(set->store, page)
                : pgw_index_check(&dataset->table->directory, target->listing, NULL, &test_error);

        ASSERT(status == PGW_ERR_DAMAGED && strstr(test_error.message, target->name.text),
               "byte %zu of %s is not noticed", at, target->name.text);
        ASSERT(pwrite(fd, target->bytes + at, 1, (off_t)at) == 1, "cannot write");
    }
    pgw_set_release(set);
    close(fd);
}

START_TEST(no_byte_escapes_the_checksums)
{
    pgw_dataset *dataset = open_cache(engine, "cache");

    for (const file *at = files + 1; at < files + FILES; at++)
        flip_every_byte(dataset, at);
    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    pgw_dataset_close(dataset);
}
END_TEST

START_TEST(the_lock_file_holds_nothing_to_lose)
{
    if (_i)
        test_write_file("cache/pagewood.lock", "noise", 5);
    else
        ck_assert_int_eq(unlink("cache/pagewood.lock"), 0);
    ASSERT_OK(pgw_cache_verify(engine, "cache", NULL, &test_error));
    ck_assert(check_training((mishap){0}));
    inflict(find(PGW_PART_GHIST, true), FLIP_ANY);
    check_repairing();
}
END_TEST

static void expect_refusal(const char *path, pgw_status status, const char *text)
{
    pgw_dataset *dataset;

    ASSERT_FAILS(pgw_dataset_open(engine, path, &dataset, &test_error), status, text);
    ASSERT_FAILS(pgw_cache_verify(engine, path, NULL, &test_error), status, text);
}

START_TEST(foreign_newer_and_damaged_are_told_apart)
{
    const file *target = &files[0];
    pgw_dataset *reader = open_cache(engine, "cache");
    char *newer = test_read_file("cache/" PGW_MANIFEST_NAME, NULL);

    ck_assert_int_eq(mkdir("empty", 0777), 0);
    expect_refusal("empty", PGW_ERR_FOREIGN, "not a Pagewood cache");
    expect_refusal("model.json", PGW_ERR_FOREIGN, "not a Pagewood cache");
    expect_refusal("cache/" PGW_MANIFEST_NAME, PGW_ERR_FOREIGN, "not a Pagewood cache");
    for (size_t offset = 0; offset < target->size; offset++) {
        flip(target, offset);
        expect_refusal("cache", PGW_ERR_DAMAGED, PGW_MANIFEST_NAME " is damaged");
        write_at(target, target->bytes + offset, 1, offset);
    }

    newer[8] = 4;
    replace(target, newer, target->size);
    expect_refusal("cache", PGW_ERR_DAMAGED, PGW_MANIFEST_NAME " is damaged");
    ASSERT_FAILS(pgw_dataset_verify(reader, &test_error), PGW_ERR_DAMAGED, PGW_MANIFEST_NAME);
    write_at(target, &(uint64_t){pgw_hash(newer, target->size - 8, 0)}, 8, target->size - 8);
    expect_refusal("cache", PGW_ERR_VERSION, "has format 4, from a newer Pagewood");
    ck_assert_int_eq(repair(), PGW_ERR_VERSION);
    pgw_dataset_close(reader);
    free(newer);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, one_harm_is_named_survived_and_repaired, 0, HARMS);
    tcase_add_loop_test(tests, several_harms_are_all_named, 0, 2);
    tcase_add_loop_test(tests, binned_pages_that_do_not_open_keep_no_others_shut, 0, 2);
    tcase_add_test(tests, without_raw_pages_one_binned_kind_repairs_another);
    tcase_add_test(tests, cuts_from_elsewhere_are_not_replaced_by_others);
    tcase_add_test(tests, column_pages_keep_their_threshold);
    tcase_add_test(tests, a_repair_waits_for_no_writer_and_can_be_cut_short);
    tcase_add_test(tests, no_byte_escapes_the_checksums);
    tcase_add_loop_test(tests, the_lock_file_holds_nothing_to_lose, 0, 2);
    tcase_add_test(tests, foreign_newer_and_damaged_are_told_apart);
}
