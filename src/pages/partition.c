/*
 * The partition kernel. A tree whose nodes fit a byte is applied one split at a time to the whole
 * page, 64 rows to an instruction. A larger tree has too many splits for that, and each row walks.
 */
#include "pages/ghist.h"
#include "pages/routing.h"

#define UNPACK_ROWS 4096
#define CACHED_COLUMNS 512
#define TABLED_CODES 16384

static void route_byte_codes(const pgw_training_kernels *kernels, const pgw_column *column,
                             uint32_t rows, const pgw_split *split, uint8_t node, uint8_t *nodes)
{
    bool has_null = column->null_code != PGW_NONE;
    pgw_byte_split narrow = {
        .node = node,
        .left = (uint8_t)split->left,
        .last_left_code = (uint8_t)MIN(split->bin - 1, UINT8_MAX),
        .below_child = (uint8_t)child_of(split, 0),
        /* Without nulls, code 0 stands in and goes where it would anyway. */
        .null_code = has_null ? (uint8_t)column->null_code : 0,
        .null_child = (uint8_t)child_of(split, has_null ? PGW_NONE : 0),
    };
    uint8_t bytes[UNPACK_ROWS];

    if (column->bits == 8) {
        kernels->route(column->codes, rows, narrow, nodes);
        return;
    }
    for (uint32_t row = 0; row < rows; row += UNPACK_ROWS) {
        uint32_t count = MIN(rows - row, UNPACK_ROWS);

        kernels->unpack(column->codes + (size_t)row / 8 * column->bits, count, column->bits, bytes);
        kernels->route(bytes, count, narrow, nodes + row);
    }
}

static void route_any_codes(const pgw_training_kernels *kernels, const pgw_column *column,
                            uint32_t rows, const pgw_split *split, uint8_t node, uint8_t *nodes)
{
    uint8_t children[TABLED_CODES];
    uint32_t tabled = split->right_count ? MIN(UINT64_C(1) << column->bits, TABLED_CODES) : 0;

    memset(children, (int)split->left, tabled);
    for (uint32_t i = 0; i < split->right_count && split->right_bins[i] < tabled; i++)
        children[split->right_bins[i]]++;
    if (column->null_code < tabled)
        children[column->null_code] = (uint8_t)child_of(split, PGW_NONE);

    for (uint32_t base = 0; base < rows; base += 64) {
        for (uint64_t here = kernels->match(nodes + base, node); here; here &= here - 1) {
            uint32_t row = base + (uint32_t)__builtin_ctzll(here);
            uint32_t code = pgw_column_code(column, row);

            nodes[row] =
                code < tabled
                    ? children[code]
                    : (uint8_t)child_of(split, code == column->null_code ? PGW_NONE : code);
        }
    }
}

static void apply_split(const pgw_page *page, const pgw_split *split, uint8_t node, uint8_t *nodes)
{
    const pgw_training_kernels *kernels = ((const pgw_page_view *)page)->binning->kernels.training;
    uint32_t rows = (uint32_t)round_up(page->rows, 64);
    uint8_t missing_child = (uint8_t)child_of(split, PGW_NONE);
    pgw_column column;

    pgw_page_column(page, split->feature, &column);
    if (!column.codes) {
        for (size_t row = 0; row < rows; row++)
            nodes[row] = nodes[row] == node ? missing_child : nodes[row];
    } else if (column.bits <= 8 && split->right_count == 0) {
        route_byte_codes(kernels, &column, rows, split, node, nodes);
    } else {
        route_any_codes(kernels, &column, rows, split, node, nodes);
    }

    /* Listed rows have just been sent along with the missing ones. */
    for (uint32_t i = 0; i < column.entry_count; i++) {
        pgw_entry entry = pgw_column_entry(&column, i);
        uint8_t child = (uint8_t)child_of(split, entry.bin);

        nodes[entry.row] = nodes[entry.row] == missing_child ? child : nodes[entry.row];
    }
}

typedef struct column_cache {
    uint32_t features[CACHED_COLUMNS];
    pgw_column columns[CACHED_COLUMNS];
} column_cache;

PGW_INLINE uint32_t step_down(const pgw_page *page, column_cache *cache, const pgw_split *split,
                              uint32_t row)
{
    uint32_t at = split->feature % CACHED_COLUMNS;
    pgw_column *column = &cache->columns[at];

    if (cache->features[at] != split->feature) {
        cache->features[at] = split->feature;
        pgw_page_column(page, split->feature, column);
    }

    uint32_t code = column->codes ? pgw_column_code(column, row) : PGW_NONE;

    return child_of(split, code != column->null_code ? code : pgw_column_bin(column, row));
}

/* Rows take one step each in turn, so that their cache misses overlap. */
PGW_INLINE void walk_rows(const pgw_page *page, const pgw_split *splits, void *nodes, bool wide)
{
    column_cache cache;
    uint32_t moving[UNPACK_ROWS];

    memset(cache.features, 0xff, sizeof cache.features);
    for (uint32_t base = 0; base < page->rows; base += UNPACK_ROWS) {
        uint32_t count = 0;

        for (uint32_t row = base; row < MIN(page->rows, base + UNPACK_ROWS); row++) {
            moving[count] = row;
            count += splits[wide ? ((uint32_t *)nodes)[row] : ((uint16_t *)nodes)[row]].left != 0;
        }
        while (count > 0) {
            uint32_t still = 0;

            for (uint32_t i = 0; i < count; i++) {
                uint32_t row = moving[i];
                uint32_t node = wide ? ((uint32_t *)nodes)[row] : ((uint16_t *)nodes)[row];

                node = step_down(page, &cache, &splits[node], row);
                if (wide)
                    ((uint32_t *)nodes)[row] = node;
                else
                    ((uint16_t *)nodes)[row] = (uint16_t)node;
                moving[still] = row;
                still += splits[node].left != 0;
            }
            count = still;
        }
    }
}

void pgw_partition(const pgw_page *page, const pgw_split *splits, uint32_t first, uint32_t count,
                   void *nodes, uint32_t node_bytes)
{
    if (node_bytes == 4)
        walk_rows(page, splits, nodes, true);
    else if (node_bytes == 2)
        walk_rows(page, splits, nodes, false);
    else
        for (uint32_t node = first; node < count; node++)
            if (splits[node].left)
                apply_split(page, &splits[node], (uint8_t)node, nodes);
}
