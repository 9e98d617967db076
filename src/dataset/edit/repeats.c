#include "dataset/edit/repeats.h"

#include "dataset/edit/edit.h"
#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <pagewood/view.h>

/* So many rows at the start or the end of two files are not the same by chance. */
#define TELLING_ROWS 32

typedef struct hashing {
    const pgw_dataset *dataset;
    uint64_t begin;
    uint64_t end;
    uint64_t hash;
} hashing;

static uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Appends and fresh cuts change a name's code, and give names to values that were their own. */
static uint64_t word_of(const pgw_dictionary *dictionary, float value)
{
    uint32_t bits;

    if (dictionary && value >= 0 && value < (float)dictionary->names.count) {
        const char *name = pgw_names_get(&dictionary->names, (uint32_t)value);
        size_t length = pgw_names_length(&dictionary->names, (uint32_t)value);
        uint32_t own = pgw_own_code(name, length);

        if (own == PGW_NONE)
            return pgw_hash(name, length, 0);
        value = (float)own;
    }
    value += 0.0F; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint64_t hash_values(const pgw_schema *schema, pgw_raw_row row, uint64_t hash)
{
    uint32_t next = 0; /* dictionary */

    for (uint32_t i = 0; i < row.count; i++) {
        uint32_t feature = row.features ? row.features[i] : i;

        while (next < schema->dictionary_count && schema->dictionaries[next].feature < feature)
            next++;

        bool named =
            next < schema->dictionary_count && schema->dictionaries[next].feature == feature;

        if (!isnan(row.values[i]))
            hash = stir(hash, word_of(named ? &schema->dictionaries[next] : NULL, row.values[i]) +
                                  ((uint64_t)feature << 32));
    }
    return stir(hash, UINT64_MAX);
}

static uint64_t hash_row(const pgw_info *info, const pgw_page *page, uint32_t row, uint64_t hash)
{
    const pgw_dictionary *classes = pgw_schema_dictionary(info->schema, PGW_LABEL);

    hash = hash_values(info->schema, pgw_raw_row_of(&page->sparse, row), hash);
    for (size_t i = 0; i < info->targets; i++)
        hash = stir(hash, word_of(classes, page->labels[(size_t)row * info->targets + i]));
    if (page->lower_bounds)
        hash = stir(hash, word_of(NULL, page->lower_bounds[row]));
    if (page->upper_bounds)
        hash = stir(hash, word_of(NULL, page->upper_bounds[row]));
    return hash;
}

static pgw_status hash_window(void *context, const pgw_window *window, pgw_error *error)
{
    hashing *self = context;
    const pgw_page *page = window->pages[0];

    (void)error;
    for (uint32_t row = 0; row < page->rows && page->base_row + row < self->end; row++)
        if (page->base_row + row >= self->begin)
            self->hash = hash_row(pgw_dataset_info(self->dataset), page, row, self->hash);
    return PGW_OK;
}

/* Reads only the pages that have those rows. The hash is never 0. */
static pgw_status hash_rows(pgw_dataset *dataset, uint64_t begin, uint64_t rows, uint64_t *hash,
                            pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_SPARSE, .labels = true, .label_bounds = true};
    hashing self = {dataset, begin, .end = begin + rows};
    pgw_view_options whole_pages = {0}; /* which split no query group */
    PGW_AUTO(pgw_dataset_close) pgw_dataset *view = NULL;

    for (const uint64_t *row = pgw_dataset_table(dataset)->base_rows; *row < self.end; row++) {
        whole_pages.row_begin = *row <= begin ? *row : whole_pages.row_begin;
        whole_pages.row_end = row[1];
    }
    PGW_TRY(pgw_dataset_view(dataset, &whole_pages, &view, error));
    PGW_TRY(pgw_walk(view, options, 1, "comparing rows", hash_window, &self, error));
    *hash = MAX(self.hash, 1);
    return PGW_OK;
}

static const char *name_of(const pgw_shards *shards, size_t at)
{
    return strcmp(shards->paths[at], "-") == 0 ? "standard input"
                                               : pgw_path_shown(shards->paths[at]);
}

/* The shards from `first` on are new. */
static pgw_status refuse_repeated_file(const pgw_dataset *dataset, const pgw_shards *shards,
                                       size_t first, pgw_error *error)
{
    for (size_t at = first; at < shards->count; at++) {
        /* A pipe that the caller's reader took has no hash. */
        bool comparable = shards->files[at].rows > 0 && shards->files[at].content != 0;

        for (size_t old = 0; comparable && old < at; old++) {
            if (shards->files[old].content != shards->files[at].content ||
                pgw_partitions_differ(dataset, shards->paths[old], shards->paths[at]))
                continue;
            return PGW_FAIL(
                error, PGW_ERR_INPUT, "%s %s %s, so nothing was appended; `force` takes it anyway",
                name_of(shards, at),
                old < first ? "is in the cache already, from" : "has the same contents as",
                name_of(shards, old));
        }
    }
    return PGW_OK;
}

