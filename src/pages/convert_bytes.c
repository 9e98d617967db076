/* Estimating the memory of a conversion, before any page is read. */
#include "pages/columns.h"
#include "pages/convert.h"
#include "pages/ellpack.h"
#include "pages/unpack.h"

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

    /* Beside each listed bin is its row, and in an Ellpack overflow its feature too. */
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
