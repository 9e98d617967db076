#include "consumers.h"

#include "boost/model/model.h"
#include "dataset/scan/iter.h"
#include "harness.h"
#include "pages/convert.h"

#include <float.h>
#include <math.h>
#include <pagewood/kernels.h>
#include <unistd.h>

void keep_first(pgw_error *first, pgw_status status, const pgw_error *error)
{
    if (status == PGW_OK)
        return;
    if (status == PGW_ERR_IO || status == PGW_ERR_MEMORY)
        fprintf(stderr, "%s\n", error->message);
    REQUIRE(status == error->status && status != PGW_ERR_IO && status != PGW_ERR_MEMORY);
    if (first->status == PGW_OK)
        *first = *error;
}

/* The pager's buffers are whole pages of memory, in which AddressSanitizer sees no overrun. */
static uint8_t *copy_block(const uint8_t *bytes, uint32_t size)
{
    size_t padded = round_up(size, PGW_BLOCK_ALIGN);

    return memcpy(aligned_alloc(PGW_BLOCK_ALIGN, padded), bytes, padded);
}

static bool (*real_admit)(void *, uint64_t, uint32_t, uint8_t *, uint32_t);

static bool admit_a_copy_too(void *set, uint64_t page, uint32_t block, uint8_t *bytes,
                             uint32_t size)
{
    uint8_t *copy = copy_block(bytes, size);
    bool sound = real_admit(set, page, block, copy, size);

    free(copy);
    REQUIRE(real_admit(set, page, block, bytes, size) == sound);
    return sound;
}

static void read_cells(const pgw_info *info, const pgw_page *page)
{
    volatile float value;

    for (uint32_t row = 0; row < page->rows; row += 3) {
        for (uint32_t feature = 0; feature < info->features; feature++) {
            if (page->kind == PGW_KIND_SPARSE) {
                value = pgw_page_value(page, row, feature);
                continue;
            }

            uint32_t bin = pgw_page_bin(page, row, feature);

            REQUIRE(bin == PGW_NONE || bin < pgw_bins_of(info->cuts, feature));
        }
    }
    (void)value;
}

static void decode(const pgw_info *info, const pgw_page *page)
{
    uint64_t count = pgw_page_decode(page, NULL, NULL);
    uint64_t *offsets = malloc((page->rows + 1) * sizeof *offsets);
    uint32_t *bins = malloc(MAX(count, 1) * sizeof *bins);

    REQUIRE(count <= (uint64_t)page->rows * info->features);
    REQUIRE(pgw_page_decode(page, offsets, bins) == count && offsets[page->rows] == count);
    for (uint64_t i = 0; i < count; i++)
        REQUIRE(bins[i] < info->cuts->offsets[info->features]);
    free(offsets);
    free(bins);
}

/* What is made from a sound page is sound. */
static pgw_status convert(const pgw_info *info, const pgw_page_view *from, pgw_kind kind,
                          pgw_error *error)
{
    const pgw_layout *layout = pgw_layout_of(kind);
    uint32_t rows = from->page.rows;
    pgw_converter *converter = NULL;
    pgw_encoded made;
    pgw_status status =
        pgw_convert(info->engine, &converter, from, kind, PGW_SPARSE_THRESHOLD, &made, error);

    if (status == PGW_OK && !layout)
        REQUIRE(pgw_sparse_is_sound(made.bytes, made.sizes[0], rows, info->features));
    for (uint32_t i = 0; status == PGW_OK && layout && i < layout->blocks(from->binning); i++) {
        REQUIRE(layout->is_sound(from->binning, i, made.bytes, made.sizes[i], rows));
        made.bytes += round_up(made.sizes[i], PGW_BLOCK_ALIGN);
    }
    pgw_converter_close(converter);
    return status;
}

static void select_by_parity(void *page, uint32_t number, uint32_t *targets)
{
    (void)number;
    for (uint32_t row = 0; row < ((const pgw_page *)page)->rows; row++)
        targets[row] = row % 2;
}

