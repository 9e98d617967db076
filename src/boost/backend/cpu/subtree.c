#include "backend/cpu/subtree.h"

#include "tree/bounds.h"

#define DIGIT_BITS_MAX 11

typedef struct subtree {
    pgw_grower *grower;
    const pgw_cuts *cuts;
    pgw_search *search;
    const pgw_pair *pairs;
    pgw_pair *sums; /* of one feature's bins that have rows */
    uint32_t *bins;
    uint32_t *marks; /* by row: the last node at which it parted from the missing values */
} subtree;

uint64_t pgw_subtree_scratch_bytes(const pgw_gathered *node)
{
    return roundup((node->row_count + 1) * (sizeof(pgw_pair) + 2 * sizeof(uint32_t)) +
                       node->cell_count * sizeof(pgw_node_cell),
                   64);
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
    uint32_t found = 0;
    uint32_t last_slot = PGW_NONE;
    pgw_pair sum = {0};
    size_t i = *at;

    /* Without branches, as whether a cell starts a new bin is anyone's guess. */
    for (; i < count && cells[i].slot < end_slot; i++) {
        int64_t same = -(int64_t)(cells[i].slot == last_slot);

        sum = pgw_pair_add((pgw_pair){sum.grad & same, sum.hess & same}, self->pairs[cells[i].row]);
        found += (uint32_t)(1 + same);
        last_slot = cells[i].slot;
        self->sums[found - 1] = sum;
        self->bins[found - 1] = last_slot - first_slot;
    }
    *at = i;
    return found;
}

/* Finds the node's best split, and where in `cells` its feature starts. */
static size_t search_cells(const subtree *self, pgw_open_node *node, const pgw_node_cell *cells,
                           size_t count)
{
    pgw_search *search = self->search;
    uint32_t feature = 0;
    size_t best_start = 0;

    node->choice = pgw_choose_node_features(self->grower, node);
    pgw_search_begin(search, node->total);
    for (size_t at = 0; at < count; feature++) {
        if (cells[at].slot >= pgw_first_slot(self->cuts, feature + 1))
            feature = pgw_feature_of_slot(self->cuts, cells[at].slot);

        uint32_t scratch_slot = (uint32_t)pgw_first_slot(self->cuts, feature + 1) - 1;
        size_t start = at;

        if (pgw_node_may_use(self->grower, node, feature)) {
            uint32_t found =
                sum_feature(self, cells, count, &at, (uint32_t)pgw_first_slot(self->cuts, feature),
                            scratch_slot);

            pgw_search_feature(search, feature, self->sums, self->bins, found);
            best_start = search->best.feature == feature ? start : best_start;
        }
        while (at < count && cells[at].slot <= scratch_slot)
            at++;
    }
    node->best = search->best;
    return best_start;
}

static bool goes_left(const pgw_candidate *split, uint32_t bin)
{
    for (uint32_t i = 0; i < split->category_count; i++)
        if (split->categories[i] == bin)
            return false;
    return split->category_count > 0 || bin < split->bin;
}

/*
 * Moves the cells of rows that go with the missing values to the front and the rest behind, both in
 * order, by way of `other`. Returns how many are in front.
 */
static size_t part_cells(const subtree *self, const pgw_open_node *node, pgw_node_cell *cells,
                         pgw_node_cell *other, size_t count, size_t feature_start)
{
    uint32_t first_slot = (uint32_t)pgw_first_slot(self->cuts, node->best.feature);
    uint32_t scratch_slot = (uint32_t)pgw_first_slot(self->cuts, node->best.feature + 1) - 1;
    uint32_t mark = node->path;
    size_t staying = 0;

    for (size_t i = feature_start; i < count && cells[i].slot < scratch_slot; i++)
        if (goes_left(&node->best, cells[i].slot - first_slot) != node->best.missing_left)
            self->marks[cells[i].row] = mark;
    for (size_t i = 0; i < count; i++) {
        pgw_node_cell cell = cells[i];

        cells[staying] = other[i - staying] = cell;
        staying += self->marks[cell.row] != mark;
    }
    memcpy(cells + staying, other, (count - staying) * sizeof *cells);
    return staying;
}

static pgw_status grow(const subtree *self, pgw_open_node *node, pgw_node_cell *cells,
                       pgw_node_cell *other, size_t count, pgw_error *error)
{
    size_t feature_start = search_cells(self, node, cells, count);
    pgw_open_node children[2];

    if (!pgw_candidate_is_worthwhile(&self->grower->rules, node->total, &node->best))
        return PGW_OK;
    PGW_TRY(pgw_grower_split(self->grower, node, children, error));
    if (!children[0].splittable && !children[1].splittable)
        return PGW_OK;

    size_t staying = part_cells(self, node, cells, other, count, feature_start);
    pgw_open_node *with_missing = &children[!node->best.missing_left];
    pgw_open_node *parted = &children[node->best.missing_left];

    if (with_missing->splittable)
        PGW_TRY(grow(self, with_missing, cells, other, staying, error));
    return parted->splittable ? grow(self, parted, cells + staying, other, count - staying, error)
                              : PGW_OK;
}

pgw_status pgw_grow_subtree(pgw_grower *grower, const pgw_open_node *root,
                            const pgw_gathered *gathered, void *scratch, pgw_search *search,
                            pgw_error *error)
{
    pgw_pair *sums = scratch;
    uint32_t *bins = (uint32_t *)(sums + gathered->row_count + 1);
    uint32_t *marks = bins + gathered->row_count + 1;
    pgw_node_cell *spare = (pgw_node_cell *)(marks + gathered->row_count + 1);
    pgw_node_cell *cells =
        sort_cells(gathered->cells, spare, gathered->cell_count, grower->config->slots);
    subtree self = {grower, grower->rules.cuts, search, gathered->pairs, sums, bins, marks};
    pgw_open_node node = *root;

    search->rules = &grower->rules;
    memset(marks, 0, gathered->row_count * sizeof *marks);
    return grow(&self, &node, cells, cells == spare ? gathered->cells : spare, gathered->cell_count,
                error);
}
