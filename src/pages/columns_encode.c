/* Making column pages. */
#include "pages/columns.h"

#include "pages/unpack.h"

static const char what[] = "making a column page";

/* One column as it was unpacked. */
typedef struct column {
    uint32_t *bins; /* PGW_NONE is missing */
    uint32_t *rows; /* of the bins, if `listed` */
    uint32_t count;
    bool listed;
} column;

/* Stores bins in whole bytes, with 0 for a missing one. */
static void narrow(const uint32_t *restrict bins, size_t count, uint32_t bin_bytes,
                   void *restrict stored)
{
    for (size_t i = 0; bin_bytes == 1 && i < count; i++)
        ((uint8_t *)stored)[i] = (uint8_t)(bins[i] == PGW_NONE ? 0 : bins[i]);
    for (size_t i = 0; bin_bytes == 2 && i < count; i++)
        ((uint16_t *)stored)[i] = (uint16_t)(bins[i] == PGW_NONE ? 0 : bins[i]);
    for (size_t i = 0; bin_bytes == 4 && i < count; i++)
        ((uint32_t *)stored)[i] = bins[i] == PGW_NONE ? 0 : bins[i];
}

static void mark_missing(const uint32_t *bins, uint32_t rows, uint32_t *bitmap)
{
    for (uint32_t first = 0; first < rows; first += 32) {
        uint32_t word = 0;

        for (uint32_t i = MIN(32, rows - first); i-- > 0;)
            word = 2 * word + (bins[first + i] == PGW_NONE);
        bitmap[first / 32] = word;
    }
}

/* Moves each listed bin up to its row. From the last, so that none is overwritten unread. */
static void spread(const column *self, uint32_t rows)
{
    uint32_t left = self->count;

    for (uint32_t row = rows; row-- > 0;)
        self->bins[row] = left > 0 && self->rows[left - 1] == row ? self->bins[--left] : PGW_NONE;
}

static pgw_status write_column(const column *self, const pgw_matrix_listing *listing,
                               pgw_output *output, pgw_error *error)
{
    uint64_t size = pgw_matrix_column_bytes(listing);
    bool sparse = listing->key & PGW_MATRIX_SPARSE;
    uint8_t *bytes;

    if (sparse && !self->listed)
        pgw_keep_present(self->bins, self->count, 0, self->rows);
    if (!sparse && self->listed)
        spread(self, listing->count);

    PGW_TRY(pgw_output_extend(output, size, &bytes, error));
    memset(bytes + size - 4, 0, 4); /* the padding */
    if (sparse)
        memcpy(bytes, self->rows, listing->count * sizeof *self->rows);
    if (listing->key & PGW_MATRIX_BITMAP)
        mark_missing(self->bins, listing->count, (uint32_t *)bytes);
    narrow(self->bins, listing->count, listing->key & PGW_MATRIX_BIN_BYTES,
           bytes + pgw_matrix_index_bytes(listing));
    return PGW_OK;
}

static pgw_status add_column(pgw_matrix_encoder *encoder, const pgw_binning_kernels *kernels,
                             pgw_unpacker *from, pgw_matrix_header *header, pgw_output *output,
                             pgw_error *error)
{
    column self = {encoder->bins, encoder->rows, from->places, from->listed};

    pgw_unpack(from, self.count, self.bins, self.rows);

    uint32_t present = self.count - kernels->count_equal(self.bins, self.count, PGW_NONE);

    if (present == 0)
        return PGW_OK;

    bool sparse = present < header->sparse_threshold * header->rows;
    uint32_t form = pgw_matrix_bytes_for(kernels->bin_limit(self.bins, self.count) - 1);

    if (sparse)
        form |= PGW_MATRIX_SPARSE;
    else if (present < header->rows)
        form |= PGW_MATRIX_BITMAP;

    pgw_matrix_listing listing = {from->feature << 8 | form, pgw_output_offset(output),
                                  sparse ? present : header->rows};

    PGW_TRY(pgw_grow(output->engine, &encoder->directory, header->column_count + 1, sizeof listing,
                     what, error));
    encoder->directory[header->column_count++] = listing;
    return write_column(&self, &listing, output, error);
}

pgw_status pgw_matrix_encode(pgw_matrix_encoder *encoder, pgw_engine *engine, const pgw_page *from,
                             double sparse_threshold, pgw_output *output, pgw_error *error)
{
    const pgw_binning *binning = pgw_view_of(from)->binning;
    pgw_unpacker unpacker;

    PGW_TRY(pgw_grow(engine, &encoder->bins, from->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(engine, &encoder->rows, from->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_output_begin(output, engine, binning->stripes, error));
    pgw_unpacker_seek(&unpacker, from, 0);
    for (uint32_t stripe = 0; stripe < binning->stripes; stripe++) {
        pgw_matrix_header header = {.rows = from->rows, .sparse_threshold = sparse_threshold};

        PGW_TRY(pgw_output_append(output, NULL, sizeof header, error));
        for (; unpacker.feature < binning->stripe_starts[stripe + 1]; pgw_unpacker_next(&unpacker))
            PGW_TRY(
                add_column(encoder, binning->kernels.binning, &unpacker, &header, output, error));
        header.directory_offset = pgw_output_offset(output);
        memcpy(output->bytes + output->block_start, &header, sizeof header);
        PGW_TRY(pgw_output_append(output, encoder->directory,
                                  header.column_count * sizeof *encoder->directory, error));
        PGW_TRY(pgw_output_end_block(output, error));
    }
    return PGW_OK;
}

void pgw_matrix_encoder_clear(pgw_matrix_encoder *encoder)
{
    pgw_free(encoder->bins);
    pgw_free(encoder->rows);
    pgw_free(encoder->directory);
    *encoder = (pgw_matrix_encoder){0};
}
