/*
 * GHist pages: bins, by column. The features are cut into stripes, the same in every page, and each
 * stripe is a block of its own:
 *
 *     header | codes of the coded columns | their directory | lists' directory | lists | 8 zeros
 *
 * A column is coded (a code for every row), listed (an entry for every value present), both or
 * neither, whichever is smallest in that page; pgw_column says how to read it. Both is how a column
 * of 256 bins with missing values stays in 8 bits: code 255 means null, and the rows that really
 * are in bin 255 are listed.
 */
#ifndef PGW_PAGES_GHIST_H
#define PGW_PAGES_GHIST_H

#include "pages/output.h"
#include "pages/schema.h"
#include "pages/sparse.h"

typedef struct pgw_stripe {
    uint32_t rows;
    uint32_t coded_count;
    uint32_t list_count;
    uint32_t directory_offset; /* from the start of the block, as a code array's is */
    uint32_t zeros[12];
} pgw_stripe;

/* Both directories are by rising feature. */
typedef struct pgw_coded {
    uint32_t feature;
    uint32_t offset; /* a multiple of 64 */
    uint32_t null_code;
    uint32_t bits;
} pgw_coded;

typedef struct pgw_list {
    uint32_t key; /* the feature, shifted left by 8, and the bytes of an entry */
    uint32_t end; /* in bytes, from the first list's start; each starts where the last ended */
} pgw_list;

static_assert(sizeof(pgw_stripe) == 64 && sizeof(pgw_coded) == 16 && sizeof(pgw_list) == 8,
              "part of the file format");

/* What the binned pages of a dataset have in common. */
typedef struct pgw_binning {
    pgw_cuts cuts;
    uint32_t stripes;
    uint32_t *stripe_starts; /* stripes + 1 features */
    pgw_kernels kernels;
    const pgw_schema *schema;

    /* The features that Ellpack pages give a place in every row, rising. */
    uint32_t dense_count;
    uint32_t *dense_features;

    bool joined; /* it belongs to a joined page and ends with it, rather than with the dataset */
} pgw_binning;

/* What lies behind a pgw_page that the engine hands out. */
typedef struct pgw_page_view {
    pgw_page page;
    const pgw_binning *binning;
    uint8_t **stripes; /* the blocks; NULL for one that was not read */
    bool narrowed;     /* those were left out only because its view has none of their features */
} pgw_page_view;

static inline const pgw_page_view *pgw_view_of(const pgw_page *page)
{
    return (const pgw_page_view *)page;
}

static inline uint32_t pgw_bins_of(const pgw_cuts *cuts, uint32_t feature)
{
    return cuts->offsets[feature + 1] - cuts->offsets[feature];
}

uint32_t pgw_stripe_of(const pgw_binning *binning, uint32_t feature);

bool pgw_stripe_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                         uint32_t size, uint32_t rows);

static inline const pgw_coded *pgw_stripe_coded(const pgw_stripe *stripe)
{
    return (const pgw_coded *)((const uint8_t *)stripe + stripe->directory_offset);
}

static inline const pgw_list *pgw_stripe_lists(const pgw_stripe *stripe)
{
    return (const pgw_list *)(pgw_stripe_coded(stripe) + stripe->coded_count);
}

/* The position in a directory of the first column that is not below `feature`. */
uint32_t pgw_stripe_seek_coded(const pgw_stripe *stripe, uint32_t feature);
uint32_t pgw_stripe_seek_list(const pgw_stripe *stripe, uint32_t feature);

/* As pgw_page_column, for some of the stripe's features in rising order. */
void pgw_stripe_describe(const pgw_stripe *stripe, const uint32_t *features, uint32_t count,
                         pgw_column *columns);

/* Fills in the part of `column` that describes the list at a position. Returns its feature. */
static inline uint32_t pgw_stripe_list(const pgw_stripe *stripe, uint32_t at, pgw_column *column)
{
    const pgw_list *lists = pgw_stripe_lists(stripe);
    uint32_t start = at ? lists[at - 1].end : 0;

    column->entries = (const uint8_t *)(lists + stripe->list_count) + start;
    column->entry_bytes = (uint8_t)lists[at].key;
    column->entry_count = (lists[at].end - start) / column->entry_bytes;
    column->row_bits = (uint8_t)bit_length(stripe->rows - 1);
    return lists[at].key >> 8;
}

/* How many of a column's entries are for rows before `row`. */
uint32_t pgw_entries_before(const pgw_column *column, uint32_t row);

/* Makes GHist pages, one after another. Zeroed is ready, and its memory is reused. */
typedef struct pgw_encoder {
    pgw_output page;

    const pgw_binning *binning;
    uint32_t rows;
    uint32_t coded_count; /* of the stripe being made */
    uint32_t list_count;
    uint64_t list_size;
    pgw_coded *coded;
    pgw_list *lists;
    uint8_t *list_bytes;
    uint32_t *bins;   /* for the caller to fill: room for every row */
    uint32_t *spread; /* the same, for a short list that is worth coding */
} pgw_encoder;

PGW_CHECKED pgw_status pgw_encoder_begin(pgw_encoder *encoder, pgw_engine *engine,
                                         const pgw_binning *binning, uint32_t rows,
                                         pgw_error *error);

/*
 * Adds the first `count` of encoder->bins, where PGW_NONE is missing, as a feature above all that
 * came before. They belong to `rows`, or to every row if that is NULL.
 */
PGW_CHECKED pgw_status pgw_encoder_add(pgw_encoder *encoder, uint32_t feature, const uint32_t *rows,
                                       uint32_t count, pgw_error *error);
PGW_CHECKED pgw_status pgw_encoder_end(pgw_encoder *encoder, pgw_error *error);
void pgw_encoder_clear(pgw_encoder *encoder);

/* Bins a whole page of raw values. */
PGW_CHECKED pgw_status pgw_encode_values(pgw_encoder *encoder, pgw_engine *engine,
                                         const pgw_binning *binning, const pgw_schema *schema,
                                         const pgw_transposed *columns, pgw_error *error);

#endif
