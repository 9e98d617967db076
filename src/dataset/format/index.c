#include "dataset/format/index.h"

#include "dataset/format/archive.h"
#include "dataset/format/manifest.h"
#include "dataset/table/pieces.h"
#include "pages/convert.h"

#include <float.h>
#include <math.h>

/* About what the allocator adds to a text. */
#define TEXT_OVERHEAD_BYTES 128

static pgw_status move_settings(pgw_archive *file, pgw_settings *settings)
{
    uint32_t count = settings->count;

    PGW_TRY(PGW_MOVE(file, count));
    PGW_TRY(pgw_expect_room(file, count, 2 * sizeof(uint64_t)));
    file->built_bytes += UINT64_C(2) * count * TEXT_OVERHEAD_BYTES;
    if (!file->writing) {
        PGW_TRY(pgw_alloc(file->engine, &settings->list, count, sizeof(pgw_setting),
                          "the options of the build", file->error));
        settings->count = count;
    }
    for (uint32_t i = 0; i < count; i++) {
        pgw_setting *setting = &settings->list[i];

        PGW_TRY(pgw_move_text(file, &setting->key));
        PGW_TRY(pgw_move_text(file, &setting->value));
        PGW_TRY(pgw_expect(file, setting->key && setting->value, "its options make no sense"));
    }
    return PGW_OK;
}

static pgw_status move_shards(pgw_archive *file, pgw_shards *shards)
{
    uint64_t count = shards->count;

    PGW_TRY(PGW_MOVE(file, count));
    PGW_TRY(pgw_move_array(file, &shards->files, count, sizeof(pgw_shard)));
    file->built_bytes += count * TEXT_OVERHEAD_BYTES;
    if (!file->writing) {
        PGW_TRY(pgw_alloc(file->engine, &shards->paths, count, sizeof(char *),
                          "the list of input files", file->error));
        shards->count = count;
    }
    for (size_t i = 0; i < count; i++) {
        PGW_TRY(pgw_move_text(file, &shards->paths[i]));
        PGW_TRY(pgw_expect(file, shards->paths[i], "an input has no name"));
    }
    return PGW_OK;
}

static bool loads_add_up(const pgw_history *history, uint64_t rows)
{
    uint64_t shards = history->shards.count;

    for (const pgw_load *at = history->loads; at < history->loads + history->load_count; at++) {
        if (at->rows > rows || at->shards > shards)
            return false;
        rows -= at->rows;
        shards -= at->shards;
    }
    return history->load_count > 0 && rows == 0 && shards == 0;
}

/* For a table of `rows`. */
static pgw_status move_history(pgw_archive *file, pgw_history *history, uint64_t rows)
{
    PGW_TRY(PGW_MOVE(file, history->built_parts));
    PGW_TRY(PGW_MOVE(file, history->alteration));
    PGW_TRY(PGW_MOVE(file, history->cut_rows));
    PGW_TRY(move_settings(file, &history->settings));
    PGW_TRY(PGW_MOVE(file, history->load_count));
    PGW_TRY(pgw_move_array(file, &history->loads, history->load_count, sizeof(pgw_load)));
    PGW_TRY(move_shards(file, &history->shards));
    PGW_TRY(PGW_MOVE(file, history->unsorted_count));
    PGW_TRY(pgw_move_array(file, &history->unsorted, history->unsorted_count, sizeof(uint32_t)));
    return pgw_expect(file, history->cut_rows <= rows && loads_add_up(history, rows),
                      "its history makes no sense");
}

static pgw_status move_share(pgw_archive *file, pgw_rank_share *share)
{
    PGW_TRY(PGW_MOVE(file, *share));

    bool sound = share->ranks == 0 ? !share->build && !share->first_group && !share->rank
                                   : share->ranks > 1 && share->ranks <= PGW_RANKS_MAX &&
                                         share->rank < share->ranks;

    return pgw_expect(file, sound, "its rank makes no sense");
}

