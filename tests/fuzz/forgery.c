#include "forgery.h"

#include "harness.h"
#include "pager/frame.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum {
    ROWS = 100,
    PAGE_ROWS = 70, /* over the 64 to which kernels pad */
    WIDE = 24,
};

span span_read(const char *path)
{
    int fd = open(path, O_RDONLY);
    off_t size = lseek(fd, 0, SEEK_END);

    REQUIRE(size > 0);

    uint8_t *bytes = malloc((size_t)size);

    REQUIRE(pread(fd, bytes, (size_t)size, 0) == size && close(fd) == 0);
    return (span){bytes, (size_t)size};
}

void span_write(const char *path, span content)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0666);

    REQUIRE(write(fd, content.bytes, content.size) == (ssize_t)content.size);
    REQUIRE(ftruncate(fd, (off_t)content.size) == 0 && close(fd) == 0);
}

static uint32_t noise(uint32_t row, uint32_t column, uint32_t limit)
{
    return (uint32_t)(pgw_hash(&row, sizeof row, column) % limit);
}

/* The last town is not in the first page. */
static void write_rows(const char *path, uint32_t begin, uint32_t end)
{
    static const char *const towns[] = {"york", "bath", "ely", "hull", "", "leeds"};
    FILE *file = fopen(path, "w");

    fputs("y,w,q,low,a,town,flag\n", file);
    for (uint32_t row = begin; row < end; row++) {
        uint32_t town = noise(row, 0, LENGTH_OF(towns) - (row < PAGE_ROWS));
        uint32_t a = noise(row, 1, 40);

        fprintf(file, "%s,%u,%u,0,%u.5,%s,%s\n", a + 9 * town > 40 ? "yes" : "no", 1 + row % 3,
                row / 10, a, towns[town], row % 9 ? (row % 2 ? "1" : "2") : "");
    }
    REQUIRE(fclose(file) == 0);
}

/* Dense, with names, categories, two classes, most fields, and an append in its history. */
static pgw_dataset *make_named(pgw_engine *engine, const char *path)
{
    pgw_file_options roles = {.label = "y", .weight = "w", .qid = "q", .label_lower_bound = "3"};
    pgw_dataset *built;
    pgw_dataset *dataset;

    write_rows("first.csv", 0, PAGE_ROWS);
    write_rows("second.csv", PAGE_ROWS, ROWS);
    REQUIRE(pgw_ingest(engine, (const char *[]){"first.csv", NULL}, &roles, path,
                       &(pgw_build_options){16, .page_rows = PAGE_ROWS}, &built, NULL) == PGW_OK);
    REQUIRE(pgw_append(built, (const char *[]){"second.csv", NULL}, NULL, NULL, &dataset, NULL) ==
            PGW_OK);
    REQUIRE(dataset->table->history.unsorted_count == 1);
    pgw_dataset_close(built);
    return dataset;
}

/* One full column, many rare ones and a few long rows, so that values are listed and overflow. */
static pgw_dataset *make_sparse(pgw_engine *engine, const char *path)
{
    float values[ROWS][WIDE];
    float labels[ROWS];
    pgw_field weights = {"feature_weights", labels, .count = WIDE};
    pgw_batch batch = {ROWS, WIDE, values, .labels = labels, .fields = &weights, .field_count = 1};
    pgw_dataset *dataset;
    pgw_writer *writer;

    for (uint32_t row = 0; row < ROWS; row++) {
        labels[row] = (float)(1 + noise(row, 0, 99));
        for (uint32_t i = 0; i < WIDE; i++)
            values[row][i] = i == 0 || row % 40 == 0 || noise(row, WIDE + i, 20) == 0
                                 ? (float)noise(row, i, 99)
                                 : NAN;
    }
    REQUIRE(pgw_writer_open(engine, path, &(pgw_build_options){64, .page_rows = PAGE_ROWS}, &writer,
                            NULL) == PGW_OK);
    REQUIRE(pgw_writer_push(writer, &batch, NULL) == PGW_OK);
    REQUIRE(pgw_writer_finish(writer, &dataset, NULL) == PGW_OK);
    pgw_writer_close(writer);
    return dataset;
}

static pgw_path file_of(const forgery *self, pgw_part part, const char *suffix)
{
    const pgw_listing *listing = &self->dataset->listings[part];
    pgw_file_name name =
        strcmp(suffix, "pages") == 0 ? pgw_pages_file(listing) : pgw_index_file(listing);

    return pgw_directory_file(&self->directory, name.text);
}

