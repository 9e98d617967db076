#include "backend/cpu/subtree.h"

#include "tree/bounds.h"

#define DIGIT_BITS_MAX 11

typedef struct subtree {
    pgw_grower *grower;
    const pgw_cuts *cuts;
    pgw_search *search;
    const pgw_gathered *gathered;
    const pgw_coded_feature *coded;
    pgw_pair *histogram; /* of one coded feature; zero between uses */
    pgw_pair *run_pairs; /* of the rows of the node at hand, in their order */
    pgw_pair *sums;      /* of one feature's bins that have rows */
    uint32_t *bins;
    uint32_t *marks; /* by row: the last node at which it parted from the missing values */
    pgw_node_cell *spare_cells;
} subtree;

/* What one node of the subtree has. */
typedef struct run {
    uint32_t *rows; /* none if no feature is coded */
    size_t row_count;
    pgw_node_cell *cells;
    size_t cell_count;
} run;

/* Where a feature's values are. */
typedef struct values {
    const uint8_t *codes; /* NULL if they are listed */
    uint32_t code_bytes;
    size_t first_cell;
} values;

uint64_t pgw_subtree_scratch_bytes(const pgw_gathered *node)
{
    return roundup((node->row_count + 1) * PGW_SUBTREE_ROW_BYTES +
                       node->cell_count * sizeof(pgw_node_cell),
                   64);
}

static uint32_t bins_of(const subtree *self, uint32_t feature)
{
    return self->cuts->offsets[feature + 1] - self->cuts->offsets[feature];
}

static inline uint32_t code_of(const uint8_t *codes, uint32_t code_bytes, uint32_t row)
{
    return code_bytes == 1 ? codes[row] : ((const uint16_t *)codes)[row];
}

/* Sorts by slot, going back and forth between the two arrays. Returns the one with the result. */
static pgw_node_cell *sort_cells(pgw_node_cell *cells, pgw_node_cell *other, size_t count,
                                 uint64_t slots)
{
    uint32_t bits = 64 - (uint32_t)__builtin_clzll(slots);
    uint32_t digit_bits = howmany(bits, howmany(bits, DIGIT_BITS_MAX));
    uint32_t mask = (1U << digit_bits) - 1;
    uint32_t places[1 << DIGIT_BITS_MAX];

    for (uint32_t shift = 0; shift < bits; shift += digit_bits) {
        pgw_node_cell *sorted = other;

        memset(places, 0, (mask + 1) * sizeof *places);
        for (size_t i = 0; i < count; i++)
            places[cells[i].slot >> shift & mask]++;
        for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
            place += places[digit];
            places[digit] = place - places[digit];
        }
        for (size_t i = 0; i < count; i++)
            sorted[places[cells[i].slot >> shift & mask]++] = cells[i];
        other = cells;
        cells = sorted;
    }
    return cells;
}

/* Sums the cells from `*at` on that are below `end_slot`, by bin. Returns how many have any. */
static uint32_t sum_feature(const subtree *self, const pgw_node_cell *cells, size_t count,
                            size_t *at, uint32_t first_slot, uint32_t end_slot)
{
    const pgw_pair *pairs = self->gathered->pairs;
    uint32_t found = 0;
    uint32_t last_slot = PGW_NONE;
    pgw_pair sum = {0};
    size_t i = *at;

    /* Without branches, as whether a cell starts a new bin is anyone's guess. */
    for (; i < count && cells[i].slot < end_slot; i++) {
        int64_t same = -(int64_t)(cells[i].slot == last_slot);

        sum = pgw_pair_add((pgw_pair){sum.grad & same, sum.hess & same}, pairs[cells[i].row]);
        found += (uint32_t)(1 + same);
        last_slot = cells[i].slot;
        self->sums[found - 1] = sum;
        self->bins[found - 1] = last_slot - first_slot;
    }
    *at = i;
    return found;
}

