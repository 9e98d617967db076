/* Making, sharing, describing and closing a dataset and its pieces. */
#include "dataset/table/pieces.h"

#include "input/columns/conventions.h"

static const char what[] = "a dataset";

pgw_status pgw_table_create(pgw_engine *engine, pgw_table **table, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, table, 1, sizeof **table, what, error));
    (*table)->references = 1;
    (*table)->directory = (pgw_directory){.engine = engine, .lock_fd = -1};
    return PGW_OK;
}

pgw_table *pgw_table_retain(const pgw_table *table)
{
    ((pgw_table *)table)->references++;
    return (pgw_table *)table;
}

void pgw_table_release(pgw_table *table)
{
    if (!table || atomic_fetch_sub(&table->references, 1) > 1)
        return;
    pgw_store_release(table->row_numbers);
    pgw_table_release(table->source);
    pgw_free(table->base_rows);
    pgw_free(table->entries);
    pgw_free(table->totals.entries);
    pgw_history_clear(&table->history);
    pgw_places_clear(&table->places);
    pgw_free(table);
}

pgw_status pgw_bins_create(pgw_engine *engine, const pgw_schema *schema, pgw_bins **bins,
                           pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, bins, 1, sizeof **bins, what, error));
    (*bins)->references = 1;
    (*bins)->binning.kernels = pgw_kernels_for(engine->options.isa);
    (*bins)->binning.schema = pgw_schema_retain(schema);
    return PGW_OK;
}

void pgw_bins_release(pgw_bins *bins)
{
    while (bins && atomic_fetch_sub(&bins->references, 1) == 1) {
        pgw_bins *owner = bins->cuts_owner;

        if (!owner) {
            pgw_free((void *)bins->binning.cuts.offsets);
            pgw_free((void *)bins->binning.cuts.values);
        }
        pgw_schema_release((pgw_schema *)bins->binning.schema);
        pgw_free(bins->binning.stripe_starts);
        pgw_free(bins->binning.dense_features);
        pgw_free(bins);
        bins = owner;
    }
}

void pgw_row_choice_release(pgw_row_choice *choice)
{
    if (!choice || atomic_fetch_sub(&choice->references, 1) > 1)
        return;
    pgw_store_release(choice->marks);
    pgw_free(choice->counts);
    pgw_free(choice->indices);
    pgw_free(choice);
}

pgw_status pgw_dataset_create(const pgw_table *table, pgw_dataset **dataset, pgw_error *error)
{
    pgw_engine *engine = table->directory.engine;

    PGW_TRY(pgw_alloc(engine, dataset, 1, sizeof **dataset, what, error));
    (*dataset)->references = 1;
    (*dataset)->info.engine = engine;
    (*dataset)->table = pgw_table_retain(table);
    (*dataset)->unbinned.kernels = pgw_kernels_for(engine->options.isa);
    pthread_mutex_init(&(*dataset)->derived.making, NULL);
    pthread_mutex_init(&(*dataset)->lock, NULL);
    return PGW_OK;
}

pgw_status pgw_dataset_settle(pgw_dataset **dataset, pgw_status status)
{
    if (status == PGW_OK) {
        pgw_dataset_describe(*dataset);
    } else {
        pgw_dataset_close(*dataset);
        *dataset = NULL;
    }
    return status;
}

pgw_status pgw_dataset_copy(pgw_dataset *from, pgw_dataset **copy, pgw_error *error)
{
    pgw_status status = PGW_OK;

    PGW_TRY(pgw_dataset_create(from->table, copy, error));

    pgw_dataset *self = *copy;

    pgw_dataset_put_schema(self, from->schema);
    pgw_dataset_put_bins(self, from->bins);
    pthread_mutex_lock(&from->lock);
    memcpy(self->listings, from->listings, sizeof self->listings);
    self->listings[PGW_PART_HITS] = (pgw_listing){0};
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        if ((self->sets[part] = from->sets[part]))
            pgw_store_retain(self->sets[part]->store);
    pthread_mutex_unlock(&from->lock);

    if (from->feature_weights)
        status = pgw_copy_array(self->info.engine, &self->feature_weights, from->feature_weights,
                                from->table->features, sizeof(float), what, error);
    return pgw_dataset_settle(copy, status);
}

