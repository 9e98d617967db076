#include "dataset/format/manifest.h"

#include "dataset/format/archive.h"

#include <inttypes.h>
#include <stdio.h>

/* A cache has the lowest format that describes it, so that earlier releases can open most. */
enum {
    FORMAT_PLAIN = 1,
    FORMAT_ORIGINS,
    FORMAT_STRIPED,
    FORMAT = FORMAT_STRIPED
};

/* This, and the checksum at the end of the file, are the same in every format. */
typedef struct preamble {
    char magic[8];
    uint64_t format;
    uint64_t generation;
} preamble;

static const char magic[8] = {'P', 'A', 'G', 'E', 'W', 'O', 'O', 'D'};

pgw_file_name pgw_part_file(pgw_part part, uint64_t generation, const char *suffix)
{
    pgw_file_name name;

    snprintf(name.text, sizeof name.text, "%s-%" PRIu64 ".%s", pgw_part_names[part], generation,
             suffix);
    return name;
}

const pgw_listing *pgw_manifest_find(const pgw_manifest *manifest, pgw_part part, uint32_t max_bin)
{
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == part && (max_bin == 0 || at->max_bin == max_bin))
            return at;
    return NULL;
}

bool pgw_manifest_has(const pgw_manifest *manifest, const pgw_listing *listing)
{
    const pgw_listing *found = pgw_manifest_find(manifest, listing->part, listing->max_bin);

    return found && memcmp(found, listing, sizeof *found) == 0;
}

bool pgw_listing_is_outdated(const pgw_directory *directory, const pgw_listing *listing)
{
    pgw_manifest now;

    return pgw_manifest_read(directory, &now, NULL) == PGW_OK && !pgw_manifest_has(&now, listing);
}

bool pgw_manifest_is_outdated(const pgw_directory *directory, const pgw_manifest *manifest)
{
    pgw_manifest now;

    return manifest->generation > 0 && pgw_manifest_read(directory, &now, NULL) == PGW_OK &&
           now.generation > manifest->generation;
}

bool pgw_manifest_put(pgw_manifest *manifest, const pgw_listing *listing)
{
    const pgw_listing *old = pgw_manifest_find(manifest, listing->part, listing->max_bin);

    if (!old && manifest->count == PGW_LISTINGS_MAX)
        return false;
    manifest->listings[old ? old - manifest->listings : manifest->count++] = *listing;
    return true;
}

void pgw_manifest_remove(pgw_manifest *manifest, pgw_part part, uint32_t max_bin)
{
    const pgw_listing *found = pgw_manifest_find(manifest, part, max_bin);

    if (!found)
        return;

    size_t at = (size_t)(found - manifest->listings);

    memmove(&manifest->listings[at], found + 1, (--manifest->count - at) * sizeof *found);
}

static bool listings_are_sound(const pgw_manifest *manifest)
{
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part >= PGW_PARTS || at->generation - 1 >= manifest->generation ||
            pgw_part_follows_cuts(at->part) != (at->max_bin > 0) || at->memory_bytes >> 48 ||
            (at->part < PGW_PAGED_PARTS) != (at->pages_generation > 0) ||
            at->pages_generation > at->generation ||
            pgw_manifest_find(manifest, at->part, at->max_bin) != at ||
            (at->max_bin && !pgw_manifest_find(manifest, PGW_PART_CUTS, at->max_bin)))
            return false;
    return pgw_manifest_find(manifest, PGW_PART_TABLE, 0) &&
           pgw_manifest_find(manifest, PGW_PART_SCHEMA, 0);
}

static pgw_status move_listings(pgw_archive *file, pgw_manifest *manifest)
{
    PGW_TRY(PGW_MOVE(file, manifest->count));
    PGW_TRY(pgw_expect(file, manifest->count <= PGW_LISTINGS_MAX, "it lists too many parts"));
    PGW_TRY(pgw_move_bytes(file, manifest->listings, manifest->count * sizeof(pgw_listing)));
    return pgw_expect(file, listings_are_sound(manifest), "its parts make no sense");
}