static pgw_status move_table(pgw_archive *file, pgw_table *table)
{
    PGW_TRY(PGW_MOVE(file, table->id));
    PGW_TRY(PGW_MOVE(file, table->pages));
    PGW_TRY(PGW_MOVE(file, table->features));
    PGW_TRY(PGW_MOVE(file, table->page_rows));
    PGW_TRY(pgw_expect(file,
                       table->pages <= PGW_ROWS_MAX && table->features > 0 &&
                           table->features <= PGW_FEATURES_MAX &&
                           table->page_rows <= PGW_PAGE_ROWS_MAX,
                       "its totals make no sense"));
    PGW_TRY(pgw_move_array(file, &table->entries, table->features, sizeof(uint64_t)));
    PGW_TRY(pgw_move_array(file, &table->base_rows, table->pages + 1, sizeof(uint64_t)));

    uint64_t rows = table->base_rows[table->pages];
    bool sound = table->base_rows[0] == 0 && rows <= PGW_ROWS_MAX;

    for (uint64_t page = 0; page < table->pages; page++)
        sound &= table->base_rows[page + 1] - table->base_rows[page] - 1 < PGW_PAGE_ROWS_MAX;
    for (uint32_t feature = 0; feature < table->features; feature++)
        sound &= table->entries[feature] <= rows;
    PGW_TRY(pgw_expect(file, sound, "its rows make no sense"));
    PGW_TRY(move_history(file, &table->history, rows));
    PGW_TRY(move_share(file, &table->share));
    return pgw_expect(file, rows > 0 || table->share.ranks, "its rows make no sense");
}

/* Whether `feature` can follow `previous`, which is NULL at first, in a list by rising feature. */
static bool can_follow(uint32_t features, const uint32_t *previous, uint32_t feature)
{
    return (!previous || *previous < feature) && (feature < features || feature == PGW_LABEL);
}

static pgw_status move_dictionaries(pgw_archive *file, pgw_schema *schema)
{
    uint32_t count = schema->dictionary_count;

    PGW_TRY(PGW_MOVE(file, count));
    PGW_TRY(pgw_expect_room(file, count, 16));
    if (!file->writing) {
        PGW_TRY(pgw_alloc(file->engine, &schema->dictionaries, count, sizeof(pgw_dictionary),
                          "a schema", file->error));
        schema->dictionary_count = count;
    }
    for (uint32_t i = 0; i < count; i++) {
        pgw_dictionary *entry = &schema->dictionaries[i];

        PGW_TRY(PGW_MOVE(file, entry->feature));
        PGW_TRY(PGW_MOVE(file, entry->count));
        PGW_TRY(pgw_move_names(file, &entry->names));
        PGW_TRY(pgw_expect(
            file,
            can_follow(schema->features, i ? &entry[-1].feature : NULL, entry->feature) &&
                entry->count <= PGW_CATEGORIES_MAX &&
                (entry->names.count == 0 || entry->names.count == entry->count),
            "its categories make no sense"));
    }
    return PGW_OK;
}

static pgw_status move_schema(pgw_archive *file, pgw_dataset *dataset)
{
    if (!file->writing)
        PGW_TRY(pgw_schema_create(file->engine, dataset->table->features, &dataset->schema,
                                  file->error));

    pgw_schema *schema = dataset->schema;

    PGW_TRY(pgw_move_text(file, &schema->label));
    PGW_TRY(pgw_move_text(file, &schema->weight));
    PGW_TRY(pgw_move_text(file, &schema->conventions));
    PGW_TRY(pgw_move_names(file, &schema->names));
    PGW_TRY(pgw_expect(file, schema->names.count == 0 || schema->names.count == schema->features,
                       "its features and their names differ in number"));
    return move_dictionaries(file, schema);
}

static pgw_status move_feature_weights(pgw_archive *file, pgw_dataset *dataset)
{
    uint32_t features = dataset->table->features;

    PGW_TRY(pgw_move_array(file, &dataset->feature_weights, features, sizeof(float)));
    return pgw_expect(file,
                      dataset->unbinned.kernels.binning->all_within(dataset->feature_weights,
                                                                    features, 0, FLT_MAX),
                      "its weights make no sense");
}