pgw_status pgw_make_view(pgw_dataset *base, const pgw_row_choice *choice, const bool *features,
                         pgw_dataset **view, pgw_error *error)
{
    uint32_t count = base->table->features;
    pgw_status status = PGW_OK;

    PGW_TRY(pgw_dataset_copy(base, view, error));
    (*view)->base = pgw_dataset_retain(base);
    (*view)->choice = (pgw_row_choice *)choice;
    if (choice)
        (*view)->choice->references++;
    if (features && memchr(features, false, count))
        status = pgw_copy_array(base->info.engine, &(*view)->features, features, count,
                                sizeof(bool), "a view", error);
    return pgw_dataset_settle(view, status);
}

pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset)
{
    dataset->references++;
    return dataset;
}

void pgw_dataset_close(pgw_dataset *dataset)
{
    if (!dataset || pgw_is_inherited(dataset->info.engine) ||
        atomic_fetch_sub(&dataset->references, 1) > 1)
        return;
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        pgw_set_release(dataset->sets[part]);
    pgw_row_choice_release(dataset->choice);
    pgw_free(dataset->features);
    pgw_dataset_close(dataset->base);
    pgw_bins_release(dataset->bins);
    pgw_table_release(dataset->table);
    pgw_schema_release(dataset->schema);
    pthread_mutex_destroy(&dataset->derived.making);
    pthread_mutex_destroy(&dataset->lock);
    pgw_free(dataset->feature_weights);
    pgw_free(dataset->derived.hits);
    pgw_free((void *)dataset->info.why_rebuilt);
    pgw_free(dataset);
}

void pgw_dataset_put_weights(pgw_dataset *dataset, float *weights)
{
    pgw_free(dataset->feature_weights);
    dataset->info.feature_weights = dataset->feature_weights = weights;
    dataset->listings[PGW_PART_FEATURE_WEIGHTS] = (pgw_listing){0};
}

void pgw_dataset_put_schema(pgw_dataset *dataset, const pgw_schema *schema)
{
    pgw_schema *old = dataset->schema;

    dataset->info.schema = dataset->unbinned.schema = dataset->schema = pgw_schema_retain(schema);
    pgw_schema_release(old);
}

void pgw_dataset_put_bins(pgw_dataset *dataset, pgw_bins *bins)
{
    for (pgw_part part = PGW_PART_GHIST; part <= PGW_PART_ELLPACK; part++)
        pgw_dataset_put(dataset, part, NULL, NULL);
    dataset->listings[PGW_PART_CUTS] = dataset->listings[PGW_PART_HITS] = (pgw_listing){0};
    if (bins) {
        bins->references++;
        dataset->cuts = bins->binning.cuts;
    }
    pgw_bins_release(dataset->bins);
    dataset->bins = bins;
    dataset->info.cuts = bins ? &dataset->cuts : NULL;
}

void pgw_dataset_note_ingest(pgw_dataset *dataset, bool reused, const char *why_rebuilt)
{
    dataset->info.reused = reused;
    dataset->info.why_rebuilt = why_rebuilt;
}

/* Adds what the dataset's pages of a store take in memory, and returns the most that one loads. */
static uint64_t measure_store(const pgw_dataset *dataset, const pgw_store *store,
                              uint64_t *memory_bytes)
{
    uint64_t largest = 0;

    for (uint64_t page = 0; page < store->pages; page++) {
        if (dataset->choice && dataset->choice->counts[page] == 0)
            continue;
        *memory_bytes += pgw_store_resident_bytes(store, page);
        largest = MAX(largest, pgw_store_loading_bytes(store, page));
    }
    return largest;
}

static void measure_kind(pgw_dataset *dataset, pgw_kind kind)
{
    uint64_t disk_bytes = 0;
    uint64_t memory_bytes = 0;
    uint64_t page_bytes = 0;

    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
        const pgw_store *store = dataset->sets[part] ? dataset->sets[part]->store : NULL;

        if (!store || pgw_kind_of(part) != kind)
            continue;
        disk_bytes += pgw_store_in_memory(store) ? 0 : store->file_bytes;
        page_bytes += measure_store(dataset, store, &memory_bytes);
    }
    if (kind == PGW_KIND_METADATA && dataset->choice && dataset->choice->marks)
        page_bytes += measure_store(dataset, dataset->choice->marks, &memory_bytes);
    __atomic_store_n(&dataset->info.disk_bytes[kind], disk_bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&dataset->info.memory_bytes[kind], memory_bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&dataset->info.page_bytes_max[kind], page_bytes, __ATOMIC_RELAXED);
}

