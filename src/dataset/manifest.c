/*
 * The manifest: all that describes a cache but its pages. One description of each section serves
 * both to write and to read it, and every read is followed by the checks that later code relies
 * on. docs/cache-format.md has the layout.
 */
#include "dataset/dataset.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define CHECKSUM_CHUNK_BYTES (64 * KIB)

/* This, and the checksum at the end of the file, are the same in every format. */
typedef struct preamble {
    char magic[8];
    uint64_t format;
    uint64_t generation;
} preamble;

static const char magic[8] = {'P', 'A', 'G', 'E', 'W', 'O', 'O', 'D'};

typedef struct manifest {
    pgw_dataset *dataset;
    pgw_engine *engine;
    FILE *file;
    pgw_path path;
    bool writing;
    uint64_t unread;      /* bytes before the checksum */
    uint64_t index_bytes; /* that reading takes beyond the size of the file, for what it builds */
    pgw_error *error;
} manifest;

static pgw_status damaged(const manifest *self, const char *cause)
{
    return PGW_FAIL(self->error, PGW_ERR_DAMAGED, "%s is damaged: %s", self->path.text, cause);
}

static pgw_status expect(const manifest *self, bool condition, const char *cause)
{
    return condition ? PGW_OK : damaged(self, cause);
}

static pgw_status failed(const manifest *self)
{
    return PGW_FAIL_ERRNO(self->error, errno, "cannot %s %s", self->writing ? "write" : "read",
                          self->path.text);
}

static pgw_status expect_room(const manifest *self, uint64_t count, uint64_t size)
{
    return expect(self, self->writing || count <= self->unread / size, "it ends too soon");
}

static pgw_status move_bytes(manifest *self, void *bytes, uint64_t size)
{
    if (size == 0)
        return PGW_OK;
    PGW_TRY(expect_room(self, size, 1));
    self->unread -= size;
    if ((self->writing ? fwrite(bytes, size, 1, self->file) : fread(bytes, size, 1, self->file)) !=
        1)
        return failed(self);
    return PGW_OK;
}

#define MOVE(self, field) move_bytes(self, &(field), sizeof(field))

/* `pointer` is the address of the array's pointer; reading allocates. */
static pgw_status move_array(manifest *self, void *pointer, uint64_t count, uint64_t size)
{
    void *array;

    PGW_TRY(expect_room(self, count, size));
    if (!self->writing)
        PGW_TRY(pgw_alloc(self->engine, pointer, count, size, "the cache's manifest", self->error));
    memcpy(&array, pointer, sizeof array);
    return move_bytes(self, array, count * size);
}

/* A length that includes the NUL, or 0 for no text. */
static pgw_status move_text(manifest *self, char **text)
{
    uint64_t size = *text ? strlen(*text) + 1 : 0;

    PGW_TRY(MOVE(self, size));
    if (size == 0)
        return PGW_OK;
    PGW_TRY(move_array(self, text, size, 1));
    return expect(self, (*text)[size - 1] == '\0', "a name has no end");
}

static pgw_status move_names(manifest *self, pgw_names *names)
{
    uint64_t size = pgw_names_text_bytes(names);

    PGW_TRY(MOVE(self, size));
    PGW_TRY(move_array(self, &names->text, size, 1));
    self->index_bytes += pgw_names_index_bytes(names->count);
    if (self->writing || size == 0)
        return PGW_OK;
    PGW_TRY(expect(self, names->text[size - 1] == '\0', "a name has no end"));
    return pgw_names_index(self->engine, names, size, self->error);
}