static void count_rows(void *page, uint32_t number, const uint32_t *rows, uint32_t count,
                       pgw_pair *pairs)
{
    (void)page, (void)number, (void)rows;
    for (uint32_t i = 0; i < count; i++)
        pairs[i] = (pgw_pair){1, 1};
}

/* The kernel and the accessor must agree, or a booster's sums would not be of its rows. */
static void check_sums(const pgw_info *info, const pgw_page *page, pgw_pair *const sums[2])
{
    for (uint32_t feature = 0; feature < info->features; feature++) {
        uint64_t first = pgw_first_slot(info->cuts, feature);

        for (uint32_t row = 0, bin; row < page->rows; row++)
            if ((bin = pgw_page_bin(page, row, feature)) != PGW_NONE)
                sums[row % 2][first + bin].hess--;
        for (uint64_t slot = first; slot < first + pgw_bins_of(info->cuts, feature); slot++)
            REQUIRE(sums[0][slot].hess == 0 && sums[1][slot].hess == 0);
    }
}

static pgw_status sum(const pgw_dataset *dataset, const pgw_page *page, pgw_error *error)
{
    const pgw_info *info = &dataset->info;
    uint64_t slots = pgw_first_slot(info->cuts, info->features);
    pgw_histogrammer *histogrammer;

    PGW_TRY(pgw_histogrammer_create(dataset, 0, &histogrammer, error));

    pgw_pair *sums[] = {calloc(slots, sizeof(pgw_pair)), calloc(slots, sizeof(pgw_pair))};
    pgw_histogram_job job = {0,    info->features,   NULL,       LENGTH_OF(sums),
                             sums, select_by_parity, count_rows, (void *)page};
    pgw_status status = pgw_histogram_add(histogrammer, &(pgw_window){&page, 1}, &job, error);

    if (status == PGW_OK)
        check_sums(info, page, sums);
    pgw_histogrammer_close(histogrammer);
    free(sums[0]);
    free(sums[1]);
    return status;
}

static pgw_status use_page(const pgw_dataset *dataset, const pgw_page_view *view, pgw_error *error)
{
    const pgw_info *info = &dataset->info;

    read_cells(info, &view->page);
    if (view->page.kind != PGW_KIND_SPARSE)
        decode(info, &view->page);
    for (pgw_kind kind = 0; kind < PGW_KIND_METADATA; kind++)
        PGW_TRY(convert(info, view, kind, error));
    return view->page.kind == PGW_KIND_GHIST ? sum(dataset, &view->page, error) : PGW_OK;
}

static pgw_status use_a_copy(void *context, const pgw_window *window, pgw_error *error)
{
    const pgw_dataset *dataset = context;
    pgw_page_view view = *pgw_view_of(window->pages[0]);

    if (view.page.kind == PGW_KIND_METADATA)
        return PGW_OK;

    const pgw_store *store = dataset->sets[view.page.kind]->store;
    const pgw_block *entries = &store->blocks[view.page.index * store->blocks_per_page];
    uint8_t **blocks = calloc(store->blocks_per_page, sizeof *blocks);

    for (uint32_t i = 0; i < store->blocks_per_page; i++)
        blocks[i] = copy_block(view.stripes[i], entries[i].size);
    view.stripes = blocks;
    if (view.page.kind == PGW_KIND_SPARSE)
        view.page.sparse = pgw_sparse_view(blocks[0]);

    pgw_status status = use_page(dataset, &view, error);

    for (uint32_t i = 0; i < store->blocks_per_page; i++)
        free(blocks[i]);
    free(blocks);
    return status;
}