void pgw_dataset_put(pgw_dataset *dataset, pgw_part part, pgw_page_set *set,
                     const pgw_listing *listing)
{
    pthread_mutex_lock(&dataset->lock);

    pgw_page_set *old = dataset->sets[part];

    dataset->sets[part] = set;
    dataset->listings[part] = listing ? *listing : (pgw_listing){0};
    measure_kind(dataset, pgw_kind_of(part));
    pthread_mutex_unlock(&dataset->lock);
    pgw_set_release(old);
}

pgw_listing pgw_dataset_listing(const pgw_dataset *dataset, pgw_part part)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&dataset->lock;

    pthread_mutex_lock(lock);

    pgw_listing listing = dataset->listings[part];

    pthread_mutex_unlock(lock);
    return listing;
}

pgw_store *pgw_dataset_store(pgw_dataset *dataset, pgw_part part)
{
    pthread_mutex_lock(&dataset->lock);

    pgw_store *store = dataset->sets[part] ? dataset->sets[part]->store : NULL;

    if (store)
        pgw_store_retain(store);
    pthread_mutex_unlock(&dataset->lock);
    return store;
}

pgw_set_facts pgw_dataset_facts(const pgw_dataset *dataset, pgw_part part)
{
    return dataset->sets[part] ? dataset->sets[part]->facts : (pgw_set_facts){0};
}

static void describe_fields(pgw_dataset *dataset)
{
    pgw_info *info = &dataset->info;
    pgw_set_facts labels = pgw_dataset_facts(dataset, PGW_PART_LABEL);

    info->has_labels = labels.width > 0;
    info->targets = labels.width;
    info->label_min = labels.least;
    info->label_max = labels.most;
    info->has_weights = dataset->sets[PGW_PART_WEIGHT] != NULL;
    info->weight_max = info->has_weights ? pgw_dataset_facts(dataset, PGW_PART_WEIGHT).most : 1;
    info->base_margins = pgw_dataset_facts(dataset, PGW_PART_BASE_MARGIN).width;
    info->has_lower_bounds = dataset->sets[PGW_PART_LOWER_BOUND] != NULL;
    info->has_upper_bounds = dataset->sets[PGW_PART_UPPER_BOUND] != NULL;
    info->groups = pgw_dataset_facts(dataset, PGW_PART_QID).groups;
    info->feature_weights = dataset->feature_weights;
}

static void describe_totals(pgw_dataset *dataset)
{
    pgw_info *info = &dataset->info;
    pgw_totals totals = dataset->table->totals;

    if (!totals.entries)
        totals = (pgw_totals){{0, info->rows}, {0, info->groups}, dataset->table->entries};
    info->all_rows = totals.rows.all;
    info->rows_before = info->rank_base_row = totals.rows.before;
    info->all_groups = dataset->sets[PGW_PART_QID] ? totals.groups.all : 0;
    info->all_feature_entries = totals.entries;
    info->all_entries = 0;
    for (uint32_t feature = 0; feature < info->features; feature++)
        info->all_entries += totals.entries[feature];
}

/* Narrows the info of a view, which so far describes its base. */
static void describe_view(pgw_dataset *view)
{
    const pgw_row_choice *choice = view->choice;
    pgw_info *info = &view->info;

    info->selected_features = view->features;
    for (uint32_t feature = 0; view->features && feature < info->features; feature++)
        info->selected_feature_count -= !view->features[feature];
    if (!choice)
        return;
    info->rows = choice->rows;
    info->selected_pages = choice->pages;
    info->groups = choice->groups;
    info->all_rows = choice->all_rows.all;
    info->rows_before = choice->all_rows.before;
    info->all_groups = choice->all_groups.all;
    if (info->has_labels) {
        info->label_min = choice->label_min;
        info->label_max = choice->label_max;
    }
    if (info->has_weights)
        info->weight_max = choice->weight_max;
}

/* An amendment lists its parts and the schema anew, beside the old table. */
bool pgw_is_amended(const pgw_history *history, const pgw_listing listings[PGW_PARTS])
{
    uint64_t generation = listings[PGW_PART_TABLE].generation;

    for (pgw_part part = PGW_PART_LABEL; part <= PGW_PART_FEATURE_WEIGHTS; part++)
        if (listings[part].generation > generation)
            return true;

    /* Dropping the labels takes their classes out of the schema. */
    bool lost_labels =
        history->built_parts >> PGW_PART_LABEL & 1 && !listings[PGW_PART_LABEL].generation;

    return history->alteration == PGW_AMENDED ||
           (listings[PGW_PART_SCHEMA].generation > generation && !lost_labels);
}