static pgw_status move_totals(manifest *self)
{
    pgw_dataset *dataset = self->dataset;
    pgw_info *info = &dataset->info;
    uint32_t fields = (uint32_t)info->has_labels | (uint32_t)info->has_weights << 1;

    PGW_TRY(MOVE(self, dataset->source_fingerprint));
    PGW_TRY(MOVE(self, info->pages));
    PGW_TRY(MOVE(self, info->features));
    PGW_TRY(MOVE(self, fields));
    PGW_TRY(MOVE(self, info->label_min));
    PGW_TRY(MOVE(self, info->label_max));
    PGW_TRY(MOVE(self, info->weight_max));
    PGW_TRY(expect(self,
                   info->pages > 0 && info->pages <= PGW_ROWS_MAX && info->features > 0 &&
                       info->features <= PGW_FEATURES_MAX && fields < 4 &&
                       isfinite(info->weight_max),
                   "its totals make no sense"));
    PGW_TRY(move_array(self, &dataset->entries, info->features, sizeof(uint64_t)));
    PGW_TRY(move_array(self, &dataset->base_rows, info->pages + 1, sizeof(uint64_t)));
    info->has_labels = fields & 1;
    info->has_weights = fields >> 1;
    info->rows = dataset->base_rows[info->pages];

    bool sound = dataset->base_rows[0] == 0 && info->rows <= PGW_ROWS_MAX;

    for (uint64_t page = 0; page < info->pages; page++)
        sound &= dataset->base_rows[page + 1] - dataset->base_rows[page] - 1 < PGW_PAGE_ROWS_MAX;
    return expect(self, sound, "its pages' rows make no sense");
}

/* Whether `feature` can follow `previous`, which is NULL at first, in a list by rising feature. */
static bool can_follow(const manifest *self, const uint32_t *previous, uint32_t feature)
{
    return (!previous || *previous < feature) &&
           (feature < self->dataset->info.features || feature == PGW_LABEL);
}

static pgw_status move_dictionaries(manifest *self, pgw_schema *schema)
{
    uint32_t count = schema->dictionary_count;

    PGW_TRY(MOVE(self, count));
    PGW_TRY(expect_room(self, count, 16));
    if (!self->writing) {
        PGW_TRY(pgw_alloc(self->engine, &schema->dictionaries, count, sizeof(pgw_dictionary),
                          "a schema", self->error));
        schema->dictionary_count = count;
    }
    for (uint32_t i = 0; i < count; i++) {
        pgw_dictionary *entry = &schema->dictionaries[i];

        PGW_TRY(MOVE(self, entry->feature));
        PGW_TRY(MOVE(self, entry->count));
        PGW_TRY(move_names(self, &entry->names));
        PGW_TRY(expect(self,
                       can_follow(self, i ? &entry[-1].feature : NULL, entry->feature) &&
                           entry->count <= PGW_CATEGORIES_MAX &&
                           (entry->names.count == 0 || entry->names.count == entry->count),
                       "its categories make no sense"));
    }
    return PGW_OK;
}

static pgw_status move_schema(manifest *self)
{
    pgw_dataset *dataset = self->dataset;

    if (!self->writing)
        PGW_TRY(
            pgw_schema_create(self->engine, dataset->info.features, &dataset->schema, self->error));

    pgw_schema *schema = dataset->schema;

    PGW_TRY(move_text(self, &schema->label));
    PGW_TRY(move_text(self, &schema->weight));
    PGW_TRY(move_names(self, &schema->names));
    PGW_TRY(expect(self, schema->names.count == 0 || schema->names.count == schema->features,
                   "its features and their names differ in number"));
    return move_dictionaries(self, schema);
}

static pgw_status move_recodings(manifest *self)
{
    pgw_dataset *dataset = self->dataset;

    PGW_TRY(MOVE(self, dataset->recoding_count));
    PGW_TRY(expect_room(self, dataset->recoding_count, 8));
    if (!self->writing)
        PGW_TRY(pgw_alloc(self->engine, &dataset->recodings, dataset->recoding_count,
                          sizeof(pgw_recoding), "a schema", self->error));
    for (uint32_t i = 0; i < dataset->recoding_count; i++) {
        pgw_recoding *entry = &dataset->recodings[i];

        PGW_TRY(MOVE(self, entry->feature));
        PGW_TRY(MOVE(self, entry->count));
        PGW_TRY(move_array(self, &entry->codes, entry->count, sizeof(float)));

        bool sound = can_follow(self, i ? &entry[-1].feature : NULL, entry->feature);
        float categories = (float)pgw_schema_categories(dataset->schema, entry->feature);

        for (uint32_t j = 0; j < entry->count; j++)
            sound &=
                isnan(entry->codes[j]) || (entry->codes[j] >= 0 && entry->codes[j] < categories);
        PGW_TRY(expect(self, sound, "its category codes make no sense"));
    }
    return PGW_OK;
}

