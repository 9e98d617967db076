/*
 * Making any kind of page from any other. Every kind is made from columns, so pages that are by
 * row, the raw and the Ellpack ones, become GHist pages first.
 */
#include "pages/convert.h"

#include "pages/columns.h"
#include "pages/ellpack.h"
#include "pages/unpack.h"

static const char what[] = "converting a page";

struct pgw_converter {
    pgw_engine *engine;

    /* On the way to GHist. */
    pgw_transposed raw;
    uint32_t *starts; /* by feature, in `rows` and `bins` */
    uint32_t *rows;   /* of one column, or of an Ellpack page's last stripe by column */
    uint32_t *bins;
    pgw_encoder ghist;
    uint8_t **ghist_blocks;

    /* On the way from it. */
    pgw_matrix_encoder matrix;
    pgw_ellpack_encoder ellpack;
    pgw_output result;
};

/* Sorts an Ellpack page's last stripe by feature, by counting, which keeps rows in order. */
static pgw_status transpose_listed(pgw_converter *self, const pgw_page *page, pgw_error *error)
{
    uint32_t features = pgw_view_of(page)->binning->cuts.features;
    pgw_ellpack stripe = pgw_ellpack_listed(page);
    uint32_t rows = stripe.row_stride || stripe.overflow_count ? page->rows : 0;
    uint64_t count = 0;

    PGW_TRY(pgw_grow(self->engine, &self->starts, features + 2, sizeof(uint32_t), what, error));
    memset(self->starts, 0, (features + 2) * sizeof(uint32_t));

    /* Offset by one, so that filling a column moves its cursor onto the next one's start. */
    uint32_t *cursors = self->starts + 1;

    for (uint32_t row = 0; row < rows; row++) {
        pgw_listed_row listed = pgw_listed_row_of(&stripe, row);

        count += listed.count;
        for (uint32_t i = 0; i < listed.count; i++)
            cursors[pgw_listed_cell(&listed, i).feature + 1]++;
    }
    if (count > UINT32_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "a page has over 4 billion sparse values");
    for (uint32_t feature = 0; feature < features; feature++)
        cursors[feature + 1] += cursors[feature];

    PGW_TRY(pgw_grow(self->engine, &self->rows, count, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->bins, count, sizeof(uint32_t), what, error));
    for (uint32_t row = 0; row < rows; row++) {
        pgw_listed_row listed = pgw_listed_row_of(&stripe, row);

        for (uint32_t i = 0; i < listed.count; i++) {
            pgw_cell cell = pgw_listed_cell(&listed, i);
            uint32_t at = cursors[cell.feature]++;

            self->rows[at] = row;
            self->bins[at] = cell.bin;
        }
    }
    return PGW_OK;
}

/* Adds a column to the GHist page, and goes on to the next. */
static pgw_status take_column(pgw_converter *self, pgw_unpacker *column, pgw_error *error)
{
    pgw_unpack(column, column->places, self->ghist.bins, self->rows);
    PGW_TRY(pgw_encoder_add(&self->ghist, column->feature, column->listed ? self->rows : NULL,
                            column->places, error));
    pgw_unpacker_next(column);
    return PGW_OK;
}

static pgw_status take_columns(pgw_converter *self, const pgw_page *page, pgw_error *error)
{
    pgw_unpacker column;

    PGW_TRY(pgw_grow(self->engine, &self->rows, page->rows, sizeof(uint32_t), what, error));
    for (pgw_unpacker_seek(&column, page, 0); column.feature != PGW_NONE;)
        PGW_TRY(take_column(self, &column, error));
    return PGW_OK;
}

static pgw_status take_ellpack(pgw_converter *self, const pgw_page *page, pgw_error *error)
{
    pgw_unpacker column;

    PGW_TRY(transpose_listed(self, page, error));
    pgw_unpacker_seek(&column, page, 0);
    for (uint32_t feature = 0; feature < self->ghist.binning->cuts.features; feature++) {
        uint32_t start = self->starts[feature];
        uint32_t count = self->starts[feature + 1] - start;

        if (feature == column.feature) {
            PGW_TRY(take_column(self, &column, error));
        } else if (count > 0) {
            memcpy(self->ghist.bins, self->bins + start, count * sizeof(uint32_t));
            PGW_TRY(pgw_encoder_add(&self->ghist, feature, self->rows + start, count, error));
        }
    }
    return PGW_OK;
}

