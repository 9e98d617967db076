/* From raw pages to cuts, and on to GHist pages. */
#include "dataset/dataset.h"

#include "sketch/sketch.h"

/* One pass over the raw pages, a window at a time, with a workspace for each page of the window. */
typedef struct raw_pass {
    pgw_dataset *dataset;
    uint32_t pages_max;
    pgw_window window;
    pgw_transposed columns[PGW_WINDOW_PAGES_MAX];

    pgw_sketch *sketch;
    uint32_t feature_begin;
    uint32_t feature_end;

    pgw_encoder encoders[PGW_WINDOW_PAGES_MAX];
    pgw_frame *drafts[PGW_WINDOW_PAGES_MAX];
} raw_pass;

static uint64_t largest_raw_page(const pgw_dataset *dataset)
{
    const pgw_store *store = dataset->stores[PGW_KIND_SPARSE];
    uint64_t largest = 0;

    for (uint64_t page = 0; page < store->pages; page++)
        largest = MAX(largest, store->blocks[page].size);
    return largest;
}

/* The memory that one page of a window takes: as read, and by column. */
static uint64_t reading_bytes(const pgw_dataset *dataset)
{
    return dataset->info.page_bytes_max[PGW_KIND_SPARSE] + largest_raw_page(dataset) * 9 / 8 +
           dataset->info.page_bytes_max[PGW_KIND_METADATA] +
           dataset->info.features * sizeof(uint32_t);
}

/* The same with its bins, encoded and then as a draft, and the encoder's arrays. */
static uint64_t binning_bytes(const pgw_dataset *dataset)
{
    uint64_t largest = largest_raw_page(dataset);
    /* At worst two bytes for every four of a raw page, and an entry in a directory. */
    uint64_t encoded = largest / 2 + sizeof(pgw_coded) * MIN(dataset->info.features, largest / 8);

    return reading_bytes(dataset) + encoded * 9 / 4 + UINT64_C(8) * dataset->info.page_rows_max +
           256 * KIB;
}

/*
 * A page for each thread, in up to half of the memory beyond `kept_bytes`. Two even out their
 * differences, where memory is plentiful.
 */
static uint32_t pages_for(const pgw_dataset *dataset, uint64_t page_bytes, uint64_t kept_bytes)
{
    uint64_t available = pgw_available(dataset->info.engine);
    uint64_t threads = dataset->info.engine->options.threads;
    uint64_t fitting = (available - MIN(available, kept_bytes)) / 2 / page_bytes;
    uint64_t pages = fitting >= 8 * threads ? 2 * threads : MIN(fitting, threads);

    return (uint32_t)MAX(1, MIN(MIN(pages, dataset->info.pages), PGW_WINDOW_PAGES_MAX));
}

static pgw_status for_each_page(raw_pass *pass,
                                pgw_status (*work)(raw_pass *, uint32_t, pgw_error *),
                                pgw_error *error)
{
    pgw_error first = {0};

#pragma omp parallel for schedule(dynamic) num_threads(pass->dataset->info.engine->options.threads)
    for (uint32_t i = 0; i < pass->window.count; i++) {
        pgw_error own;

        if (work(pass, i, &own) != PGW_OK)
            pgw_error_keep_first(&first, &own);
    }
    return first.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &first);
}

static pgw_status walk(raw_pass *pass, pgw_iter *iter, const char *stage,
                       pgw_status (*work)(raw_pass *, pgw_error *), pgw_error *error)
{
    const pgw_info *info = &pass->dataset->info;

    for (;;) {
        PGW_TRY(pgw_iter_take(iter, UINT64_MAX, pass->pages_max, &pass->window, error));
        if (pass->window.count == 0)
            return pgw_progress(info->engine, stage, info->rows, info->rows, error);
        PGW_TRY(
            pgw_progress(info->engine, stage, pass->window.pages[0]->base_row, info->rows, error));
        PGW_TRY(work(pass, error));
    }
}

static pgw_status run_pass(raw_pass *pass, const char *stage,
                           pgw_status (*work)(raw_pass *, pgw_error *), pgw_error *error)
{
    pgw_iter_options options = {PGW_KIND_SPARSE, .weights = pass->sketch != NULL,
                                .last_pass = true};
    pgw_iter *iter;
    pgw_status status;

    PGW_TRY(pgw_iter_open(pass->dataset, &options, &iter, error));
    if (!pass->sketch)
        pgw_iter_discard_pages(iter);
    status = walk(pass, iter, stage, work, error);
    pgw_iter_close(iter);
    for (uint32_t i = 0; i < pass->pages_max; i++) {
        pgw_transposed_clear(&pass->columns[i]);
        pgw_encoder_clear(&pass->encoders[i]);
        pgw_draft_discard(pass->drafts[i]);
    }
    return status;
}

static pgw_status transpose_page(raw_pass *pass, uint32_t i, pgw_error *error)
{
    return pgw_transpose(pass->dataset->info.engine, pass->window.pages[i], pass->feature_begin,
                         pass->feature_end, &pass->columns[i], error);
}

static pgw_status sketch_window(raw_pass *pass, pgw_error *error)
{
    PGW_TRY(for_each_page(pass, transpose_page, error));
    pgw_sketch_add(pass->sketch, &pass->window, pass->columns);
    return PGW_OK;
}

