/*
 * The partition kernel. A tree whose nodes fit a byte is applied one split at a time to the whole
 * page, 64 rows to an instruction. A larger tree has too many splits for that, and each row walks.
 */
#include "pages/ghist.h"
#include "pages/routing.h"

#define BLOCK_ROWS 4096
#define CACHED_COLUMNS 512
#define CACHED_SPLITS 1024
#define TABLED_CODES 16384

/* Numeric splits that wait to be applied, in order. */
typedef struct split_queue {
    const pgw_training_kernels *kernels;
    uint32_t rows;
    uint8_t *nodes;
    uint32_t count;
    pgw_byte_split splits[UINT8_MAX];
    pgw_column columns[UINT8_MAX];
} split_queue;

/* A block of rows takes them all in turn, so that its nodes stay in L1. */
static void flush(split_queue *self)
{
    _Alignas(64) uint8_t bytes[BLOCK_ROWS];

    for (uint32_t row = 0; row < self->rows && self->count > 0; row += BLOCK_ROWS) {
        uint32_t count = MIN(self->rows - row, BLOCK_ROWS);

        for (uint32_t i = 0; i < self->count; i++) {
            const pgw_column *column = &self->columns[i];
            const uint8_t *codes = column->codes + (size_t)row / 8 * column->bits;

            if (column->bits < 8)
                self->kernels->unpack(codes, count, column->bits, bytes);
            self->kernels->route(column->bits < 8 ? bytes : codes, count, self->splits[i],
                                 self->nodes + row);
        }
    }
    self->count = 0;
}

/* No code is above the null code. */
static uint32_t shift_of(const pgw_split *split, uint32_t null_code)
{
    return split->missing_left && null_code != PGW_NONE ? 256 - null_code : 0;
}

/* Shifted codes below this go left. */
static uint32_t below_of(const pgw_split *split, uint32_t null_code)
{
    return shift_of(split, null_code) + MIN(split->bin, MIN(null_code, 256));
}

static pgw_byte_split narrow(const pgw_split *split, uint8_t node, uint32_t null_code)
{
    uint32_t shift = shift_of(split, null_code);
    uint32_t below = below_of(split, null_code);

    return (pgw_byte_split){node, (uint8_t)shift, (uint8_t)(below - 1),
                            (uint8_t)(split->left + (below == 0)), (uint8_t)(split->left + 1)};
}

/* `bits` is the column's, or 0 for any. `children` has each code's. */
PGW_INLINE void route_by_table(const split_queue *self, const pgw_column column, uint32_t bits,
                               uint8_t node, const uint8_t *restrict children)
{
    uint8_t *restrict nodes = self->nodes;

    for (size_t base = 0; base < self->rows; base += 64) {
        for (uint64_t here = self->kernels->match(nodes + base, node); here; here &= here - 1) {
            size_t row = base + (size_t)__builtin_ctzll(here);

            nodes[row] = children[bits == 8    ? column.codes[row]
                                  : bits == 16 ? ((const uint16_t *)column.codes)[row]
                                               : pgw_column_code(&column, (uint32_t)row)];
        }
    }
}

/* `codes` is more than any that the column has. */
static void route_any_codes(const split_queue *self, const pgw_column *column, uint64_t codes,
                            const pgw_split *split, uint8_t node)
{
    uint8_t children[TABLED_CODES];

    for (uint32_t base = 0; codes > TABLED_CODES && base < self->rows; base += 64) {
        for (uint64_t here = self->kernels->match(self->nodes + base, node); here;
             here &= here - 1) {
            uint32_t row = base + (uint32_t)__builtin_ctzll(here);
            uint32_t code = pgw_column_code(column, row);

            self->nodes[row] =
                (uint8_t)child_of(split, code == column->null_code ? PGW_NONE : code);
        }
    }
    if (codes > TABLED_CODES)
        return;

    uint64_t left = split->right_count ? codes : MIN(split->bin, codes);

    memset(children, (int)split->left, left);
    memset(children + left, (int)split->left + 1, codes - left);
    for (uint32_t i = 0; i < split->right_count && split->right_bins[i] < codes; i++)
        children[split->right_bins[i]]++;
    if (column->null_code < codes)
        children[column->null_code] = (uint8_t)child_of(split, PGW_NONE);
    if (column->bits == 8)
        route_by_table(self, *column, 8, node, children);
    else if (column->bits == 16)
        route_by_table(self, *column, 16, node, children);
    else
        route_by_table(self, *column, 0, node, children);
}