/* Whether `count` + 1 numbers rise from 0. */
static bool rise_from_zero(const uint32_t *numbers, uint32_t count)
{
    bool rising = numbers[0] == 0;

    for (uint32_t i = 0; i < count; i++)
        rising &= numbers[i] < numbers[i + 1];
    return rising;
}

static pgw_status move_binning(manifest *self)
{
    const pgw_schema *schema = self->dataset->schema;
    pgw_binning *binning = &self->dataset->binning;
    pgw_cuts *cuts = &binning->cuts;

    PGW_TRY(MOVE(self, binning->stripes));
    if (binning->stripes == 0)
        return PGW_OK;
    cuts->features = schema->features;
    PGW_TRY(MOVE(self, cuts->max_bin));
    PGW_TRY(MOVE(self, cuts->fingerprint));
    PGW_TRY(move_array(self, &binning->stripe_starts, binning->stripes + UINT64_C(1),
                       sizeof(uint32_t)));
    PGW_TRY(move_array(self, &cuts->offsets, cuts->features + 1, sizeof(uint32_t)));
    PGW_TRY(move_array(self, &cuts->values, cuts->offsets[cuts->features], sizeof(float)));

    bool sound = rise_from_zero(binning->stripe_starts, binning->stripes) &&
                 binning->stripe_starts[binning->stripes] == cuts->features &&
                 rise_from_zero(cuts->offsets, cuts->features);

    for (uint32_t feature = 0; sound && feature < cuts->features; feature++)
        sound = pgw_schema_is_categorical(schema, feature)
                    ? pgw_bins_of(cuts, feature) == MAX(1, pgw_schema_categories(schema, feature))
                    : pgw_bins_of(cuts, feature) <= cuts->max_bin;
    return expect(self, sound, "its cuts make no sense");
}

static pgw_status move_index(manifest *self, pgw_kind kind)
{
    uint64_t pages = self->dataset->info.pages;

    if (!self->writing)
        PGW_TRY(pgw_dataset_add_store(self->dataset, kind, false, self->error));

    pgw_store *store = self->dataset->stores[kind];

    if (!store)
        return PGW_OK;
    PGW_TRY(expect_room(self, pages, store->blocks_per_page * sizeof(pgw_block)));
    self->index_bytes += pages * store->blocks_per_page * sizeof(pgw_slot);
    if (!self->writing)
        PGW_TRY(pgw_store_reserve(store, pages, self->error));
    PGW_TRY(move_bytes(self, store->blocks, pages * store->blocks_per_page * sizeof(pgw_block)));
    return self->writing ? PGW_OK : pgw_store_load_index(store, pages, self->error);
}

static pgw_status move_sections(manifest *self)
{
    PGW_TRY(move_totals(self));
    PGW_TRY(move_schema(self));
    PGW_TRY(move_recodings(self));
    PGW_TRY(move_binning(self));
    for (pgw_kind kind = 0; kind < PGW_STORED_KINDS; kind++)
        PGW_TRY(move_index(self, kind));
    return PGW_OK;
}

/* Hashes the file's first `size` bytes, each chunk seeded with the hash of those before. */
static pgw_status checksum_file(const manifest *self, uint64_t size, uint64_t *checksum)
{
    uint8_t chunk[CHECKSUM_CHUNK_BYTES];

    *checksum = 0;
    if (fseeko(self->file, 0, SEEK_SET) != 0)
        return failed(self);
    for (uint64_t length; (length = MIN(size, sizeof chunk)) > 0; size -= length) {
        if (fread(chunk, length, 1, self->file) != 1)
            return failed(self);
        *checksum = pgw_hash(chunk, length, *checksum);
    }
    return fseeko(self->file, 0, SEEK_CUR) == 0 ? PGW_OK : failed(self);
}

