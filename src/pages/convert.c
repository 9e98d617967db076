/*
 * Making any kind of page from any other. Every kind is made from columns, so pages that are by
 * row, the raw and the Ellpack ones, become GHist pages first.
 */
#include "pages/convert.h"

#include "pages/columns.h"
#include "pages/ellpack.h"
#include "pages/represent.h"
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
    pgw_page_buffer result;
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
        pgw_locate_blocks(self->ghist.bytes, self->ghist.sizes, stripes, self->ghist_blocks);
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

    self->engine = engine;
    if (kind == PGW_KIND_GHIST) {
        PGW_TRY(make_ghist(self, from, error));
        *result = (pgw_encoded){self->ghist.bytes, self->ghist.sizes, self->ghist.size};
    } else {
        PGW_TRY(make_result(self, from, kind, sparse_threshold, error));
        *result = (pgw_encoded){self->result.bytes, self->result.sizes, self->result.size};
    }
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
    pgw_buffer_clear(&converter->result);
    pgw_free(converter);
}

/* What is known of a page from its size alone. */
typedef struct page_bounds {
    uint64_t rows;
    uint64_t entries;
    uint64_t listed;      /* of the entries, those of features that are not dense */
    uint64_t columns;     /* that have entries */
    uint64_t place_bytes; /* with a place in every row for every feature */
    uint64_t dense_bytes; /* the same for the dense features */
    uint32_t bin_bits;    /* of the widest feature */
} page_bounds;

static page_bounds bound_page(const pgw_binning *binning, pgw_kind kind, uint64_t bytes,
                              uint64_t rows)
{
    uint64_t features = binning->schema->features;
    uint64_t dense_places = rows * binning->dense_count;
    /* A raw value takes four bytes, and a listed bin seldom under two. */
    uint64_t stored = kind == PGW_KIND_SPARSE ? bytes / 4 : bytes / 2;
    page_bounds page = {.rows = rows, .listed = MIN(stored, rows * features - dense_places)};

    page.entries =
        kind == PGW_KIND_SPARSE ? MIN(stored, rows * features) : dense_places + page.listed;
    page.columns = MIN(features, page.entries);
    for (uint32_t feature = 0; binning->stripes && feature < features; feature++) {
        uint32_t highest_bin = pgw_bins_of(&binning->cuts, feature) - 1;
        uint64_t place_bytes = rows * pgw_matrix_bytes_for(highest_bin) + divide_up(rows, 8);

        page.place_bytes += place_bytes;
        page.dense_bytes += pgw_is_dense(binning, feature) ? place_bytes : 0;
        page.bin_bits = MAX(page.bin_bits, bit_length(highest_bin));
    }
    return page;
}

static uint64_t bound_bytes(const pgw_binning *binning, const page_bounds *page, pgw_kind kind)
{
    uint64_t features = binning->schema->features;

    if (kind == PGW_KIND_SPARSE)
        return MIN(pgw_sparse_dense_bytes(page->rows, features),
                   pgw_sparse_csr_bytes(page->rows, page->entries));

    /* A list has a row id or a feature beside each bin, and a slot may stay empty. */
    uint32_t key_bits = kind == PGW_KIND_GHIST     ? bit_length(page->rows)
                        : kind == PGW_KIND_COLUMNS ? 32
                                                   : 32 + bit_length(features);
    uint64_t list_bytes = page->listed * divide_up(key_bits + page->bin_bits, 8);

    return MIN(page->place_bytes, page->dense_bytes + list_bytes) +
           page->columns * sizeof(pgw_coded) + binning->dense_count * UINT64_C(64) +
           pgw_layout_of(kind)->blocks(binning) * UINT64_C(192);
}

uint64_t pgw_converter_bytes(const pgw_binning *binning, pgw_kind from, pgw_kind to,
                             uint64_t from_bytes, uint32_t rows)
{
    page_bounds page = bound_page(binning, from, from_bytes, rows);
    uint64_t result = bound_bytes(binning, &page, to);
    uint64_t working = result + 5 * sizeof(uint32_t) * rows; /* the encoders' arrays by row */

    if (pgw_layout_of(to) || from != PGW_KIND_SPARSE) {
        if (!pgw_is_by_column(from))
            working += binning->cuts.features * sizeof(uint32_t) +
                       (from == PGW_KIND_SPARSE ? from_bytes : 2 * sizeof(uint32_t) * page.listed);
        if (!pgw_is_by_column(from) && to != PGW_KIND_GHIST)
            working += bound_bytes(binning, &page, PGW_KIND_GHIST);
        /* The lists and directories of a stripe wait for its end. */
        working += bound_bytes(binning, &page, PGW_KIND_GHIST) / binning->stripes;
    }
    /* Arrays grow by an eighth, and small ones double. */
    return result + working * 9 / 8 + 128 * KIB;
}