/* Whether `count` + 1 numbers rise from 0. */
static bool rise_from_zero(const uint32_t *numbers, uint32_t count)
{
    bool rising = numbers[0] == 0;

    for (uint32_t i = 0; i < count; i++)
        rising &= numbers[i] < numbers[i + 1];
    return rising;
}

static bool edges_rise(const pgw_cuts *cuts, uint32_t feature)
{
    float below = -INFINITY;
    bool rising = true;

    for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++) {
        rising &= below < cuts->values[bin];
        below = cuts->values[bin];
    }
    return rising && below == INFINITY;
}

static bool feature_cuts_are_sound(const pgw_schema *schema, const pgw_cuts *cuts, uint32_t feature)
{
    uint32_t bins = pgw_bins_of(cuts, feature);

    if (!edges_rise(cuts, feature))
        return false;
    return pgw_schema_is_categorical(schema, feature)
               ? bins == MAX(1, pgw_schema_categories(schema, feature))
               : bins <= cuts->max_bin;
}

static pgw_status move_cuts(pgw_archive *file, pgw_binning *binning)
{
    pgw_cuts *cuts = &binning->cuts;

    PGW_TRY(PGW_MOVE(file, cuts->fingerprint));
    PGW_TRY(PGW_MOVE(file, binning->stripes));
    PGW_TRY(PGW_MOVE(file, binning->dense_count));
    PGW_TRY(pgw_move_array(file, &binning->stripe_starts, binning->stripes + UINT64_C(1),
                           sizeof(uint32_t)));
    PGW_TRY(pgw_move_array(file, &binning->dense_features, binning->dense_count, sizeof(uint32_t)));
    PGW_TRY(pgw_move_array(file, &cuts->offsets, cuts->features + 1, sizeof(uint32_t)));
    PGW_TRY(pgw_move_array(file, &cuts->values, cuts->offsets[cuts->features], sizeof(float)));

    bool sound = cuts->max_bin <= PGW_MAX_BIN_MAX &&
                 rise_from_zero(cuts->offsets, cuts->features) &&
                 pgw_binning_plan_is_sound(binning);

    for (uint32_t feature = 0; sound && feature < cuts->features; feature++)
        sound = feature_cuts_are_sound(binning->schema, cuts, feature);
    return pgw_expect(file, sound, "its cuts make no sense");
}

static pgw_status read_cuts(pgw_archive *file, pgw_dataset *dataset, uint32_t max_bin)
{
    PGW_AUTO(pgw_bins_release) pgw_bins *bins = NULL;

    PGW_TRY(pgw_bins_create(file->engine, dataset->schema, &bins, file->error));
    bins->binning.cuts = (pgw_cuts){.features = dataset->schema->features, .max_bin = max_bin};
    PGW_TRY(move_cuts(file, &bins->binning));
    pgw_dataset_put_bins(dataset, bins);
    return PGW_OK;
}

static pgw_status move_hits(pgw_archive *file, pgw_dataset *dataset)
{
    uint64_t *hits = dataset->derived.hits;
    pgw_status status =
        pgw_move_array(file, &hits, dataset->cuts.offsets[dataset->cuts.features], sizeof *hits);

    if (status == PGW_OK)
        dataset->derived.hits = hits;
    else if (!file->writing)
        pgw_free(hits);
    return status;
}

static pgw_status move_recodings(pgw_archive *file, uint32_t features, pgw_recodings *recodings)
{
    PGW_TRY(PGW_MOVE(file, recodings->count));
    PGW_TRY(pgw_expect_room(file, recodings->count, 8));
    if (!file->writing)
        PGW_TRY(pgw_alloc(file->engine, &recodings->list, recodings->count, sizeof(pgw_recoding),
                          "a schema", file->error));
    for (uint32_t i = 0; i < recodings->count; i++) {
        pgw_recoding *entry = &recodings->list[i];

        PGW_TRY(PGW_MOVE(file, entry->feature));
        PGW_TRY(PGW_MOVE(file, entry->count));
        PGW_TRY(pgw_move_array(file, &entry->codes, entry->count, sizeof(float)));

        bool sound = can_follow(features, i ? &entry[-1].feature : NULL, entry->feature);

        for (uint32_t j = 0; j < entry->count; j++)
            sound &= !(entry->codes[j] < 0 || entry->codes[j] >= PGW_CATEGORIES_MAX);
        PGW_TRY(pgw_expect(file, sound, "its category codes make no sense"));
    }
    return recodings->count ? PGW_MOVE(file, recodings->plain_pages) : PGW_OK;
}

