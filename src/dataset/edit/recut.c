/*
 * Making a cache's cuts afresh. The raw pages are the source of a new build, in which the small
 * pages of appends run together again. Its names are "found" with the old codes, and settled into
 * sorted ones as those of files are.
 */
#include "dataset/binning/cuts.h"
#include "dataset/binning/derive.h"
#include "dataset/build/categories.h"
#include "dataset/build/writer.h"
#include "dataset/edit/edit.h"
#include "dataset/format/share.h"

typedef struct recutting {
    pgw_writer *writer;
    pgw_dataset *source;
    pgw_schema *found;  /* has only the dictionaries that appends left out of order */
    pgw_schema *sorted; /* the result's */
    pgw_dataset *result;
} recutting;

/* The codes that a column has. */
typedef struct code_use {
    uint32_t feature;
    uint32_t count;
    bool *used;
} code_use;

static pgw_status count_window(void *context, const pgw_window *window, pgw_error *error)
{
    code_use *self = context;
    const pgw_page *page = window->pages[0];

    (void)error;
    for (uint32_t row = 0; row < page->rows; row++) {
        const float *code = self->feature == PGW_LABEL
                                ? &page->labels[row]
                                : pgw_sparse_find(&page->sparse, row, self->feature);

        if (code && *code >= 0 && *code < (float)self->count)
            self->used[(uint32_t)*code] = true;
    }
    return PGW_OK;
}

static bool spells_its_code(const pgw_names *names, uint32_t code)
{
    return pgw_own_code(pgw_names_get(names, code), pgw_names_length(names, code)) == code;
}

/*
 * When an append brought a name to values that were their own codes, every code was given a name.
 * One build would have only those that occur.
 */
static pgw_status sort_dictionary(recutting *self, const pgw_dictionary *old, pgw_error *error)
{
    bool is_label = old->feature == PGW_LABEL;
    bool has_gaps = spells_its_code(&old->names, 0) &&
                    (!is_label || pgw_dataset_info(self->source)->has_labels);
    pgw_iter_options options = {is_label ? PGW_KIND_METADATA : PGW_KIND_SPARSE, .labels = is_label};
    pgw_dictionary *sorted = pgw_schema_dictionary(self->sorted, old->feature);
    PGW_AUTO(pgw_free) bool *used = NULL;

    PGW_TRY(pgw_alloc(self->writer->engine, &used, old->count, sizeof *used, "a schema", error));
    if (has_gaps)
        PGW_TRY(pgw_walk(self->source, options, 1, "counting", count_window,
                         &(code_use){old->feature, old->count, used}, error));
    PGW_TRY(pgw_schema_copy_categories(self->found, old->feature, old, error));
    pgw_names_clear(&sorted->names);
    sorted->count = 0;
    for (uint32_t code = 0; code < old->count; code++) {
        const char *name = pgw_names_get(&old->names, code);
        size_t length = pgw_names_length(&old->names, code);

        if (!has_gaps || used[code] || !spells_its_code(&old->names, code))
            PGW_TRY(pgw_schema_add_category(self->sorted, old->feature, name, length, NULL, error));
    }
    return pgw_sort_names(self->writer->engine, &sorted->names, error);
}

static pgw_status sort_schema(recutting *self, pgw_error *error)
{
    pgw_engine *engine = self->writer->engine;
    const pgw_schema *schema = pgw_dataset_info(self->source)->schema;

    PGW_TRY(pgw_schema_create(engine, schema->features, &self->found, error));
    PGW_TRY(pgw_schema_copy(engine, schema, &self->sorted, error));
    for (uint32_t i = 0; i < schema->dictionary_count; i++) {
        const pgw_dictionary *old = &schema->dictionaries[i];

        if (old->names.count &&
            pgw_history_is_unsorted(&pgw_dataset_table(self->source)->history, old->feature))
            PGW_TRY(sort_dictionary(self, old, error));
    }
    return PGW_OK;
}

static pgw_status copy_table(recutting *self, pgw_error *error)
{
    pgw_writer *writer = self->writer;
    const pgw_info *info = pgw_dataset_info(self->source);
    pgw_build_options options = {.schema = self->sorted, .raw_only = true};

    PGW_TRY(pgw_writer_begin_anew(writer, self->source, options, error));
    writer->table->history.alteration = info->amended ? PGW_AMENDED : PGW_RECUT;
    writer->table->history.cut_rows = info->rows;
    writer->table->history.unsorted_count = 0;
    PGW_TRY(pgw_copy_rows(&writer->intake.builder, self->source, PGW_KIND_SPARSE, error));
    PGW_TRY(pgw_writer_end_source(writer, self->found, error));
    return pgw_writer_put_all(writer, error);
}

static pgw_status make_bins(recutting *self, pgw_dataset *dataset, uint32_t max_bin,
                            pgw_error *error)
{
    pgw_change *change = &self->writer->change;
    pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);

    pgw_change_next_cuts(change);
    PGW_TRY(pgw_make_cuts(dataset, &feed, max_bin, error));
    PGW_TRY(pgw_change_put(change, dataset, PGW_PART_CUTS, error));
    return pgw_remake_kinds(change, dataset, self->source, error);
}

static pgw_status rebuild(recutting *self, pgw_dataset *dataset, pgw_error *error)
{
    pgw_change *change = &self->writer->change;
    uint32_t max_bins[PGW_LISTINGS_MAX];

    PGW_TRY(pgw_change_amend(change, dataset, error));
    PGW_TRY(pgw_dataset_copy(dataset, &self->source, error));

    uint32_t count = pgw_change_list_cuts(change, self->source, max_bins);

    if (count == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the cache has no cuts to make afresh");
    PGW_TRY(sort_schema(self, error));
    PGW_TRY(copy_table(self, error));
    for (uint32_t i = 0; i < count; i++) {
        pgw_dataset *binned;

        PGW_TRY(pgw_dataset_copy(self->writer->dataset, &binned, error));
        PGW_TRY(pgw_dataset_settle(&binned, make_bins(self, binned, max_bins[i], error)));
        if (i == 0 || max_bins[i] == pgw_max_bin_of(dataset)) {
            pgw_dataset_close(self->result);
            self->result = pgw_dataset_retain(binned);
        }
        pgw_dataset_close(binned);
    }
    return pgw_change_publish(change, error);
}

pgw_status pgw_dataset_recut(pgw_dataset *dataset, pgw_dataset **recut, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    recutting self = {0};

    *recut = NULL;
    PGW_TRY(pgw_refuse_view(dataset, "be cut afresh", error));
    PGW_TRY(pgw_refuse_share(pgw_dataset_table(dataset), "be cut afresh", error));
    if (!pgw_has_raw_pages(dataset))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "fresh cuts need the raw pages, which were dropped or never kept");
    if (engine->options.memory_bytes < PGW_BUILD_BYTES_MIN)
        return pgw_budget_refuse_total(engine, PGW_BUILD_BYTES_MIN, "making cuts afresh", error);
    PGW_TRY(pgw_writer_create(engine, &self.writer, error));

    pgw_status status = rebuild(&self, dataset, error);

    if (status == PGW_OK)
        *recut = pgw_dataset_retain(self.result);
    pgw_dataset_close(self.result);
    pgw_writer_close(self.writer);
    pgw_dataset_close(self.source);
    pgw_schema_release(self.found);
    pgw_schema_release(self.sorted);
    return status;
}
