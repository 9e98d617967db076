/*
 * The training rows: what is kept of each between passes, and what a pass makes of it on the host.
 *
 *     scan.h     a pass over them
 *     margins.h  their margins and nodes, as the validation set has them too
 *     sampler.h  those that a round's trees see; draw.h copies them
 *     stored.h   gradients that are made once a round
 *     smoother.h the scale of the residuals, which some gradients need
 *     scales.h   the fixed point that gradients are summed in
 *     rows.h     the loops over a page's rows
 *
 * Invariants:
 *  1. Margins and nodes are row state. Gradients are made afresh in each pass, which costs less
 *     than paging them, but for the stored ones.
 *  2. No pass is made only to move rows. Each does on its way what is `owed`, to every page once.
 *  3. Where row state would spill, nodes are not kept, and every pass routes from the root. For a
 *     shallow tree that costs less than writing them on every level.
 *  4. Where samples are copied, the table's margins lag behind by the `pending` trees, and only a
 *     draw walks the table.
 *  5. What a row gets depends on its number and its values, never on its page, window or thread.
 */
#ifndef PGW_BOOST_ROWS_STORE_H
#define PGW_BOOST_ROWS_STORE_H

#include "rows/sampler.h"
#include "rows/scales.h"
#include "rows/smoother.h"
#include "tree/grower.h"

typedef enum pgw_owed {
    PGW_OWES_NOTHING,
    PGW_OWES_UPDATE, /* a round's first pass: the margins, and then any stored gradients */
    PGW_OWES_SPLITS, /* the rows have yet to go down the trees' routes */
} pgw_owed;

typedef struct pgw_row_store {
    const pgw_config *config;
    pgw_grower *grower;
    const pgw_row_kernels *kernels;
    pgw_row_set set;   /* that passes walk */
    pgw_row_set table; /* set aside while that is a sample's copy */
    pgw_stored stored;
    pgw_sampler sampler;
    pgw_smoother smoother;
    pgw_scales scales;
    pgw_margin_range *ranges; /* for each output */

    uint32_t round;
    uint32_t first_round; /* that this run grows: the margins begin with every earlier tree */
    pgw_owed owed;
    uint32_t **targets; /* for each tree and node: what the pass at hand does with its rows */

    pgw_routes *pending; /* the trees, round by round */
    uint32_t pending_count;

    uint64_t window_rows;
    uint8_t *node_scratch;               /* for a window, in place of set.nodes */
    uint32_t *numbers;                   /* on the host, for a page's rows on each thread */
    pgw_rows rows[PGW_WINDOW_PAGES_MAX]; /* of the window's pages, once they are prepared */
} pgw_row_store;

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_row_store_open(pgw_row_store *self, pgw_grower *grower,
                                          const pgw_sharing *sharing, pgw_error *error);
void pgw_row_store_reserve(pgw_row_store *self, pgw_fixed_memory *memory);
void pgw_row_store_close(pgw_row_store *self);

/* Gives up the nodes' row state, before the first pass, for scratch of this size. */
PGW_CHECKED pgw_status pgw_row_store_drop_nodes(pgw_row_store *self, uint64_t bytes,
                                                pgw_error *error);

/* Has every sample copied, from before the first pass on. */
void pgw_row_store_copy_samples(pgw_row_store *self);

/* Finishes the writer, whose copy passes then walk until the next draw. */
PGW_CHECKED pgw_status pgw_row_store_enter_sample(pgw_row_store *self, pgw_sample_writer *writer,
                                                  pgw_error *error);

/* Whether passes walk the table only to copy a sample of it. */
static inline bool pgw_is_drawing(const pgw_row_store *self)
{
    return self->sampler.copies && self->sampler.state != PGW_SAMPLE_COPIED;
}

/* These three change what is owed. The second takes up the splits made since it was last called. */
void pgw_row_store_begin_round(pgw_row_store *self, uint32_t round);
PGW_CHECKED pgw_status pgw_row_store_route(pgw_row_store *self, pgw_error *error);
void pgw_row_store_end_pass(pgw_row_store *self);

/* Whether an update has the last round's leaves to add to the margins. */
static inline bool pgw_leaves_are_owed(const pgw_row_store *self)
{
    return self->round > self->first_round;
}

/* Takes the leaves of the routes into the margins' bounds. */
PGW_CHECKED pgw_status pgw_row_store_extend_bounds(pgw_row_store *self, pgw_error *error);

/* Does that for the round's finished trees, and keeps them for the next draw. */
PGW_CHECKED pgw_status pgw_row_store_end_round(pgw_row_store *self, pgw_error *error);

/* Numbers the nodes that are not derived, from 0 in each tree. All others get PGW_NONE. */
PGW_CHECKED pgw_status pgw_row_store_set_targets(pgw_row_store *self, const pgw_open_node *nodes,
                                                 uint32_t count, pgw_error *error);

/* The rest is for pages on the host. Makes the stored gradients of the whole window. */
PGW_CHECKED pgw_status pgw_row_store_make_gradients(pgw_row_store *self, pgw_error *error);

/* A page of the set, with whatever the pass has asked for and the rows' own weights. */
pgw_rows pgw_rows_of_page(const pgw_row_store *self, const pgw_page *page);

/* Does what a draw's update owes to the margins of a page. Thread-safe. */
void pgw_catch_up(const pgw_row_store *self, const pgw_page *page, uint32_t thread);

/* Does what is owed to one of the window's pages, and fills in its `rows`. Thread-safe. */
const pgw_rows *pgw_prepare_page(pgw_row_store *self, uint32_t page);

/* Gives each row of a prepared page the target of its node, or PGW_NONE if it is left out. */
void pgw_target_rows(const pgw_row_store *self, uint32_t page, uint32_t tree, uint32_t *targets);

/* A tree's pairs of up to PGW_GRADIENT_ROWS rising rows of a prepared page. */
static inline void pgw_pairs_of_rows(const pgw_row_store *self, uint32_t page, uint32_t tree,
                                     const uint32_t *numbers, uint32_t count, pgw_pair *pairs)
{
    self->kernels->pairs(&self->scales.loss, &self->rows[page], pgw_output_of(self->config, tree),
                         numbers, count, pairs);
}

/* A float for each row of one of the window's pages. It holds their weights if they are drawn. */
float *pgw_page_scratch(const pgw_row_store *self, uint32_t page);
uint32_t *pgw_thread_numbers(const pgw_row_store *self, uint32_t thread);

/* Adds the whole trees to the margins of a page of either set, which are started if `first`. */
void pgw_add_trees(const pgw_row_store *self, const pgw_page *page, bool first, uint32_t thread);

#endif