static bool facts_are_sound(const pgw_page_set *set)
{
    const pgw_set_facts *facts = &set->facts;

    if (facts->blocks != set->store->blocks_per_page)
        return false;
    /* Where no row has a value, the range runs from infinity down to minus infinity. */
    if (set->part == PGW_PART_LABEL || set->part == PGW_PART_BASE_MARGIN)
        return facts->width > 0 && facts->width <= PGW_FIELD_WIDTH_MAX &&
               facts->least >= -FLT_MAX && facts->most <= FLT_MAX;
    if (set->part == PGW_PART_WEIGHT)
        return facts->width == 1 && facts->least >= 0 && isfinite(facts->most);
    if (set->part == PGW_PART_QID)
        return (facts->groups > 0 || set->table->pages == 0) &&
               facts->groups <= set->table->base_rows[set->table->pages];
    return facts->width == (set->part > PGW_PART_LABEL);
}

static pgw_status move_blocks(pgw_archive *file, pgw_store *store, uint64_t pages)
{
    PGW_TRY(pgw_expect(file, store->blocks_per_page > 0, "it has no blocks"));
    if (pages == 0)
        return PGW_OK;
    PGW_TRY(pgw_expect_room(file, pages, store->blocks_per_page * sizeof(pgw_block)));
    file->built_bytes += pages * store->blocks_per_page * sizeof(pgw_slot);
    if (!file->writing)
        PGW_TRY(pgw_store_reserve(store, pages, file->error));
    PGW_TRY(
        pgw_move_bytes(file, store->blocks, pages * store->blocks_per_page * sizeof(pgw_block)));
    return file->writing ? PGW_OK : pgw_store_load_index(store, pages, file->error);
}

static pgw_status move_set(pgw_archive *file, pgw_page_set *set)
{
    PGW_TRY(PGW_MOVE(file, set->facts));
    PGW_TRY(pgw_expect(file, facts_are_sound(set), "its totals make no sense"));
    PGW_TRY(move_recodings(file, set->table->features, &set->recodings));
    return move_blocks(file, set->store, set->table->pages);
}

/* The file alone says how many pages and blocks there are. */
static pgw_status read_set_blind(pgw_archive *file, pgw_page_set *set)
{
    PGW_TRY(PGW_MOVE(file, set->facts));
    PGW_TRY(move_recodings(file, PGW_FEATURES_MAX, &set->recodings));
    set->store->admit = NULL;
    set->store->blocks_per_page = set->facts.blocks;
    return move_blocks(file, set->store,
                       file->unread / sizeof(pgw_block) / MAX(set->facts.blocks, 1));
}

static pgw_status move_part(pgw_archive *file, pgw_dataset *dataset, const pgw_listing *listing)
{
    switch (listing->part) {
    case PGW_PART_TABLE:
        return move_table(file, dataset->table);
    case PGW_PART_SCHEMA:
        return move_schema(file, dataset);
    case PGW_PART_FEATURE_WEIGHTS:
        return move_feature_weights(file, dataset);
    case PGW_PART_CUTS:
        return file->writing ? move_cuts(file, &dataset->bins->binning)
                             : read_cuts(file, dataset, listing->max_bin);
    case PGW_PART_HITS:
        return move_hits(file, dataset);
    default:
        return move_set(file, dataset->sets[listing->part]); /* only for writing */
    }
}