static void complete(forgery *self)
{
    const uint64_t *hits;

    REQUIRE(pgw_dataset_prepare(self->dataset, PGW_KIND_COLUMNS, NULL, NULL) == PGW_OK);
    REQUIRE(pgw_dataset_prepare(self->dataset, PGW_KIND_ELLPACK, NULL, NULL) == PGW_OK);
    REQUIRE(pgw_dataset_hit_counts(self->dataset, &hits, NULL) == PGW_OK);
    self->directory = self->dataset->table->directory;
    REQUIRE(pgw_directory_lock_again(&self->directory, NULL) == PGW_OK);
    REQUIRE(pgw_manifest_read(&self->directory, &self->manifest, NULL) == PGW_OK);

    pgw_path path = pgw_directory_file(&self->directory, PGW_MANIFEST_NAME);

    self->manifest_body = span_read(path.text);
    self->manifest_body.size -= sizeof(uint64_t);
    for (uint32_t i = 0; i < self->manifest.count; i++) {
        pgw_part part = self->manifest.listings[i].part;

        path = file_of(self, part, "index");
        self->indexes[part] = span_read(path.text);
        path = file_of(self, part, "pages");
        if (part < PGW_PAGED_PARTS)
            self->pages[part] = span_read(path.text);
    }
}

void forgeries_make(pgw_engine *engine, forgery forgeries[FORGERIES])
{
    forgeries[0] = (forgery){"named", .dataset = make_named(engine, "named")};
    forgeries[1] = (forgery){"sparse", .dataset = make_sparse(engine, "sparse")};
    for (int i = 0; i < FORGERIES; i++)
        complete(&forgeries[i]);
}

void forgery_close(forgery *self)
{
    pgw_directory_unlock(&self->directory);
    pgw_dataset_close(self->dataset);
    free((void *)self->manifest_body.bytes);
    for (pgw_part part = 0; part < PGW_PARTS; part++)
        free((void *)self->indexes[part].bytes);
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        free((void *)self->pages[part].bytes);
}

/* As a manifest's or an index file's is taken, if that is within one chunk. */
static uint64_t checksum_of(span content)
{
    REQUIRE(content.size <= 64 * KIB);
    return content.size ? pgw_hash(content.bytes, content.size, 0) : 0;
}

/* Listings get the checksums of the forgery's indexes, but `changed` that of `index`. */
static void sign_manifest(const forgery *self, span body, pgw_part changed, span index)
{
    size_t first = self->manifest_body.size - self->manifest.count * sizeof(pgw_listing);
    pgw_path path = pgw_directory_file(&self->directory, PGW_MANIFEST_NAME);
    uint8_t *bytes = malloc(body.size + sizeof(uint64_t));
    pgw_listing listing;

    memcpy(bytes, body.bytes, body.size);
    for (size_t at = first; at + sizeof listing <= body.size; at += sizeof listing) {
        memcpy(&listing, bytes + at, sizeof listing);
        if (listing.part < PGW_PARTS)
            listing.checksum =
                checksum_of(listing.part == changed ? index : self->indexes[listing.part]);
        memcpy(bytes + at, &listing, sizeof listing);
    }
    memcpy(bytes + body.size, &(uint64_t){checksum_of((span){bytes, body.size})}, sizeof(uint64_t));
    span_write(path.text, (span){bytes, body.size + sizeof(uint64_t)});
    free(bytes);
}

void forgery_put_manifest(const forgery *self, span body)
{
    sign_manifest(self, body, PGW_PARTS, (span){0});
}

void forgery_put_index(const forgery *self, pgw_part part, span index)
{
    pgw_path path = file_of(self, part, "index");

    span_write(path.text, index);
    sign_manifest(self, self->manifest_body, part, index);
}

span forgery_block(const forgery *self, pgw_part part, uint32_t block)
{
    const pgw_block *entry = &self->dataset->sets[part]->store->blocks[block];

    return (span){self->pages[part].bytes + entry->offset, entry->stored_size};
}

/* All blocks are laid out anew. Their entries are the end of the index. */
void forgery_put_block(const forgery *self, pgw_part part, uint32_t block, span stored,
                       uint32_t size)
{
    const pgw_store *store = self->dataset->sets[part]->store;
    uint32_t count = (uint32_t)store->pages * store->blocks_per_page;
    size_t index_size = self->indexes[part].size;
    uint8_t *index = memcpy(malloc(index_size), self->indexes[part].bytes, index_size);
    uint8_t *pages = calloc(self->pages[part].size + stored.size + 2 * PGW_IO_ALIGN, 1);
    pgw_path path = file_of(self, part, "pages");
    uint64_t end = 0;

    for (uint32_t i = 0; i < count; i++) {
        span content = i == block ? stored : forgery_block(self, part, i);
        pgw_block entry = {end, 0, (uint32_t)content.size,
                           i == block ? size : store->blocks[i].size};
        bool last = (i + 1) % store->blocks_per_page == 0;

        memcpy(pages + end, content.bytes, content.size);
        entry.checksum = pgw_block_checksum(&entry, pages + end, last);
        end = pgw_block_end(&entry, last);
        memcpy(index + index_size - (count - i) * sizeof entry, &entry, sizeof entry);
    }
    span_write(path.text, (span){pages, end});
    forgery_put_index(self, part, (span){index, index_size});
    free(index);
    free(pages);
}

void forgery_restore(const forgery *self, pgw_part part)
{
    pgw_path path = file_of(self, part, "pages");

    if (part < PGW_PAGED_PARTS)
        span_write(path.text, self->pages[part]);
    forgery_put_index(self, part, self->indexes[part]);
}
