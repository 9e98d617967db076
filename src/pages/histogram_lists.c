/* The histogram kernel's second phase, for the columns that no tile takes; see histogram.h. */
#include "pages/histogram.h"

#define PENDING_MAX 1024

static bool is_in_job(const pgw_histogram_job *job, uint32_t feature)
{
    return feature >= job->feature_begin && feature < job->feature_end &&
           (!job->features || job->features[feature]);
}

static inline void add_selected(const pgw_histogrammer *self, const pgw_staged_page *page,
                                uint32_t row, uint64_t slot)
{
    pgw_pair *sum = &self->job->sums[page->targets[row]][slot];
    pgw_pair pair = self->shares[page->share].pairs[page->places[row]];

    sum->grad += pair.grad;
    sum->hess += pair.hess;
}

/* Coded columns with more bins than a tile can number. */
static void sum_huge_columns(const pgw_histogrammer *self, const pgw_staged_page *page,
                             const pgw_stripe *stripe)
{
    for (uint32_t at = 0; at < stripe->coded_count; at++) {
        uint32_t feature = pgw_stripe_coded(stripe)[at].feature;
        pgw_column column;

        if (pgw_bins_of(&self->binning->cuts, feature) < PGW_TILE_SLOTS_MAX ||
            !is_in_job(self->job, feature))
            continue;
        pgw_page_column(&page->view->page, feature, &column);
        for (uint32_t i = 0; i < page->selected; i++) {
            uint32_t code = pgw_column_code(&column, page->rows[i]);

            if (code != column.null_code)
                add_selected(self, page, page->rows[i], pgw_slot_in_job(self, feature) + code);
        }
    }
}

/*
 * Listed entries on their way to the sums. They go through several short loops rather than a long
 * one, so that no loop makes one cache miss wait for another.
 */
typedef struct pending {
    uint32_t count;
    uint32_t rows[PENDING_MAX];
    uint64_t slots[PENDING_MAX];
} pending;

/* Drops the entries whose rows are not selected, without a branch. */
static void keep_selected(const pgw_staged_page *page, pending *entries)
{
    bool selected[PENDING_MAX];
    uint32_t count = entries->count;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++)
        selected[i] = page->targets[entries->rows[i]] != PGW_NONE;
    for (uint32_t i = 0; i < count; i++) {
        entries->rows[kept] = entries->rows[i];
        entries->slots[kept] = entries->slots[i];
        kept += selected[i];
    }
    entries->count = kept;
}

static void add_pending(const pgw_histogrammer *self, const pgw_staged_page *page, pending *entries)
{
    pgw_pair *const *histograms = self->job->sums;
    const pgw_pair *staged = self->shares[page->share].pairs;
    pgw_pair *sums[PENDING_MAX];
    pgw_pair pairs[PENDING_MAX];

    if (page->selected < page->view->page.rows)
        keep_selected(page, entries);

    uint32_t count = entries->count;

    for (uint32_t i = 0; i < count; i++) {
        sums[i] = histograms[page->targets[entries->rows[i]]] + entries->slots[i];
        __builtin_prefetch(sums[i], 1, 2); /* a wide table's sums are in no cache */
    }
    for (uint32_t i = 0; i < count; i++)
        pairs[i] = staged[page->places[entries->rows[i]]];
    for (uint32_t i = 0; i < count; i++) {
        sums[i]->grad += pairs[i].grad;
        sums[i]->hess += pairs[i].hess;
    }
    entries->count = 0;
}

static void sum_page_lists(const pgw_histogrammer *self, const pgw_staged_page *page,
                           const pgw_stripe *stripe)
{
    uint32_t end = pgw_stripe_seek_list(stripe, self->job->feature_end);
    pending entries;

    entries.count = 0;
    for (uint32_t at = pgw_stripe_seek_list(stripe, self->job->feature_begin); at < end; at++) {
        if (!is_in_job(self->job, pgw_stripe_lists(stripe)[at].key >> 8))
            continue;

        pgw_column column;
        uint64_t first_slot = pgw_slot_in_job(self, pgw_stripe_list(stripe, at, &column));

        for (uint32_t i = 0; i < column.entry_count; i++) {
            pgw_entry entry = pgw_column_entry(&column, i);

            entries.rows[entries.count] = entry.row;
            entries.slots[entries.count] = first_slot + entry.bin;
            if (++entries.count == PENDING_MAX)
                add_pending(self, page, &entries);
        }
    }
    add_pending(self, page, &entries);
}

void pgw_sum_lists(const pgw_histogrammer *self, uint32_t stripe)
{
    const uint32_t *offsets = self->binning->cuts.offsets;
    const uint32_t *features = self->binning->stripe_starts + stripe;
    bool may_be_huge = offsets[features[1]] - offsets[features[0]] >= PGW_TILE_SLOTS_MAX;

    for (uint32_t i = 0; i < self->page_count; i++) {
        const pgw_staged_page *page = &self->pages[i];
        const pgw_stripe *block = pgw_staged_stripe(page, stripe);

        if (block && page->selected) {
            if (may_be_huge)
                sum_huge_columns(self, page, block);
            sum_page_lists(self, page, block);
        }
    }
}
