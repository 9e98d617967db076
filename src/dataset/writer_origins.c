/*
 * Giving origins to the features whose large values float32 has merged; see columns/precision.h.
 * That shows only when all rows have been read and rounded. It is rare, so the build then goes
 * back: it writes its raw pages again with the remainders that were kept, or replays its source.
 */
#include "dataset/writer.h"

#include "input/columns/origins.h"
#include "pages/sparse.h"

#include <errno.h>
#include <unistd.h>

static const char what[] = "keeping large values exact";

static void shift_values(const pgw_precision *precision, const bool *chosen, const pgw_sparse *page,
                         uint32_t rows)
{
    uint64_t count = page->offsets ? page->offsets[rows] : (uint64_t)rows * page->width;
    float *values = (float *)page->values;

    for (uint64_t at = 0; at < count; at++) {
        uint32_t feature = page->offsets ? page->indices[at] : (uint32_t)(at % page->width);

        if (chosen[feature] && !isnan(values[at]))
            values[at] = pgw_less_origin((pgw_number){.value = values[at]},
                                         pgw_origin_of(precision, feature));
    }
}

static pgw_status shift_page(pgw_writer *self, const bool *chosen, uint64_t number, uint8_t *bytes,
                             pgw_error *error)
{
    const uint64_t *base_rows = self->dataset->table->base_rows + number;
    pgw_precision *precision = &self->precision;
    pgw_sparse page = pgw_sparse_view(bytes);

    shift_values(precision, chosen, &page, (uint32_t)(base_rows[1] - base_rows[0]));
    for (;;) {
        const pgw_remainder *entry;

        PGW_TRY(pgw_next_remainder(self->engine, &precision->log, base_rows[1], &entry, error));
        if (!entry)
            return PGW_OK;
        if (chosen[entry->feature])
            *(float *)pgw_sparse_find(&page, (uint32_t)(entry->row - base_rows[0]),
                                      entry->feature) =
                pgw_less_origin(entry->number, pgw_origin_of(precision, entry->feature));
    }
}

typedef struct shifting {
    pgw_writer *writer;
    const bool *chosen;
} shifting;

static pgw_status edit_page(void *context, uint64_t number, uint8_t *bytes, pgw_error *error)
{
    const shifting *self = context;

    return shift_page(self->writer, self->chosen, number, bytes, error);
}

/* The new file takes the name of the old one, which is not published and stays open to be read. */
static pgw_status rewrite_raw_pages(pgw_writer *self, const bool *chosen, pgw_error *error)
{
    const pgw_page_set *old = self->dataset->sets[PGW_PART_SPARSE];
    pgw_page_set *set = NULL;

    if (self->change.lasting && !self->options.no_raw && unlink(old->store->path) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot remove %s", old->store->path);
    PGW_TRY(pgw_writer_open_set(self, PGW_PART_SPARSE, &set, error));

    pgw_status status = pgw_copy_pages(old, set, edit_page, &(shifting){self, chosen}, what, error);

    pgw_dataset_put(self->dataset, PGW_PART_SPARSE, set, NULL);
    PGW_TRY(status);
    return pgw_store_flush(set->store, false, error);
}

/* The schema may be the caller's, and so is replaced rather than changed. */
static pgw_status record_origins(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    pgw_schema *schema;

    PGW_TRY(pgw_schema_copy(self->engine, dataset->schema, &schema, error));
    pgw_schema_release(dataset->schema);
    dataset->schema = schema;
    pgw_dataset_describe(dataset);
    return pgw_conventions_store(&self->precision.conventions, schema, error);
}

static pgw_status give_origins(pgw_writer *self, const pgw_feed *feed, bool *chosen, bool *any,
                               pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;

    PGW_TRY(pgw_make_cuts(dataset, feed, self->options.max_bin, error));
    PGW_TRY(pgw_choose_origins(&self->precision, dataset->schema, &dataset->cuts, chosen, error));
    pgw_dataset_end_bins(dataset);
    *any = false;
    for (uint32_t feature = 0; feature < dataset->schema->features; feature++) {
        const char *name = pgw_schema_name(dataset->schema, feature);

        *any |= chosen[feature];
        if (chosen[feature])
            pgw_report(self->engine, PGW_LEVEL_INFO,
                       "column %s is kept less %.0f, so that float32 tells its values apart",
                       (name ? pgw_quote(span_of(name)) : pgw_format_number(feature)).text,
                       pgw_origin_of(&self->precision, feature));
    }
    if (!*any)
        return PGW_OK;
    PGW_TRY(record_origins(self, error));
    return self->route == PGW_ROUTE_STORED ? rewrite_raw_pages(self, chosen, error) : PGW_OK;
}

void pgw_writer_begin_precision(pgw_writer *self, bool makes_cuts)
{
    const pgw_dataset *old = self->appending ? self->appending->old : NULL;
    pgw_precision *precision = &self->precision;

    precision->max_bin = makes_cuts ? self->options.max_bin : old ? old->cuts.max_bin : 0;
    precision->log.is_kept = makes_cuts && !self->options.extends;
    precision->log.in_memory = self->options.in_memory;
    precision->samples = makes_cuts;
    precision->watches_labels = !self->options.raw_only && !self->options.reference;
}

pgw_status pgw_writer_settle_origins(pgw_writer *self, pgw_error *error)
{
    pgw_precision *precision = &self->precision;
    bool *chosen = NULL;
    bool any;

    PGW_TRY(pgw_survey_origins(precision, self->dataset->schema, &any, error));
    if (any && (self->appending || self->options.extends)) {
        pgw_warn_of_lacking_origins(precision, self->dataset->schema);
        any = false;
    }
    if (any) {
        bool is_stored = self->route == PGW_ROUTE_STORED;
        pgw_feed feed =
            is_stored ? pgw_stored_feed(self->dataset, PGW_KIND_SPARSE) : pgw_replayed_feed(self);

        PGW_TRY(pgw_alloc(self->engine, &chosen, self->dataset->schema->features, sizeof *chosen,
                          what, error));

        pgw_status status = give_origins(self, &feed, chosen, &any, error);

        pgw_free(chosen);
        PGW_TRY(status);
    }
    pgw_precision_end(precision);
    return any && self->route == PGW_ROUTE_REPLAYED ? pgw_note_again(self, error) : PGW_OK;
}