pgw_status pgw_index_write(pgw_dataset *dataset, pgw_part part, uint64_t generation,
                           pgw_listing *listing, pgw_error *error)
{
    pgw_file_name name = pgw_part_file(part, generation, "index");
    pgw_archive file;

    *listing = (pgw_listing){.part = part,
                             .max_bin = pgw_part_follows_cuts(part) ? dataset->cuts.max_bin : 0,
                             .generation = generation};
    if (part < PGW_PAGED_PARTS) {
        listing->pages_generation = dataset->sets[part]->generation;
        listing->pages_bytes = dataset->sets[part]->store->file_bytes;
    }
    PGW_TRY(pgw_archive_open(&file, &dataset->table->directory, name.text, true, error));

    pgw_status status = move_part(&file, dataset, listing);

    if (status == PGW_OK)
        status = pgw_archive_checksum(&file, file.size, &listing->checksum);
    listing->memory_bytes = file.size + file.built_bytes;
    return pgw_archive_close(&file, status);
}

/* The whole file is checked first, so that a damaged count never becomes an allocation. */
static pgw_status open_checked(pgw_archive *file, const pgw_directory *directory,
                               const pgw_listing *listing, pgw_error *error)
{
    pgw_file_name name = pgw_index_file(listing);
    uint64_t checksum;

    PGW_TRY(pgw_archive_open(file, directory, name.text, false, error));

    pgw_status status = pgw_archive_checksum(file, file->size, &checksum);

    if (status == PGW_OK)
        status = pgw_expect(file, checksum == listing->checksum, "it fails its checksum");
    rewind(file->file);
    return status == PGW_OK ? PGW_OK : pgw_archive_close(file, status);
}

pgw_status pgw_index_open_set(const pgw_dataset *dataset, const pgw_listing *listing, bool blind,
                              pgw_page_set **set, pgw_error *error)
{
    const pgw_directory *directory = &dataset->table->directory;
    pgw_file_name name = pgw_pages_file(listing);
    pgw_archive file;

    *set = NULL;
    PGW_TRY(open_checked(&file, directory, listing, error));

    pgw_status status = pgw_set_open(dataset->table, pgw_binning_of(dataset), listing->part,
                                     directory, name.text, PGW_ACCESS_READ, set, error);

    if (status == PGW_OK)
        status = (blind ? read_set_blind : move_set)(&file, *set);
    status = pgw_archive_close(&file, status);
    if (status != PGW_OK)
        pgw_set_release(pgw_steal(set));
    return status;
}

static pgw_status read_set(pgw_dataset *dataset, const pgw_listing *listing, pgw_error *error)
{
    PGW_AUTO(pgw_set_release) pgw_page_set *set = NULL;

    PGW_TRY(pgw_index_open_set(dataset, listing, false, &set, error));
    PGW_TRY(pgw_set_check_length(set, false, error));
    pgw_dataset_put(dataset, listing->part, pgw_steal(&set), listing);
    return PGW_OK;
}

pgw_status pgw_index_read(pgw_dataset *dataset, const pgw_listing *listing, pgw_error *error)
{
    pgw_archive file;

    if (listing->part < PGW_PAGED_PARTS)
        return read_set(dataset, listing, error);
    PGW_TRY(open_checked(&file, &dataset->table->directory, listing, error));
    PGW_TRY(pgw_archive_close(&file, move_part(&file, dataset, listing)));
    pgw_dataset_list(dataset, listing->part, *listing);
    return PGW_OK;
}

pgw_status pgw_index_read_table(pgw_table *table, const pgw_listing *listing, pgw_error *error)
{
    pgw_archive file;

    PGW_TRY(open_checked(&file, &table->directory, listing, error));
    return pgw_archive_close(&file, move_table(&file, table));
}

pgw_status pgw_index_check(const pgw_directory *directory, const pgw_listing *listing,
                           pgw_set_facts *facts, pgw_error *error)
{
    pgw_archive file;

    PGW_TRY(open_checked(&file, directory, listing, error));

    pgw_status status = facts ? PGW_MOVE(&file, *facts) : PGW_OK;

    file.unread = 0;
    return pgw_archive_close(&file, status);
}

double pgw_listed_sparse_threshold(const pgw_directory *directory, const pgw_listing *listing)
{
    pgw_set_facts facts;

    if (listing->part != PGW_PART_COLUMNS)
        return 0;
    return pgw_index_check(directory, listing, &facts, NULL) == PGW_OK ? facts.sparse_threshold
                                                                       : PGW_SPARSE_THRESHOLD;
}