static pgw_status write_file(manifest *self)
{
    preamble first = {.format = FORMAT, .generation = self->dataset->directory.generation};
    uint64_t checksum;

    memcpy(first.magic, magic, sizeof magic);
    PGW_TRY(MOVE(self, first));
    PGW_TRY(MOVE(self, self->index_bytes));
    PGW_TRY(move_sections(self));

    off_t size = ftello(self->file);

    if (fseeko(self->file, sizeof first, SEEK_SET) != 0)
        return failed(self);
    PGW_TRY(MOVE(self, self->index_bytes));
    PGW_TRY(checksum_file(self, (uint64_t)size, &checksum));
    PGW_TRY(MOVE(self, checksum));
    return fflush(self->file) == 0 && fsync(fileno(self->file)) == 0 ? PGW_OK : failed(self);
}

/* The whole file is checked first, so that a damaged count never becomes an allocation. */
static pgw_status read_file(manifest *self)
{
    struct stat file;
    preamble first;
    uint64_t checksum;
    uint64_t stored;

    if (fstat(fileno(self->file), &file) != 0)
        return failed(self);
    self->unread = (uint64_t)file.st_size;
    PGW_TRY(expect_room(self, sizeof first + sizeof stored, 1));
    PGW_TRY(checksum_file(self, self->unread - sizeof stored, &checksum));
    PGW_TRY(MOVE(self, stored));
    PGW_TRY(expect(self, stored == checksum, "it fails its checksum"));

    rewind(self->file);
    PGW_TRY(MOVE(self, first));
    PGW_TRY(expect(self, memcmp(first.magic, magic, sizeof magic) == 0, "it is not a manifest"));
    if (first.format != FORMAT)
        return PGW_FAIL(self->error, PGW_ERR_VERSION,
                        "%s has format %ju, and this Pagewood reads format %d", self->path.text,
                        (uintmax_t)first.format, FORMAT);
    self->dataset->directory.generation = first.generation;
    PGW_TRY(MOVE(self, self->index_bytes));
    PGW_TRY(pgw_require(self->engine, self->unread + self->index_bytes + 128 * KIB,
                        "the cache's names, cuts and page index", self->error));
    PGW_TRY(move_sections(self));
    return expect(self, self->unread == 0, "it goes on past its end");
}

static pgw_status move_file(pgw_dataset *dataset, bool writing, pgw_error *error)
{
    const pgw_directory *directory = &dataset->directory;
    manifest self = {
        .dataset = dataset,
        .engine = dataset->info.engine,
        .path = pgw_directory_file(directory, writing ? PGW_NEW_MANIFEST_NAME : PGW_MANIFEST_NAME),
        .writing = writing,
        .error = error,
    };

    if (!writing && !pgw_is_cache(directory->path))
        return PGW_FAIL(error, PGW_ERR_FOREIGN, "%s is not a Pagewood cache", directory->path);
    self.file = fopen(self.path.text, writing ? "w+be" : "rbe");
    if (!self.file && !writing && errno == ENOENT)
        return PGW_FAIL(error, PGW_ERR_DAMAGED,
                        "%s is missing: the cache is damaged, or its build has not finished",
                        self.path.text);
    if (!self.file)
        return failed(&self);

    pgw_status status = writing ? write_file(&self) : read_file(&self);

    fclose(self.file);
    return status;
}

pgw_status pgw_manifest_write(pgw_dataset *dataset, pgw_error *error)
{
    return move_file(dataset, true, error);
}

pgw_status pgw_manifest_read(pgw_dataset *dataset, pgw_error *error)
{
    return move_file(dataset, false, error);
}

uint64_t pgw_manifest_generation(const pgw_directory *directory)
{
    pgw_path path = pgw_directory_file(directory, PGW_MANIFEST_NAME);
    FILE *file = fopen(path.text, "rbe");
    preamble first;
    bool whole = file && fread(&first, sizeof first, 1, file) == 1;

    if (file)
        fclose(file);
    return whole ? first.generation : 0;
}