pgw_status consume_pages(pgw_dataset *dataset, pgw_kind kind, pgw_error *error)
{
    bool all = kind == PGW_KIND_METADATA;
    pgw_iter_options options = {kind, all, all, all, all, .groups = all};

    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
        pgw_store *store = dataset->sets[part] ? dataset->sets[part]->store : NULL;

        if (store && store->admit != admit_a_copy_too) {
            real_admit = store->admit;
            store->admit = admit_a_copy_too;
        }
    }
    if (pgw_part_is_binned((pgw_part)kind) && !dataset->sets[kind])
        PGW_TRY(pgw_dataset_prepare(dataset, kind, NULL, error));
    return pgw_walk(dataset, options, 1, "fuzzing", use_a_copy, dataset, error);
}

static pgw_status ignore_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                              pgw_error *error)
{
    (void)context, (void)base_row, (void)rows, (void)values, (void)error;
    return PGW_OK;
}

pgw_status consume_model(const pgw_model *model, pgw_dataset *dataset, pgw_error *error)
{
    pgw_predict_options options = {.on_rows = ignore_rows};
    pgw_error first = {0};
    pgw_dataset *binned;

    PGW_TRY(pgw_dataset_copy(dataset, &binned, error));
    pgw_dataset_put(binned, PGW_PART_SPARSE, NULL, NULL);
    keep_first(&first, pgw_predict(model, dataset, &options, error), error);
    keep_first(&first, pgw_predict(model, binned, &options, error), error);
    pgw_dataset_close(binned);
    return pgw_error_copy(error, &first);
}

pgw_status check_saving(pgw_engine *engine, const pgw_model *model, pgw_error *error)
{
    pgw_model *again;

    unlink("saved.json");
    if (pgw_model_save(model, "saved.json", error) != PGW_OK) {
        REQUIRE(strstr(error->message, "is not UTF-8"));
        return error->status;
    }
    REQUIRE(pgw_model_load(engine, "saved.json", &again, NULL) == PGW_OK);
    REQUIRE(again->digest == model->digest);
    pgw_model_close(again);
    return PGW_OK;
}

static pgw_status train_and_predict(pgw_dataset *dataset, const char *objective, double subsample,
                                    pgw_error *error)
{
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    if (objective)
        options.objective = objective;
    options.rounds = 1;
    options.max_depth = 3;
    options.subsample = options.colsample_bytree = subsample;
    PGW_TRY(pgw_train(dataset, &options, &model, error));

    pgw_status status = consume_model(model, dataset, error);

    if (status == PGW_OK)
        status = check_saving(dataset->info.engine, model, error);
    pgw_model_close(model);
    return status;
}

/* What the public header says, on which any booster may rely. */
static void check_info(const pgw_info *info)
{
    const pgw_cuts *cuts = info->cuts;

    REQUIRE(info->label_min >= -FLT_MAX && info->label_max <= FLT_MAX);
    for (uint32_t feature = 0; cuts && feature < info->features; feature++) {
        const float *edge = cuts->values + cuts->offsets[feature];

        for (uint32_t left = pgw_bins_of(cuts, feature) - 1; left > 0; left--, edge++)
            REQUIRE(isfinite(edge[0]) && edge[0] < edge[1]);
        REQUIRE(*edge == INFINITY);
    }
}

pgw_status consume_dataset(pgw_dataset *dataset, pgw_error *error)
{
    bool has_classes = pgw_schema_is_categorical(dataset->schema, PGW_LABEL);
    pgw_error first = {0};
    pgw_dataset *coarse;
    const uint64_t *hits;

    check_info(&dataset->info);
    for (pgw_kind kind = 0; kind <= PGW_KIND_METADATA; kind++)
        keep_first(&first, consume_pages(dataset, kind, error), error);
    keep_first(&first, pgw_dataset_hit_counts(dataset, &hits, error), error);
    keep_first(&first, pgw_dataset_rebin(dataset, 3, &coarse, error), error);
    if (coarse)
        check_info(&coarse->info);
    pgw_dataset_close(coarse);
    keep_first(&first, train_and_predict(dataset, has_classes ? "multi:softprob" : NULL, 1, error),
               error);
    keep_first(&first,
               train_and_predict(dataset, has_classes ? "binary:logistic" : NULL, 0.7, error),
               error);
    return pgw_error_copy(error, &first);
}
