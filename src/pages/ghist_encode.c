/* Making GHist pages. Each column of each page takes the form that its own bins require. */
#include "pages/ghist.h"

static const char what[] = "binning a page";

static pgw_status begin_stripe(pgw_encoder *encoder, pgw_error *error)
{
    encoder->coded_count = 0;
    encoder->list_count = 0;
    encoder->list_size = 0;
    return pgw_output_append(&encoder->page, NULL, sizeof(pgw_stripe), error);
}

static pgw_status end_stripe(pgw_encoder *encoder, pgw_error *error)
{
    pgw_output *page = &encoder->page;

    *(pgw_stripe *)(page->bytes + page->block_start) = (pgw_stripe){
        .rows = encoder->rows,
        .coded_count = encoder->coded_count,
        .list_count = encoder->list_count,
        .directory_offset = pgw_output_offset(page),
    };
    PGW_TRY(
        pgw_output_append(page, encoder->coded, encoder->coded_count * sizeof(pgw_coded), error));
    PGW_TRY(pgw_output_append(page, encoder->lists, encoder->list_count * sizeof(pgw_list), error));
    PGW_TRY(pgw_output_append(page, encoder->list_bytes, encoder->list_size, error));
    PGW_TRY(pgw_output_append(page, NULL, sizeof(uint64_t), error));
    return pgw_output_end_block(page, error);
}

static pgw_status advance_to(pgw_encoder *encoder, uint32_t feature, pgw_error *error)
{
    while (feature >= encoder->binning->stripe_starts[encoder->page.block + 1]) {
        PGW_TRY(end_stripe(encoder, error));
        PGW_TRY(begin_stripe(encoder, error));
    }
    return PGW_OK;
}

pgw_status pgw_encoder_begin(pgw_encoder *encoder, pgw_engine *engine, const pgw_binning *binning,
                             uint32_t rows, pgw_error *error)
{
    encoder->binning = binning;
    encoder->rows = rows;
    PGW_TRY(pgw_output_begin(&encoder->page, engine, binning->stripes, error));
    PGW_TRY(pgw_grow(engine, &encoder->bins, round_up(rows, 64), sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(engine, &encoder->spread, round_up(rows, 64), sizeof(uint32_t), what, error));
    return begin_stripe(encoder, error);
}

pgw_status pgw_encoder_end(pgw_encoder *encoder, pgw_error *error)
{
    PGW_TRY(advance_to(encoder, encoder->binning->cuts.features - 1, error));
    return end_stripe(encoder, error);
}

/* How a column is to be stored. */
typedef struct column_form {
    uint32_t bits; /* 0: no codes */
    uint32_t null_code;
    uint32_t listed;           /* how many entries */
    uint32_t first_listed_bin; /* bins from this one on are listed */
    uint32_t entry_bytes;
} column_form;

static uint32_t code_bits(uint32_t code_max)
{
    uint32_t bits = 1;

    while (bits < bit_length(code_max))
        bits *= 2;
    return bits;
}

static column_form choose_form(const pgw_encoder *encoder, uint32_t count, uint32_t limit)
{
    const pgw_binning_kernels *kernels = encoder->binning->kernels.binning;
    uint32_t present = count - kernels->count_equal(encoder->bins, count, PGW_NONE);
    uint32_t entry_bits = bit_length(encoder->rows - 1) + bit_length(limit - 1);
    uint64_t bytes_per_bit = divide_up(encoder->rows, 64) * 8;
    column_form list = {.listed = present, .entry_bytes = MAX(1, (entry_bits + 7) / 8)};
    column_form codes = {.bits = code_bits(limit - 1),
                         .null_code = present < encoder->rows ? limit : PGW_NONE,
                         .entry_bytes = list.entry_bytes};

    if (codes.null_code == limit && code_bits(limit) > codes.bits) {
        uint32_t top = kernels->count_equal(encoder->bins, count, limit - 1);

        /* An entry is slower to sum than a code, so listing has to save more than a little. */
        if ((uint64_t)2 * top * codes.entry_bytes < bytes_per_bit * codes.bits) {
            codes.null_code = codes.first_listed_bin = limit - 1;
            codes.listed = top;
        } else {
            codes.bits *= 2;
        }
    }

    uint64_t coded_size = bytes_per_bit * codes.bits + (uint64_t)codes.listed * codes.entry_bytes;

    return (uint64_t)present * list.entry_bytes < coded_size ? list : codes;
}

static pgw_status add_list(pgw_encoder *encoder, uint32_t feature, const uint32_t *rows,
                           uint32_t count, const column_form *form, pgw_error *error)
{
    uint32_t row_bits = bit_length(encoder->rows - 1);
    uint64_t end = encoder->list_size + (uint64_t)form->listed * form->entry_bytes;
    uint32_t listed_bins = PGW_NONE - form->first_listed_bin;

    PGW_TRY(pgw_grow(encoder->page.engine, &encoder->list_bytes, end + sizeof(uint64_t), 1, what,
                     error));
    PGW_TRY(pgw_grow(encoder->page.engine, &encoder->lists, encoder->list_count + 1,
                     sizeof(pgw_list), what, error));

    const uint32_t *bins = encoder->bins;
    uint8_t *at = encoder->list_bytes + encoder->list_size;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t entry = (uint64_t)bins[i] << row_bits | (rows ? rows[i] : i);

        memcpy(at, &entry, sizeof entry);
        at += bins[i] - form->first_listed_bin < listed_bins ? form->entry_bytes : 0;
    }
    encoder->list_size = end;
    encoder->lists[encoder->list_count++] =
        (pgw_list){feature << 8 | form->entry_bytes, (uint32_t)end};
    return PGW_OK;
}