static pgw_status move_body(pgw_archive *file, pgw_manifest *manifest, uint64_t format)
{
    const pgw_striping *striping = &manifest->striping;

    PGW_TRY(move_listings(file, manifest));
    if (format < FORMAT_STRIPED)
        return PGW_OK;
    PGW_TRY(PGW_MOVE(file, manifest->striping));
    return pgw_expect(file,
                      striping->last_piece > 0 && striping->last_piece < PGW_DISKS_MAX &&
                          striping->stripe_bytes > 0 && striping->stripe_bytes % PGW_IO_ALIGN == 0,
                      "its striping makes no sense");
}

static pgw_status write_file(pgw_archive *file, pgw_manifest *manifest)
{
    uint64_t format = manifest->striping.last_piece ? FORMAT_STRIPED
                      : manifest->has_origins       ? FORMAT_ORIGINS
                                                    : FORMAT_PLAIN;
    preamble first = {.format = format, .generation = manifest->generation};
    uint64_t checksum;

    memcpy(first.magic, magic, sizeof magic);
    PGW_TRY(PGW_MOVE(file, first));
    PGW_TRY(move_body(file, manifest, format));
    PGW_TRY(pgw_archive_checksum(file, file->size, &checksum));
    return PGW_MOVE(file, checksum);
}

static pgw_status read_file(pgw_archive *file, pgw_manifest *manifest)
{
    preamble first;
    uint64_t checksum;
    uint64_t stored;

    PGW_TRY(pgw_expect_room(file, sizeof first + sizeof stored, 1));
    PGW_TRY(pgw_archive_checksum(file, file->size - sizeof stored, &checksum));
    PGW_TRY(PGW_MOVE(file, stored));
    PGW_TRY(pgw_expect(file, stored == checksum, "it fails its checksum"));

    rewind(file->file);
    PGW_TRY(PGW_MOVE(file, first));
    PGW_TRY(
        pgw_expect(file, memcmp(first.magic, magic, sizeof magic) == 0, "it is not a manifest"));
    PGW_TRY(pgw_expect(file, first.format > 0, "it has no format"));
    if (first.format > FORMAT)
        return PGW_FAIL(file->error, PGW_ERR_VERSION,
                        "%s has format %" PRIu64
                        ", from a newer Pagewood; this one reads format %d",
                        file->path.text, first.format, FORMAT);
    PGW_TRY(
        pgw_expect(file, first.generation <= PGW_GENERATION_MAX, "its generation makes no sense"));
    manifest->generation = first.generation;
    manifest->has_origins = first.format >= FORMAT_ORIGINS;
    return move_body(file, manifest, first.format);
}

pgw_status pgw_manifest_write(const pgw_directory *directory, pgw_manifest *manifest,
                              pgw_error *error)
{
    pgw_archive file;

    PGW_TRY(pgw_archive_open(&file, directory, PGW_NEW_MANIFEST_NAME, true, error));
    return pgw_archive_close(&file, write_file(&file, manifest));
}

pgw_status pgw_manifest_read(const pgw_directory *directory, pgw_manifest *manifest,
                             pgw_error *error)
{
    pgw_archive file;

    manifest->generation = manifest->count = 0;
    manifest->striping = (pgw_striping){0};
    if (!pgw_has_cache_files(directory->path))
        return PGW_FAIL(error, PGW_ERR_FOREIGN, "%s is not a Pagewood cache", directory->path);
    PGW_TRY(pgw_archive_open(&file, directory, PGW_MANIFEST_NAME, false, error));
    return pgw_archive_close(&file, read_file(&file, manifest));
}

pgw_status pgw_manifest_open(pgw_directory *directory, pgw_manifest *manifest, pgw_error *error)
{
    const pgw_listing *paged = manifest->listings;

    PGW_TRY(pgw_manifest_read(directory, manifest, error));
    while (paged->part >= PGW_PAGED_PARTS && paged + 1 < manifest->listings + manifest->count)
        paged++;
    return pgw_disks_find(directory->path, pgw_pages_file(paged).text, manifest->striping,
                          &directory->disks, error);
}