static pgw_status make_ghist(pgw_converter *self, const pgw_page_view *from, pgw_error *error)
{
    const pgw_binning *binning = from->binning;
    const pgw_page *page = &from->page;

    if (page->kind == PGW_KIND_SPARSE) {
        PGW_TRY(pgw_transpose(self->engine, page, 0, binning->cuts.features, &self->raw, error));
        return pgw_encode_values(&self->ghist, self->engine, binning, binning->schema, &self->raw,
                                 error);
    }
    PGW_TRY(pgw_encoder_begin(&self->ghist, self->engine, binning, page->rows, error));
    PGW_TRY(page->kind == PGW_KIND_ELLPACK ? take_ellpack(self, page, error)
                                           : take_columns(self, page, error));
    return pgw_encoder_end(&self->ghist, error);
}

/* Makes self->result, of any kind but GHist. */
static pgw_status make_result(pgw_converter *self, const pgw_page_view *from, pgw_kind kind,
                              double sparse_threshold, pgw_error *error)
{
    const pgw_page *page = &from->page;
    pgw_page_view ghist = {.page = {PGW_KIND_GHIST, .rows = page->rows}, .binning = from->binning};

    if (page->kind == PGW_KIND_SPARSE && kind == PGW_KIND_SPARSE)
        return pgw_sparse_concatenate(&self->result, self->engine, &page, 1, error);
    if (!pgw_is_by_column(page->kind)) {
        uint32_t stripes = from->binning->stripes;

        PGW_TRY(make_ghist(self, from, error));
        PGW_TRY(
            pgw_grow(self->engine, &self->ghist_blocks, stripes, sizeof(uint8_t *), what, error));
        pgw_locate_blocks(self->ghist.page.bytes, self->ghist.page.sizes, stripes,
                          self->ghist_blocks);
        ghist.stripes = self->ghist_blocks;
        page = &ghist.page;
    }
    if (kind == PGW_KIND_COLUMNS)
        return pgw_matrix_encode(&self->matrix, self->engine, page, sparse_threshold, &self->result,
                                 error);
    if (kind == PGW_KIND_ELLPACK)
        return pgw_ellpack_encode(&self->ellpack, self->engine, page, &self->result, error);
    return pgw_represent_page(self->engine, page, &self->result, error);
}

static bool has_features(pgw_kind kind)
{
    return kind == PGW_KIND_SPARSE || pgw_layout_of(kind);
}

pgw_status pgw_check_conversion(const pgw_page *from, pgw_kind kind, pgw_error *error)
{
    if (!has_features(from->kind))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "that page has no features");
    if (!has_features(kind))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "features can only be made into sparse, GHist, column or Ellpack pages");
    if (kind != PGW_KIND_SPARSE && pgw_view_of(from)->binning->stripes == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the dataset has no cuts, so its pages cannot be binned");
    return PGW_OK;
}

pgw_status pgw_convert(pgw_engine *engine, pgw_converter **converter, const pgw_page_view *from,
                       pgw_kind kind, double sparse_threshold, pgw_encoded *result,
                       pgw_error *error)
{
    PGW_TRY(pgw_check_conversion(&from->page, kind, error));
    if (!*converter)
        PGW_TRY(pgw_alloc(engine, converter, 1, sizeof **converter, what, error));

    pgw_converter *self = *converter;
    const pgw_output *page = kind == PGW_KIND_GHIST ? &self->ghist.page : &self->result;

    self->engine = engine;
    PGW_TRY(kind == PGW_KIND_GHIST ? make_ghist(self, from, error)
                                   : make_result(self, from, kind, sparse_threshold, error));
    *result = (pgw_encoded){page->bytes, page->sizes, page->size};
    return PGW_OK;
}

void pgw_converter_close(pgw_converter *converter)
{
    if (!converter)
        return;
    pgw_transposed_clear(&converter->raw);
    pgw_free(converter->starts);
    pgw_free(converter->rows);
    pgw_free(converter->bins);
    pgw_encoder_clear(&converter->ghist);
    pgw_free(converter->ghist_blocks);
    pgw_matrix_encoder_clear(&converter->matrix);
    pgw_ellpack_encoder_clear(&converter->ellpack);
    pgw_output_clear(&converter->result);
    pgw_free(converter);
}