/* The last of the `count` old shards that had the name or the inode of shard `at`, or NULL. */
static const pgw_shard *earlier_state(const pgw_shards *shards, size_t count, size_t at)
{
    for (size_t old = count; old-- > 0;)
        if (shards->files[old].inode == shards->files[at].inode ||
            strcmp(shards->paths[old], shards->paths[at]) == 0)
            return &shards->files[old];
    return NULL;
}

/* A log that is appended again after it has gained lines would bring its old rows twice. */
static pgw_status refuse_grown_file(pgw_engine *engine, const pgw_shards *shards, size_t first,
                                    pgw_error *error)
{
    for (size_t at = first; at < shards->count; at++) {
        const pgw_shard *old = earlier_state(shards, first, at);
        bool grown = false;

        if (old && old->rows > 0)
            PGW_TRY(pgw_shard_has_grown(engine, shards->paths[at], &shards->files[at], old, &grown,
                                        error));
        if (grown)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s has grown, and its first %" PRIu64
                            " rows are in the cache already, so nothing was appended; give the new "
                            "rows a file of their own, or `force` takes all anyway",
                            name_of(shards, at), old->rows);
    }
    return PGW_OK;
}

static uint64_t first_row_of(const pgw_history *history, const pgw_shard *shard)
{
    const pgw_shard *file = history->shards.files;
    uint64_t row = 0;

    for (const pgw_load *load = history->loads; shard >= file + load->shards; load++) {
        file += load->shards;
        row += load->rows;
    }
    for (; file < shard; file++)
        row += file->rows;
    return row;
}

/*
 * A file that is named by itself may have been written anew with other rows, as today.csv is. But
 * one that still begins or ends with the rows that it had has only been corrected.
 */
static pgw_status refuse_edited_file(pgw_dataset *old, pgw_dataset *added, const pgw_shards *shards,
                                     size_t first, pgw_error *error)
{
    const pgw_shard *was = shards->count == first + 1 ? earlier_state(shards, first, first) : NULL;

    if (!was || was->is_stream || !pgw_has_raw_pages(old) ||
        strcmp(shards->paths[was - shards->files], shards->paths[first]) != 0 ||
        MIN(was->rows, pgw_dataset_info(added)->rows) < TELLING_ROWS)
        return PGW_OK;

    const pgw_history *history = &pgw_dataset_table(old)->history;
    uint64_t begin = first_row_of(history, history->shards.files + (was - shards->files));

    for (uint64_t last = 0; last < 2 && begin + was->rows <= pgw_dataset_info(old)->rows; last++) {
        uint64_t before;
        uint64_t now;

        PGW_TRY(hash_rows(old, begin + last * (was->rows - TELLING_ROWS), TELLING_ROWS, &before,
                          error));
        PGW_TRY(hash_rows(added, last * (pgw_dataset_info(added)->rows - TELLING_ROWS),
                          TELLING_ROWS, &now, error));
        if (before == now)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s has changed, and the cache has its rows as they were, so nothing "
                            "was appended; ingest all the files anew, or `force` takes it anyway",
                            name_of(shards, first));
    }
    return PGW_OK;
}

static pgw_status refuse_repeated_rows(pgw_dataset *old, pgw_history *history, pgw_load load,
                                       pgw_error *error)
{
    pgw_load *built = history->loads;
    uint64_t first_row = 0;

    /* A build does not pay for this. Here it costs no more than the new rows do. */
    if (built->hash == 0 && built->rows == load.rows && pgw_has_raw_pages(old))
        PGW_TRY(hash_rows(old, 0, built->rows, &built->hash, error));
    for (const pgw_load *at = built; at < built + history->load_count; first_row += at++->rows)
        if (at->rows == load.rows && at->hash == load.hash)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "these rows are in the cache already, as rows %" PRIu64 " to %" PRIu64
                            ", so nothing was appended; `force` takes them anyway",
                            first_row, first_row + at->rows - 1);
    return PGW_OK;
}

pgw_status pgw_enter_load(pgw_dataset *old, pgw_dataset *added, bool force, pgw_history *history,
                          pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(old);
    size_t first = history->shards.count;
    pgw_load load = {.rows = pgw_dataset_info(added)->rows};

    /* The new listings will no longer show it. */
    if (pgw_dataset_info(old)->amended)
        history->alteration = PGW_AMENDED;
    PGW_TRY(
        pgw_history_add_shards(engine, history, &pgw_dataset_table(added)->history.shards, error));
    if (!force) {
        PGW_TRY(refuse_repeated_file(old, &history->shards, first, error));
        PGW_TRY(refuse_grown_file(engine, &history->shards, first, error));
        PGW_TRY(refuse_edited_file(old, added, &history->shards, first, error));
    }
    PGW_TRY(hash_rows(added, 0, load.rows, &load.hash, error));
    if (!force)
        PGW_TRY(refuse_repeated_rows(old, history, load, error));
    return pgw_history_add_load(engine, history, load, error);
}