static pgw_status add_codes(pgw_encoder *encoder, uint32_t feature, const uint32_t *rows,
                            uint32_t count, const column_form *form, pgw_error *error)
{
    uint32_t padded_rows = (uint32_t)round_up(encoder->rows, 64);
    uint32_t *bins = rows ? encoder->spread : encoder->bins;
    uint8_t *codes;

    if (rows) {
        memset(bins, 0xff, encoder->rows * sizeof *bins);
        for (uint32_t i = 0; i < count; i++)
            bins[rows[i]] = encoder->bins[i];
    }
    memset(bins + encoder->rows, 0, (padded_rows - encoder->rows) * sizeof *bins);

    PGW_TRY(pgw_grow(encoder->page.engine, &encoder->coded, encoder->coded_count + 1,
                     sizeof(pgw_coded), what, error));
    PGW_TRY(pgw_output_pad(&encoder->page, error));
    encoder->coded[encoder->coded_count++] =
        (pgw_coded){feature, pgw_output_offset(&encoder->page), form->null_code, form->bits};
    PGW_TRY(
        pgw_output_extend(&encoder->page, (uint64_t)padded_rows / 8 * form->bits, &codes, error));
    encoder->binning->kernels.binning->pack(bins, padded_rows, form->bits, form->null_code, codes);
    return PGW_OK;
}

pgw_status pgw_encoder_add(pgw_encoder *encoder, uint32_t feature, const uint32_t *rows,
                           uint32_t count, pgw_error *error)
{
    uint32_t limit = encoder->binning->kernels.binning->bin_limit(encoder->bins, count);

    if (limit == 0)
        return PGW_OK;

    column_form form = choose_form(encoder, count, limit);

    PGW_TRY(advance_to(encoder, feature, error));
    if (form.listed)
        PGW_TRY(add_list(encoder, feature, rows, count, &form, error));
    return form.bits ? add_codes(encoder, feature, rows, count, &form, error) : PGW_OK;
}

void pgw_encoder_clear(pgw_encoder *encoder)
{
    pgw_output_clear(&encoder->page);
    pgw_free(encoder->coded);
    pgw_free(encoder->lists);
    pgw_free(encoder->list_bytes);
    pgw_free(encoder->bins);
    pgw_free(encoder->spread);
    *encoder = (pgw_encoder){0};
}

/* A code that the cuts do not know is missing, as it is in prediction. */
static void find_category_bins(pgw_values column, uint32_t categories, uint32_t *bins)
{
    for (uint32_t i = 0; i < column.count; i++) {
        float code = column.values[i];

        bins[i] = code >= 0 && code < (float)categories ? (uint32_t)code : PGW_NONE;
    }
}

pgw_status pgw_encode_values(pgw_encoder *encoder, pgw_engine *engine, const pgw_binning *binning,
                             const pgw_schema *schema, const pgw_transposed *columns,
                             pgw_error *error)
{
    const pgw_cuts *cuts = &binning->cuts;

    PGW_TRY(pgw_encoder_begin(encoder, engine, binning, columns->rows, error));
    for (uint32_t feature = 0; feature < columns->feature_end; feature++) {
        pgw_values column = pgw_transposed_column(columns, feature);

        if (column.count == 0)
            continue;
        if (pgw_schema_is_categorical(schema, feature))
            find_category_bins(column, pgw_schema_categories(schema, feature), encoder->bins);
        else
            binning->kernels.binning->find_bins(column.values, column.count,
                                                cuts->values + cuts->offsets[feature],
                                                pgw_bins_of(cuts, feature) - 1, encoder->bins);
        PGW_TRY(pgw_encoder_add(encoder, feature, column.rows, column.count, error));
    }
    return pgw_encoder_end(encoder, error);
}