/* Searches the listed features below `end`, from cell `at` on. Returns the cell after theirs. */
static size_t search_cells(const subtree *self, const pgw_open_node *node, const run *own,
                           size_t at, uint32_t end, values *best)
{
    const pgw_node_cell *cells = own->cells;
    uint64_t end_slot = pgw_first_slot(self->cuts, end);

    for (uint32_t feature = 0; at < own->cell_count && cells[at].slot < end_slot; feature++) {
        if (cells[at].slot >= pgw_first_slot(self->cuts, feature + 1))
            feature = pgw_feature_of_slot(self->cuts, cells[at].slot);

        uint32_t scratch_slot = (uint32_t)pgw_first_slot(self->cuts, feature + 1) - 1;
        size_t start = at;

        if (pgw_node_may_use(self->grower, node, feature)) {
            uint32_t found =
                sum_feature(self, cells, own->cell_count, &at,
                            (uint32_t)pgw_first_slot(self->cuts, feature), scratch_slot);

            pgw_search_feature(self->search, feature, self->sums, self->bins, found);
            if (self->search->best.feature == feature)
                *best = (values){.first_cell = start};
        }
        while (at < own->cell_count && cells[at].slot <= scratch_slot)
            at++;
    }
    return at;
}

/* Inlined for each width. `touched`, unless NULL, gets a bit for each code. */
static inline __attribute__((always_inline)) void sum_codes(const subtree *self, run own,
                                                            const uint8_t *codes,
                                                            uint32_t code_bytes, uint64_t *touched)
{
    pgw_pair *restrict histogram = self->histogram;
    const pgw_pair *restrict pairs = self->run_pairs;

#pragma GCC unroll 4
    for (size_t i = 0; i < own.row_count; i++) {
        uint32_t code = code_of(codes, code_bytes, own.rows[i]);

        histogram[code] = pgw_pair_add(histogram[code], pairs[i]);
        if (touched)
            touched[code / 64] |= UINT64_C(1) << code % 64;
    }
}

static void search_all_bins(const subtree *self, const run *own, uint32_t feature, values column)
{
    uint32_t bins = bins_of(self, feature);

    if (column.code_bytes == 1)
        sum_codes(self, *own, column.codes, 1, NULL);
    else
        sum_codes(self, *own, column.codes, 2, NULL);
    pgw_search_feature(self->search, feature, self->histogram, NULL, bins);
    memset(self->histogram, 0, (bins + 1) * sizeof(pgw_pair));
}

static void search_touched_bins(const subtree *self, const run *own, uint32_t feature,
                                values column)
{
    uint64_t touched[PGW_CODED_BINS_MAX / 64 + 1] = {0};
    uint32_t bins = bins_of(self, feature);
    uint32_t found = 0;

    if (column.code_bytes == 1)
        sum_codes(self, *own, column.codes, 1, touched);
    else
        sum_codes(self, *own, column.codes, 2, touched);
    for (uint32_t word = 0; word <= bins / 64; word++) {
        for (uint64_t bits = touched[word]; bits; bits &= bits - 1) {
            uint32_t code = 64 * word + (uint32_t)__builtin_ctzll(bits);

            self->bins[found] = code;
            self->sums[found] = self->histogram[code];
            self->histogram[code] = (pgw_pair){0};
            found += code < bins;
        }
    }
    pgw_search_feature(self->search, feature, self->sums, self->bins, found);
}

/* Finds the node's best split, and returns where its feature's values are. */
static values search_node(const subtree *self, pgw_open_node *node, const run *own)
{
    const pgw_column_sample *drawn = &self->grower->trees[node->tree].columns;
    const uint8_t *codes = self->gathered->codes;
    values best = {0};
    size_t at = 0;

    node->choice = pgw_choose_node_features(self->grower, node);
    pgw_search_begin(self->search, &node->limits, node->total);
    for (size_t i = 0; i < own->row_count; i++)
        self->run_pairs[i] = self->gathered->pairs[own->rows[i]];

    /* The two kinds take turns, as features must be searched in rising order. */
    for (uint32_t i = 0; i < self->grower->config->coded_features; i++) {
        uint32_t feature = self->coded[i].feature;
        values column = {codes, .code_bytes = self->coded[i].code_bytes};

        if (!pgw_tree_has_feature(drawn, feature))
            continue;
        codes += column.code_bytes * self->gathered->column_rows;
        if (!pgw_node_may_use(self->grower, node, feature))
            continue;
        at = search_cells(self, node, own, at, feature, &best);
        if (own->row_count < bins_of(self, feature) / 2)
            search_touched_bins(self, own, feature, column);
        else
            search_all_bins(self, own, feature, column);
        best = self->search->best.feature == feature ? column : best;
    }
    search_cells(self, node, own, at, self->cuts->features, &best);
    node->best = self->search->best;
    return best;
}