/* An index has the checksums of its pages. The table's has the random id of the build. */
static uint64_t fingerprint_of(const pgw_listing *listings)
{
    pgw_part values = listings[PGW_PART_SPARSE].generation ? PGW_PART_SPARSE : PGW_PART_TABLE;
    uint64_t hash = listings[values].checksum;

    for (pgw_part part = PGW_PART_LABEL; hash && part <= PGW_PART_SCHEMA; part++)
        if (part != PGW_PART_TABLE)
            hash = pgw_hash(&listings[part].checksum, sizeof(uint64_t), hash);
    return hash;
}

static void describe_listings(pgw_dataset *dataset)
{
    dataset->info.amended = pgw_is_amended(&dataset->table->history, dataset->listings);
    dataset->info.fingerprint = fingerprint_of(dataset->listings);
}

void pgw_dataset_list(pgw_dataset *dataset, pgw_part part, pgw_listing listing)
{
    pthread_mutex_lock(&dataset->lock);
    dataset->listings[part] = listing;
    if (!pgw_part_follows_cuts(part))
        describe_listings(dataset);
    pthread_mutex_unlock(&dataset->lock);
}

void pgw_dataset_describe(pgw_dataset *dataset)
{
    const pgw_table *table = dataset->table;
    pgw_info *info = &dataset->info;

    info->schema = dataset->unbinned.schema = dataset->schema;
    info->features = table->features;
    info->selected_feature_count = table->features;
    info->table = table;
    info->disks = (table->source ? table->source : table)->directory.disks.striping.last_piece + 1;
    info->pages = info->selected_pages = table->pages;
    info->rows = info->table_rows = table->base_rows[table->pages];
    info->appended_rows = pgw_appended_rows(&table->history);
    info->feature_entries = table->entries;
    info->entries = 0;
    for (uint32_t feature = 0; feature < table->features; feature++)
        info->entries += table->entries[feature];
    for (uint64_t page = 0; page < table->pages; page++)
        info->page_rows_max = MAX(info->page_rows_max, pgw_page_rows(table, page));
    describe_fields(dataset);
    describe_totals(dataset);
    describe_listings(dataset);
    describe_view(dataset);
    for (pgw_kind kind = 0; kind <= PGW_KIND_METADATA; kind++)
        measure_kind(dataset, kind);
    if (!dataset->bins)
        return;
    dataset->cuts.fingerprint = pgw_hash_origins(
        dataset->schema, pgw_hash_names(dataset->schema, dataset->bins->binning.cuts.fingerprint));
}

bool pgw_dataset_locate(const pgw_dataset *dataset, uint64_t row, char *text, size_t size)
{
    return pgw_places_describe(&dataset->table->places, row, text, size);
}

const pgw_info *pgw_dataset_info(const pgw_dataset *dataset)
{
    return &dataset->info;
}

pgw_engine *pgw_dataset_engine(const pgw_dataset *dataset)
{
    return dataset->info.engine;
}

const pgw_table *pgw_dataset_table(const pgw_dataset *dataset)
{
    return dataset->table;
}

const pgw_binning *pgw_binning_of(const pgw_dataset *dataset)
{
    return dataset->bins ? &dataset->bins->binning : &dataset->unbinned;
}

const pgw_row_choice *pgw_dataset_choice(const pgw_dataset *dataset)
{
    return dataset->choice;
}

pgw_bins *pgw_dataset_bins(const pgw_dataset *dataset)
{
    return dataset->bins;
}

const pgw_page_set *pgw_dataset_set(const pgw_dataset *dataset, pgw_part part)
{
    return dataset->sets[part];
}

pgw_dataset *pgw_dataset_base(pgw_dataset *dataset)
{
    return dataset->base ? dataset->base : dataset;
}

pgw_derived *pgw_dataset_derived(pgw_dataset *dataset)
{
    return &dataset->derived;
}

uint64_t pgw_selected_page(const pgw_dataset *dataset, uint64_t number)
{
    return dataset->choice ? dataset->choice->indices[number] : number;
}

uint32_t pgw_selected_rows(const pgw_dataset *dataset, uint64_t index)
{
    return dataset->choice ? dataset->choice->counts[index] : pgw_page_rows(dataset->table, index);
}

pgw_status pgw_require_cuts(const pgw_dataset *dataset, pgw_error *error)
{
    return dataset->bins ? PGW_OK : PGW_FAIL(error, PGW_ERR_ARGUMENT, "the dataset has no cuts");
}

pgw_status pgw_refuse_view(const pgw_dataset *dataset, const char *action, pgw_error *error)
{
    if (!dataset->base)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "a view cannot %s: use the dataset that it is a view of", action);
}
