/* Opening, describing, checking and closing a dataset. */
#include "dataset/dataset.h"

#include "pages/histogram.h"
#include "pages/subset.h"

#include <math.h>

pgw_status pgw_dataset_create(pgw_engine *engine, pgw_dataset **dataset, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, dataset, 1, sizeof **dataset, "a dataset", error));
    (*dataset)->references = 1;
    (*dataset)->info.engine = engine;
    (*dataset)->directory.lock_fd = -1;
    (*dataset)->binning.kernels = pgw_kernels_for(engine->options.isa);
    return PGW_OK;
}

pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset)
{
    dataset->references++;
    return dataset;
}

void pgw_dataset_close(pgw_dataset *dataset)
{
    if (!dataset || atomic_fetch_sub(&dataset->references, 1) > 1)
        return;
    for (pgw_kind kind = 0; kind < PGW_STORED_KINDS; kind++)
        pgw_store_release(dataset->stores[kind]);
    pgw_directory_abandon(&dataset->directory);
    for (uint32_t i = 0; dataset->recodings && i < dataset->recoding_count; i++)
        pgw_free(dataset->recodings[i].codes);
    if (!dataset->cuts_owner) {
        pgw_free((void *)dataset->binning.cuts.offsets);
        pgw_free((void *)dataset->binning.cuts.values);
    }
    pgw_dataset_close(dataset->cuts_owner);
    pgw_schema_release(dataset->schema);
    pgw_free(dataset->binning.stripe_starts);
    pgw_free(dataset->recodings);
    pgw_free(dataset->base_rows);
    pgw_free(dataset->entries);
    pgw_free(dataset);
}

static bool admit_sparse(void *context, uint64_t page, uint32_t block, uint8_t *bytes,
                         uint32_t size)
{
    const pgw_dataset *dataset = context;
    uint32_t rows = pgw_page_rows(dataset, page);

    (void)block;
    if (!pgw_sparse_is_sound(bytes, size, rows, dataset->info.features))
        return false;

    pgw_sparse view = pgw_sparse_view(bytes);

    for (uint32_t row = 0; dataset->recoding_count && row < rows; row++) {
        for (uint32_t i = 0; i < dataset->recoding_count; i++) {
            float *value = (float *)pgw_sparse_find(&view, row, dataset->recodings[i].feature);

            if (value && !pgw_recode_value(&dataset->recodings[i], value))
                return false;
        }
    }
    return true;
}

static bool admit_ghist(void *context, uint64_t page, uint32_t block, uint8_t *bytes, uint32_t size)
{
    const pgw_dataset *dataset = context;

    return pgw_stripe_is_sound(&dataset->binning, block, bytes, size, pgw_page_rows(dataset, page));
}

/* Boosters size their sums by the ranges in pgw_info, so those must hold. */
static bool admit_metadata(void *context, uint64_t page, uint32_t block, uint8_t *bytes,
                           uint32_t size)
{
    const pgw_dataset *dataset = context;
    const pgw_info *info = &dataset->info;
    const pgw_binning_kernels *kernels = dataset->binning.kernels.binning;
    const pgw_recoding *last =
        dataset->recoding_count ? &dataset->recodings[dataset->recoding_count - 1] : NULL;
    uint32_t rows = pgw_page_rows(dataset, page);
    float *values = (float *)bytes;

    if (size != rows * sizeof(float))
        return false;
    if (block > 0 || !info->has_labels)
        return kernels->all_within(values, rows, 0, info->weight_max);
    if (!last || last->feature != PGW_LABEL)
        return kernels->all_within(values, rows, info->label_min, info->label_max);
    for (uint32_t row = 0; row < rows; row++)
        if (!pgw_recode_value(last, &values[row]))
            return false;
    return true;
}

pgw_status pgw_dataset_add_store(pgw_dataset *dataset, pgw_kind kind, bool create, pgw_error *error)
{
    const struct {
        uint32_t blocks;
        bool (*admit)(void *, uint64_t, uint32_t, uint8_t *, uint32_t);
    } kinds[] = {
        [PGW_KIND_SPARSE] = {1, admit_sparse},
        [PGW_KIND_GHIST] = {dataset->binning.stripes, admit_ghist},
        [PGW_KIND_METADATA] = {dataset->info.has_labels + dataset->info.has_weights,
                               admit_metadata},
    };

    if (kinds[kind].blocks == 0)
        return PGW_OK;
    PGW_TRY(pgw_directory_store(&dataset->directory, kind, create, kinds[kind].blocks,
                                &dataset->stores[kind], error));
    dataset->stores[kind]->admit = kinds[kind].admit;
    dataset->stores[kind]->context = dataset;
    return PGW_OK;
}