static bool goes_left(const pgw_candidate *split, uint32_t bin)
{
    for (uint32_t i = 0; i < split->category_count; i++)
        if (split->categories[i] == bin)
            return false;
    return split->category_count > 0 || bin < split->bin;
}

/* Marks the rows that the node's split parts from the missing values. */
static void mark_rows(const subtree *self, const pgw_open_node *node, const run *own, values where)
{
    const pgw_candidate *split = &node->best;
    uint32_t first_slot = (uint32_t)pgw_first_slot(self->cuts, split->feature);
    uint32_t bins = bins_of(self, split->feature);

    for (size_t i = 0; where.codes && i < own->row_count; i++) {
        uint32_t code = code_of(where.codes, where.code_bytes, own->rows[i]);

        if (code < bins && goes_left(split, code) != split->missing_left)
            self->marks[own->rows[i]] = node->path;
    }
    for (size_t i = where.first_cell;
         !where.codes && i < own->cell_count && own->cells[i].slot < first_slot + bins; i++)
        if (goes_left(split, own->cells[i].slot - first_slot) != split->missing_left)
            self->marks[own->cells[i].row] = node->path;
}

/* Leaves `own` the rows and cells without the mark, and returns the rest. Both keep their order. */
static run part(const subtree *self, run *own, uint32_t mark)
{
    const run whole = *own;
    uint32_t *spare_rows = self->bins;
    size_t rows = 0;
    size_t cells = 0;

    for (size_t i = 0; i < whole.row_count; i++) {
        uint32_t row = whole.rows[i];

        whole.rows[rows] = spare_rows[i - rows] = row;
        rows += self->marks[row] != mark;
    }
    for (size_t i = 0; i < whole.cell_count; i++) {
        pgw_node_cell cell = whole.cells[i];

        whole.cells[cells] = self->spare_cells[i - cells] = cell;
        cells += self->marks[cell.row] != mark;
    }

    run parted = {whole.rows + rows, whole.row_count - rows, whole.cells + cells,
                  whole.cell_count - cells};

    memcpy(parted.rows, spare_rows, parted.row_count * sizeof *parted.rows);
    memcpy(parted.cells, self->spare_cells, parted.cell_count * sizeof *parted.cells);
    *own = (run){whole.rows, rows, whole.cells, cells};
    return parted;
}

static pgw_status grow(const subtree *self, pgw_open_node *node, run own, pgw_error *error)
{
    if (!node->splittable)
        return PGW_OK;

    values where = search_node(self, node, &own);
    pgw_open_node children[2];

    if (!pgw_should_split(&self->grower->rules, node))
        return PGW_OK;
    PGW_TRY(pgw_grower_split(self->grower, node, children, error));
    if (!children[0].splittable && !children[1].splittable)
        return PGW_OK;
    mark_rows(self, node, &own, where);

    run parted = part(self, &own, node->path);

    PGW_TRY(grow(self, &children[!node->best.missing_left], own, error));
    return grow(self, &children[node->best.missing_left], parted, error);
}

pgw_status pgw_grow_subtree(pgw_grower *grower, const pgw_open_node *root,
                            const pgw_gathered *gathered, const pgw_coded_feature *coded,
                            void *scratch, pgw_search *search, pgw_error *error)
{
    size_t room = gathered->row_count + 1;
    pgw_pair histogram[PGW_CODED_BINS_MAX + 1] = {0};
    pgw_pair *pairs = scratch;
    uint32_t *words = (uint32_t *)(pairs + 2 * room);
    pgw_node_cell *spare = (pgw_node_cell *)(words + 3 * room);
    run all = {words + 2 * room, grower->config->coded_features ? gathered->row_count : 0,
               sort_cells(gathered->cells, spare, gathered->cell_count, grower->config->slots),
               gathered->cell_count};
    subtree self = {.grower = grower,
                    .cuts = grower->rules.cuts,
                    .search = search,
                    .gathered = gathered,
                    .coded = coded,
                    .histogram = histogram,
                    .run_pairs = pairs,
                    .sums = pairs + room,
                    .bins = words,
                    .marks = words + room,
                    .spare_cells = all.cells == spare ? gathered->cells : spare};
    pgw_open_node node = *root;

    search->rules = &grower->rules;
    memset(self.marks, 0, gathered->row_count * sizeof *self.marks);
    for (uint32_t row = 0; row < all.row_count; row++)
        all.rows[row] = row;
    return grow(&self, &node, all, error);
}
