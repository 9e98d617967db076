/*
 * Finding rows that a cache has already: by the bytes of their file, and by a hash of their values
 * that is the same whatever their batches, pages and category codes.
 */
#include "dataset/append.h"

#include <inttypes.h>
#include <math.h>
#include <pagewood/view.h>

typedef struct hashing {
    const pgw_dataset *dataset;
    uint64_t rows; /* from the first */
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

static pgw_status hash_window(void *context, const pgw_window *window, pgw_error *error)
{
    hashing *self = context;
    const pgw_page *page = window->pages[0];
    const pgw_info *info = &self->dataset->info;
    const pgw_dictionary *classes = pgw_schema_dictionary(info->schema, PGW_LABEL);

    (void)error;
    for (uint32_t row = 0; row < page->rows && page->base_row + row < self->rows; row++) {
        self->hash = hash_values(info->schema, pgw_raw_row_of(&page->sparse, row), self->hash);
        for (size_t i = 0; i < info->targets; i++)
            self->hash =
                stir(self->hash, word_of(classes, page->labels[(size_t)row * info->targets + i]));
        if (page->lower_bounds)
            self->hash = stir(self->hash, word_of(NULL, page->lower_bounds[row]));
        if (page->upper_bounds)
            self->hash = stir(self->hash, word_of(NULL, page->upper_bounds[row]));
    }
    return PGW_OK;
}

/* Reads only the pages that have those rows. The hash is never 0. */
static pgw_status hash_first_rows(pgw_dataset *dataset, uint64_t rows, uint64_t *hash,
                                  pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_SPARSE, .labels = true, .label_bounds = true};
    hashing self = {dataset, .rows = rows};
    pgw_dataset *first;

    PGW_TRY(pgw_dataset_view(dataset, &(pgw_view_options){.row_end = rows}, &first, error));

    pgw_status status = pgw_walk(first, options, 1, "comparing rows", hash_window, &self, error);

    pgw_dataset_close(first);
    *hash = MAX(self.hash, 1);
    return status;
}

static const char *name_of(const pgw_shards *shards, size_t at)
{
    return strcmp(shards->paths[at], "-") == 0 ? "standard input" : shards->paths[at];
}

/* The shards from `first` on are new. */
static pgw_status refuse_repeated_file(const pgw_shards *shards, size_t first, pgw_error *error)
{
    for (size_t at = first; at < shards->count; at++) {
        /* A pipe that the caller's reader took has no hash. */
        bool comparable = shards->files[at].rows > 0 && shards->files[at].content != 0;

        for (size_t old = 0; comparable && old < at; old++) {
            if (shards->files[old].content != shards->files[at].content)
                continue;
            return PGW_FAIL(
                error, PGW_ERR_INPUT, "%s %s %s, so nothing was appended; --force takes it anyway",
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
                            "rows a file of their own, or --force takes all anyway",
                            shards->paths[at], old->rows);
    }
    return PGW_OK;
}

static pgw_status refuse_repeated_rows(pgw_dataset *old, pgw_history *history, pgw_load load,
                                       pgw_error *error)
{
    pgw_load *built = history->loads;
    uint64_t first_row = 0;

    /* A build does not pay for this. Here it costs no more than the new rows do. */
    if (built->hash == 0 && built->rows == load.rows && old->sets[PGW_PART_SPARSE])
        PGW_TRY(hash_first_rows(old, built->rows, &built->hash, error));
    for (const pgw_load *at = built; at < built + history->load_count; first_row += at++->rows)
        if (at->rows == load.rows && at->hash == load.hash)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "these rows are in the cache already, as rows %" PRIu64 " to %" PRIu64
                            ", so nothing was appended; --force takes them anyway",
                            first_row, first_row + at->rows - 1);
    return PGW_OK;
}

pgw_status pgw_enter_load(pgw_dataset *old, pgw_dataset *added, bool force, pgw_history *history,
                          pgw_error *error)
{
    pgw_engine *engine = old->info.engine;
    size_t first = history->shards.count;
    pgw_load load = {.rows = added->info.rows};

    PGW_TRY(pgw_history_add_shards(engine, history, &added->table->history.shards, error));
    if (!force) {
        PGW_TRY(refuse_repeated_file(&history->shards, first, error));
        PGW_TRY(refuse_grown_file(engine, &history->shards, first, error));
    }
    PGW_TRY(hash_first_rows(added, load.rows, &load.hash, error));
    if (!force)
        PGW_TRY(refuse_repeated_rows(old, history, load, error));
    return pgw_history_add_load(engine, history, load, error);
}