void pgw_dataset_describe(pgw_dataset *dataset)
{
    pgw_info *info = &dataset->info;

    info->schema = dataset->schema;
    info->cuts = dataset->binning.stripes ? &dataset->binning.cuts : NULL;
    info->entries = 0;
    for (uint32_t feature = 0; feature < info->features; feature++)
        info->entries += dataset->entries[feature];
    for (uint64_t page = 0; page < info->pages; page++)
        info->page_rows_max = MAX(info->page_rows_max, pgw_page_rows(dataset, page));

    for (pgw_kind kind = 0; kind < PGW_STORED_KINDS; kind++) {
        const pgw_store *store = dataset->stores[kind];

        info->disk_bytes[kind] = store ? store->file_bytes : 0;
        info->memory_bytes[kind] = 0;
        for (uint64_t page = 0; store && page < store->pages; page++) {
            uint64_t loading = pgw_store_loading_bytes(store, page);

            info->memory_bytes[kind] += pgw_store_resident_bytes(store, page);
            info->page_bytes_max[kind] = MAX(info->page_bytes_max[kind], loading);
        }
    }
}

const pgw_info *pgw_dataset_info(const pgw_dataset *dataset)
{
    return &dataset->info;
}

pgw_status pgw_dataset_open(pgw_engine *engine, const char *path, pgw_dataset **dataset,
                            pgw_error *error)
{
    for (;;) {
        PGW_TRY(pgw_dataset_create(engine, dataset, error));

        pgw_directory *directory = &(*dataset)->directory;
        pgw_status status = pgw_directory_open(engine, path, directory, error);

        if (status == PGW_OK)
            status = pgw_manifest_read(*dataset, error);
        if (status == PGW_OK) {
            pgw_dataset_describe(*dataset);
            return PGW_OK;
        }

        /* A writer may have replaced the files between our reading their names and opening them. */
        bool replaced = status == PGW_ERR_DAMAGED && directory->generation > 0 &&
                        pgw_manifest_generation(directory) > directory->generation;

        pgw_dataset_close(*dataset);
        *dataset = NULL;
        if (!replaced)
            return status;
    }
}

static pgw_status verify_kind(pgw_dataset *dataset, pgw_kind kind, pgw_error *error)
{
    pgw_engine *engine = dataset->info.engine;
    bool metadata = kind == PGW_KIND_METADATA;
    pgw_iter_options options = {kind, metadata, metadata, .last_pass = true};
    pgw_window window = {0};
    pgw_iter *iter;
    pgw_status status;

    pgw_store_forget(dataset->stores[kind]);
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
    pgw_iter_discard_pages(iter);
    do {
        status = pgw_iter_take(iter, UINT64_MAX, 2 * engine->options.threads, &window, error);
        if (status == PGW_OK && window.count)
            status = pgw_progress(engine, "verifying",
                                  kind * dataset->info.pages + window.pages[0]->index,
                                  PGW_STORED_KINDS * dataset->info.pages, error);
    } while (status == PGW_OK && window.count);
    pgw_iter_close(iter);
    return status;
}

pgw_status pgw_dataset_verify(pgw_dataset *dataset, pgw_error *error)
{
    for (pgw_kind kind = 0; kind < PGW_STORED_KINDS; kind++)
        if (dataset->stores[kind])
            PGW_TRY(verify_kind(dataset, kind, error));
    return PGW_OK;
}

uint64_t pgw_histogrammer_bytes_min(const pgw_dataset *dataset)
{
    return pgw_histogrammer_least(&dataset->info);
}

pgw_status pgw_histogrammer_create(const pgw_dataset *dataset, uint64_t bytes_max,
                                   pgw_histogrammer **histogrammer, pgw_error *error)
{
    *histogrammer = NULL;
    if (!dataset->info.cuts)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the dataset has no GHist pages");
    return pgw_histogrammer_make(&dataset->info, &dataset->binning, bytes_max, histogrammer, error);
}

uint64_t pgw_subset_bytes(const pgw_dataset *dataset, double row_share, double bin_share,
                          uint32_t row_bytes)
{
    return pgw_subset_estimate(&dataset->info, &dataset->binning, row_share, bin_share, row_bytes);
}

pgw_status pgw_subset_create(const pgw_dataset *dataset, uint64_t bytes, pgw_subset **subset,
                             pgw_error *error)
{
    return pgw_subset_make(dataset->info.engine, &dataset->binning, bytes, subset, error);
}