static void apply_split(split_queue *self, const pgw_page *page, const pgw_split *split,
                        uint8_t node)
{
    uint8_t *nodes = self->nodes;
    uint8_t missing_child = (uint8_t)child_of(split, PGW_NONE);
    pgw_column column;

    pgw_page_column(page, split->feature, &column);
    if (column.codes && column.bits <= 8 && split->right_count == 0) {
        self->columns[self->count] = column;
        self->splits[self->count++] = narrow(split, node, column.null_code);
        if (column.entry_count > 0)
            flush(self);
    } else if (column.codes) {
        flush(self);
        route_any_codes(self, &column,
                        pgw_bins_of(&pgw_view_of(page)->binning->cuts, split->feature) + 1, split,
                        node);
    } else {
        flush(self);
        for (size_t row = 0, rows = self->rows; row < rows; row++)
            nodes[row] = nodes[row] == node ? missing_child : nodes[row];
    }

    /* Listed rows have just been sent along with the missing ones. */
    for (uint32_t i = 0; i < column.entry_count; i++) {
        pgw_entry entry = pgw_column_entry(&column, i);
        uint8_t child = (uint8_t)child_of(split, entry.bin);

        nodes[entry.row] = nodes[entry.row] == missing_child ? child : nodes[entry.row];
    }
}

static void apply_splits(const pgw_page *page, const pgw_split *splits, uint32_t first,
                         uint32_t count, uint8_t *nodes)
{
    split_queue queue;

    queue.kernels = pgw_view_of(page)->binning->kernels.training;
    queue.rows = (uint32_t)round_up(page->rows, 64);
    queue.nodes = nodes;
    queue.count = 0;
    for (uint32_t node = first; node < MIN(count, UINT8_MAX); node++)
        if (splits[node].left)
            apply_split(&queue, page, &splits[node], (uint8_t)node);
    flush(&queue);
}

/* A split as one page's rows take it. One comparison decides. */
typedef struct page_split {
    const uint8_t *codes;
    uint32_t node;  /* whose it is */
    uint16_t shift; /* see shift_of and below_of */
    uint16_t below;
} page_split;

typedef struct walk {
    const pgw_page *page;
    const pgw_split *splits;
    uint32_t features[CACHED_COLUMNS];
    pgw_column columns[CACHED_COLUMNS];
    page_split recent[CACHED_SPLITS];
} walk;

static const pgw_column *column_of(walk *self, uint32_t feature)
{
    uint32_t at = feature % CACHED_COLUMNS;

    if (self->features[at] != feature) {
        self->features[at] = feature;
        pgw_page_column(self->page, feature, &self->columns[at]);
    }
    return &self->columns[at];
}

/* Takes any split, and makes it a recent one if its column is plain bytes. */
static uint32_t step_slowly(walk *self, uint32_t node, uint32_t row)
{
    const pgw_split *split = &self->splits[node];
    const pgw_column *column = column_of(self, split->feature);
    uint32_t code = column->codes ? pgw_column_code(column, row) : PGW_NONE;

    if (column->codes && column->bits == 8 && column->entry_count == 0 && split->right_count == 0) {
        uint32_t shift = shift_of(split, column->null_code);

        self->recent[node % CACHED_SPLITS] = (page_split){
            column->codes, node, (uint16_t)shift, (uint16_t)below_of(split, column->null_code)};
    }
    return child_of(split, code != column->null_code ? code : pgw_column_bin(column, row));
}

PGW_INLINE uint32_t node_at(const void *nodes, bool wide, size_t row)
{
    return wide ? ((const uint32_t *)nodes)[row] : ((const uint16_t *)nodes)[row];
}

/* Rows take one step each in turn, so that their cache misses overlap. */
PGW_INLINE void walk_rows(const pgw_page *page, const pgw_split *splits, void *nodes, bool wide)
{
    walk self;
    uint32_t moving[BLOCK_ROWS];

    self.page = page;
    self.splits = splits;
    memset(self.features, 0xff, sizeof self.features);
    memset(self.recent, 0xff, sizeof self.recent);
    for (uint32_t base = 0; base < page->rows; base += BLOCK_ROWS) {
        uint32_t count = 0;

        for (uint32_t row = base, end = MIN(page->rows, base + BLOCK_ROWS); row < end; row++) {
            moving[count] = row;
            count += splits[node_at(nodes, wide, row)].left != 0;
        }
        while (count > 0) {
            uint32_t still = 0;

            for (uint32_t i = 0; i < count; i++) {
                uint32_t row = moving[i];
                uint32_t node = node_at(nodes, wide, row);
                const page_split *recent = &self.recent[node % CACHED_SPLITS];

                if (__builtin_expect(recent->node == node, 1))
                    node = splits[node].left +
                           ((uint8_t)(recent->codes[row] + recent->shift) >= recent->below);
                else
                    node = step_slowly(&self, node, row);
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
        apply_splits(page, splits, first, count, nodes);
}