static pgw_status run_sketch(raw_pass *pass, pgw_error *error)
{
    for (;;) {
        PGW_TRY(
            pgw_sketch_next_pass(pass->sketch, &pass->feature_begin, &pass->feature_end, error));
        if (pass->feature_begin == pass->feature_end)
            return PGW_OK;
        PGW_TRY(run_pass(pass, "sketching", sketch_window, error));
    }
}

static uint64_t hash_names(const pgw_names *names, uint64_t hash)
{
    return pgw_hash(names->text, pgw_names_text_bytes(names), hash);
}

static uint64_t fingerprint(const pgw_cuts *cuts, const pgw_schema *schema)
{
    uint64_t hash = pgw_hash(cuts->offsets, (cuts->features + 1) * sizeof(uint32_t), 0);

    hash = pgw_hash(cuts->values, cuts->offsets[cuts->features] * sizeof(float), hash);
    hash = hash_names(&schema->names, hash);
    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        hash = hash_names(&schema->dictionaries[i].names, hash + schema->dictionaries[i].feature);
    return hash;
}

static pgw_status make_cuts(raw_pass *pass, pgw_sketch_input input, pgw_error *error)
{
    pgw_dataset *dataset = pass->dataset;
    pgw_engine *engine = dataset->info.engine;
    pgw_cuts *cuts = &dataset->binning.cuts;
    uint64_t least = pgw_sketch_least_bytes(&input);
    pgw_status status;

    PGW_TRY(pgw_require(engine, least + input.reading_bytes, "the sketch", error));
    pass->pages_max =
        pages_for(dataset, input.reading_bytes, least + pgw_sketch_cuts_bytes(&input));
    input.reading_bytes *= pass->pages_max;
    PGW_TRY(pgw_sketch_create(engine, &input, &pass->sketch, error));
    status = run_sketch(pass, error);
    if (status == PGW_OK) {
        *cuts = pgw_sketch_take_cuts(pass->sketch);
        cuts->fingerprint = fingerprint(cuts, dataset->schema);
    }
    pgw_sketch_close(pass->sketch);
    pass->sketch = NULL;
    return status;
}

static pgw_status bin_page(raw_pass *pass, uint32_t i, pgw_error *error)
{
    pgw_dataset *dataset = pass->dataset;
    pgw_encoder *encoder = &pass->encoders[i];
    uint8_t *bytes;

    PGW_TRY(transpose_page(pass, i, error));
    PGW_TRY(pgw_encode_values(encoder, dataset->info.engine, &dataset->binning, dataset->schema,
                              &pass->columns[i], error));
    PGW_TRY(pgw_draft_create(dataset->stores[PGW_KIND_GHIST], encoder->size, &pass->drafts[i],
                             &bytes, error));
    memcpy(bytes, encoder->bytes, encoder->size);
    pgw_draft_seal(pass->drafts[i], encoder->sizes);
    return PGW_OK;
}

static pgw_status bin_window(raw_pass *pass, pgw_error *error)
{
    PGW_TRY(for_each_page(pass, bin_page, error));
    for (uint32_t i = 0; i < pass->window.count; i++) {
        pgw_frame *draft = pass->drafts[i];

        pass->drafts[i] = NULL;
        PGW_TRY(pgw_draft_append(draft, error));
    }
    return PGW_OK;
}

static pgw_status make_pages(raw_pass *pass, pgw_error *error)
{
    pgw_dataset *dataset = pass->dataset;
    const pgw_info *info = &dataset->info;

    PGW_TRY(pgw_binning_choose_stripes(info->engine, &dataset->binning, dataset->entries,
                                       info->rows, info->pages, error));
    PGW_TRY(pgw_dataset_add_store(dataset, PGW_KIND_GHIST, true, error));
    PGW_TRY(pgw_store_reserve(dataset->stores[PGW_KIND_GHIST], info->pages, error));
    pass->feature_begin = 0;
    pass->feature_end = info->features;
    pass->pages_max = pages_for(dataset, binning_bytes(dataset), 0);
    return run_pass(pass, "binning", bin_window, error);
}

pgw_status pgw_build_bins(pgw_dataset *dataset, uint32_t max_bin, pgw_dataset *reference,
                          pgw_error *error)
{
    const pgw_info *info = &dataset->info;
    pgw_sketch_input input = {dataset->schema,
                              dataset->entries,
                              max_bin,
                              info->has_weights,
                              info->weight_max,
                              reading_bytes(dataset),
                              pgw_pager_queue_bytes(info->engine)};
    pgw_status status = PGW_OK;
    raw_pass *pass;

    PGW_TRY(pgw_alloc(info->engine, &pass, 1, sizeof *pass, "binning", error));
    pass->dataset = dataset;

    uint64_t sure_bytes = info->engine->options.memory_bytes - pgw_available(info->engine) +
                          binning_bytes(dataset) + MIB;

    if (reference) {
        dataset->cuts_owner = pgw_dataset_retain(reference);
        dataset->binning.cuts = reference->binning.cuts;
    } else {
        sure_bytes += pgw_sketch_least_bytes(&input) + pgw_sketch_cuts_bytes(&input);
        status = make_cuts(pass, input, error);
    }
    if (status == PGW_OK)
        status = make_pages(pass, error);
    pgw_free(pass);

    /* A step says only what it lacks itself, and the caller should not have to read the source for
     * each. */
    if (status == PGW_ERR_BUDGET && sure_bytes > info->engine->options.memory_bytes)
        return pgw_budget_refuse_total(info->engine, sure_bytes, "binning this table", error);
    return status;
}
