/* Copies of chosen rows and features of GHist pages, laid end to end in one allocation. */
#include "pages/subset.h"

#include <math.h>

static const char what[] = "a sample of the rows";

typedef struct copier {
    _Alignas(64) pgw_encoder encoder;
    uint32_t *new_rows;  /* by row of the page: its number in the copy, or PGW_NONE */
    uint32_t *kept_rows; /* of a list */
} copier;

struct pgw_subset {
    pgw_engine *engine;
    const pgw_binning *binning;
    uint8_t *memory;
    uint64_t size;
    atomic_uint_fast64_t used;
    copier copiers[];
};

uint64_t pgw_subset_estimate(const pgw_info *info, const pgw_binning *binning, double row_share,
                             double bin_share, uint32_t row_bytes)
{
    double pages = (double)info->selected_pages;
    double rows = (double)info->rows * row_share;
    double padded_rows = rows + 4 * sqrt(rows) + 64 * pages;
    /* A view's pages hold other rows too. */
    double paged_rows = (double)info->table_rows * (pages / (double)info->pages);
    double bins =
        (double)pgw_bytes_now(info->memory_bytes, PGW_KIND_GHIST) / paged_rows * bin_share;
    /* Directories shrink more slowly than the rows do. */
    double columns = fmin(info->features * pages, (double)info->entries * row_share) * bin_share;
    double fixed = pages * (binning->stripes * 3.0 * 64 + sizeof(pgw_page_view) + 64);

    return (uint64_t)(padded_rows * (bins + row_bytes) + columns * sizeof(pgw_coded) + fixed);
}

pgw_status pgw_subset_make(pgw_engine *engine, const pgw_binning *binning, uint64_t bytes,
                           pgw_subset **subset, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, subset, 1, sizeof **subset + engine->options.threads * sizeof(copier),
                      what, error));
    (*subset)->engine = engine;
    (*subset)->binning = binning;
    (*subset)->size = bytes;

    pgw_status status = pgw_alloc(engine, &(*subset)->memory, bytes, 1, what, error);

    if (status != PGW_OK)
        pgw_subset_close(pgw_steal(subset));
    return status;
}

static void copy_codes(const pgw_column *column, const uint32_t *restrict rows, uint32_t count,
                       uint32_t *restrict bins)
{
    const pgw_column source = *column;

    if (source.bits == 8)
        for (size_t i = 0; i < count; i++)
            bins[i] = source.codes[rows[i]];
    else
        for (size_t i = 0; i < count; i++)
            bins[i] = pgw_column_code(&source, rows[i]);
    for (size_t i = 0; source.null_code != PGW_NONE && i < count; i++)
        bins[i] = bins[i] == source.null_code ? PGW_NONE : bins[i];
}

static pgw_status copy_column(copier *self, uint32_t feature, const pgw_column *column,
                              const uint32_t *rows, uint32_t count, pgw_error *error)
{
    uint32_t *bins = self->encoder.bins;
    uint32_t kept = 0;

    if (column->codes)
        copy_codes(column, rows, count, bins);
    for (uint32_t i = 0; i < column->entry_count; i++) {
        pgw_entry entry = pgw_column_entry(column, i);
        uint32_t row = self->new_rows[entry.row];

        if (row != PGW_NONE) {
            bins[column->codes ? row : kept] = entry.bin;
            self->kept_rows[kept++] = row;
        }
    }
    return column->codes ? pgw_encoder_add(&self->encoder, feature, NULL, count, error)
                         : pgw_encoder_add(&self->encoder, feature, self->kept_rows, kept, error);
}

static pgw_status encode(const pgw_subset *subset, copier *self, const pgw_page *page,
                         const uint32_t *rows, uint32_t count, const bool *features,
                         pgw_error *error)
{
    pgw_column column;

    PGW_TRY(pgw_grow(subset->engine, &self->new_rows, page->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(subset->engine, &self->kept_rows, count, sizeof(uint32_t), what, error));
    memset(self->new_rows, 0xff, page->rows * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++)
        self->new_rows[rows[i]] = i;

    PGW_TRY(pgw_encoder_begin(&self->encoder, subset->engine, subset->binning, count, error));
    for (uint32_t at = 0; (at = pgw_page_next_column(page, at, &column)) != PGW_NONE; at++)
        if (!features || features[at])
            PGW_TRY(copy_column(self, at, &column, rows, count, error));
    return pgw_encoder_end(&self->encoder, error);
}

pgw_status pgw_subset_add(pgw_subset *subset, uint32_t thread, const pgw_page *page,
                          const uint32_t *rows, uint32_t count, const bool *features,
                          uint32_t row_bytes, const pgw_page **copy, pgw_error *error)
{
    const pgw_binning *binning = subset->binning;

    *copy = NULL;
    PGW_TRY(pgw_refuse_inherited(subset->engine, error));
    if (page->kind != PGW_KIND_GHIST || ((const pgw_page_view *)page)->binning != binning)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "that is not a GHist page of this dataset");
    if (count == 0 || rows[count - 1] >= page->rows || thread >= subset->engine->options.threads)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no such rows, or no such thread");
    PGW_TRY(encode(subset, &subset->copiers[thread], page, rows, count, features, error));

    const pgw_output *encoded = &subset->copiers[thread].encoder.page;
    uint64_t view_size = round_up(sizeof(pgw_page_view) + binning->stripes * sizeof(uint8_t *), 64);
    uint64_t size = view_size + encoded->size + round_up(count, 64) * row_bytes;
    uint64_t start = atomic_fetch_add(&subset->used, size);

    if (start + size > subset->size)
        return PGW_FAIL(error, PGW_ERR_BUDGET, "the subset is full");

    pgw_page_view *view = (pgw_page_view *)(subset->memory + start);
    uint8_t *bytes = memcpy((uint8_t *)view + view_size, encoded->bytes, encoded->size);

    *view = (pgw_page_view){
        .page = {PGW_KIND_GHIST, count, page->index, page->base_row,
                 .states = {bytes + encoded->size}},
        .binning = binning,
        .stripes = (uint8_t **)(view + 1),
    };
    pgw_locate_blocks(bytes, encoded->sizes, binning->stripes, view->stripes);
    *copy = &view->page;
    return PGW_OK;
}

void pgw_subset_clear(pgw_subset *subset)
{
    subset->used = 0;
}

void pgw_subset_close(pgw_subset *subset)
{
    if (!subset || pgw_is_inherited(subset->engine))
        return;
    for (uint32_t i = 0; i < subset->engine->options.threads; i++) {
        pgw_encoder_clear(&subset->copiers[i].encoder);
        pgw_free(subset->copiers[i].new_rows);
        pgw_free(subset->copiers[i].kept_rows);
    }
    pgw_free(subset->memory);
    pgw_free(subset);
}
