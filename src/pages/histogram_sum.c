/* The histogram kernel's second phase; see histogram.h. */
#include "pages/histogram.h"

#define CHUNK_ROWS 1024 /* of a tile, interleaved at a time; they stay in L1 */

/* Up to 8 features that are summed together. */
typedef struct group {
    pgw_histogrammer *self;
    const pgw_share *share;
    uint32_t stripe;
    uint32_t count;
    uint32_t features[PGW_TILE_LANES];
    uint64_t first_slot; /* of the first feature, in the job's sums */
    uint32_t slots;      /* from there to the end of the last feature */
} group;

static const pgw_stripe *stripe_of(const pgw_staged_page *page, uint32_t stripe)
{
    return (const pgw_stripe *)page->view->stripes[stripe];
}

static uint64_t slot_in_job(const pgw_histogrammer *self, uint32_t feature)
{
    const pgw_cuts *cuts = &self->binning->cuts;

    return pgw_first_slot(cuts, feature) - pgw_first_slot(cuts, self->job->feature_begin);
}

/* The job's first feature from `feature` on that some page of the share codes, or PGW_NONE. */
static uint32_t next_coded(const group *lanes, uint32_t feature)
{
    const pgw_histogram_job *job = lanes->self->job;

    for (;; feature++) {
        uint32_t next = PGW_NONE;

        for (uint32_t i = lanes->share->first_page; i < lanes->share->end_page && next != feature;
             i++) {
            const pgw_stripe *stripe = stripe_of(&lanes->self->pages[i], lanes->stripe);
            uint32_t at = stripe ? pgw_stripe_seek_coded(stripe, feature) : 0;

            if (stripe && at < stripe->coded_count)
                next = MIN(next, pgw_stripe_coded(stripe)[at].feature);
        }
        if (next >= job->feature_end)
            return PGW_NONE;
        if (!job->features || job->features[next])
            return next;
        feature = next;
    }
}

static void describe_lanes(const group *lanes, const pgw_page *page, pgw_column *columns,
                           pgw_lane *sources)
{
    for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
        uint32_t feature = i < lanes->count ? lanes->features[i] : lanes->features[0];

        pgw_page_column(page, i < lanes->count ? feature : PGW_NONE, &columns[i]);
        sources[i] = (pgw_lane){
            .wide = columns[i].bits == 16,
            .null_code = columns[i].codes ? (uint16_t)columns[i].null_code : 0,
            .null_bin = (uint16_t)pgw_bins_of(&lanes->self->binning->cuts, feature),
            .first_slot = (uint16_t)(slot_in_job(lanes->self, feature) - lanes->first_slot),
        };
    }
}

/* Puts a page's selected rows in their places in the tile. */
static void fill_tile(const group *lanes, const pgw_staged_page *staged, pgw_tile_row *tile)
{
    static const uint8_t all_null[CHUNK_ROWS];
    const pgw_training_kernels *kernels = lanes->self->binning->kernels.training;
    const pgw_page *page = &staged->view->page;
    const uint32_t *places = staged->places;
    bool in_order = lanes->self->job->targets == 1 && staged->selected == page->rows;
    pgw_column columns[PGW_TILE_LANES];
    pgw_lane sources[PGW_TILE_LANES];
    _Alignas(64) uint8_t unpacked[PGW_TILE_LANES][CHUNK_ROWS];
    _Alignas(64) pgw_tile_row chunk[CHUNK_ROWS];

    describe_lanes(lanes, page, columns, sources);
    for (const uint32_t *row = staged->rows; *row != PGW_NONE;) {
        uint32_t base = *row / 64 * 64;
        uint32_t count = MIN(CHUNK_ROWS, (uint32_t)round_up(page->rows, 64) - base);

        for (uint32_t i = 0; i < PGW_TILE_LANES; i++) {
            const pgw_column *column = &columns[i];

            sources[i].codes =
                column->codes ? column->codes + (size_t)base / 8 * column->bits : all_null;
            if (column->codes && column->bits < 8) {
                kernels->unpack(sources[i].codes, count, column->bits, unpacked[i]);
                sources[i].codes = unpacked[i];
            }
        }
        kernels->interleave(sources, count, in_order ? tile + places[base] : chunk);
        if (in_order)
            row += MIN(count, page->rows - base);
        else
            for (uint32_t at; (at = *row - base) < count; row++)
                tile[places[base + at]] = chunk[at];
    }
}

static pthread_mutex_t *lock_for(const group *lanes, uint32_t target)
{
    return &lanes->self->locks[(lanes->stripe * 61 + target) % PGW_SUM_LOCKS];
}

static void sum_target(const group *lanes, uint32_t target, const pgw_tile_row *tile,
                       pgw_pair *private_sums)
{
    const pgw_histogrammer *self = lanes->self;
    const pgw_histogram_job *job = self->job;
    uint32_t start = lanes->share->starts[target];
    uint32_t count = lanes->share->starts[target + 1] - start;
    pgw_pair *sums = job->sums[target] + lanes->first_slot;
    const pgw_pair *next = job->sums[(target + 1) % job->targets] + lanes->first_slot;
    bool shared = self->share_count > 1;
    /* A long run is summed aside, so that other shares do not wait all that time. */
    bool aside = shared && lanes->slots <= PGW_PRIVATE_SLOTS && count >= 2 * lanes->slots;

    if (count == 0)
        return;
    if (shared && !aside)
        pthread_mutex_lock(lock_for(lanes, target));
    self->binning->kernels.training->accumulate(tile + start, lanes->share->pairs + start, count,
                                                lanes->count, aside ? private_sums : sums, next,
                                                MIN(lanes->slots, PGW_PRIVATE_SLOTS));
    if (aside) {
        pthread_mutex_lock(lock_for(lanes, target));
        for (uint32_t i = 0; i < lanes->slots; i++) {
            sums[i].grad += private_sums[i].grad;
            sums[i].hess += private_sums[i].hess;
            private_sums[i] = (pgw_pair){0};
        }
    }
    if (shared)
        pthread_mutex_unlock(lock_for(lanes, target));
}

static void sum_group(const group *lanes, uint32_t thread)
{
    const pgw_histogrammer *self = lanes->self;
    pgw_tile_row *tile = self->tiles + thread * pgw_tile_rows(self->share_rows);

    for (uint32_t i = lanes->share->first_page; i < lanes->share->end_page; i++)
        fill_tile(lanes, &self->pages[i], tile);
    for (uint32_t target = 0; target < self->job->targets; target++)
        sum_target(lanes, target, tile, self->private_sums + (size_t)thread * PGW_PRIVATE_SLOTS);
}

void pgw_sum_codes(pgw_histogrammer *self, uint32_t share, uint32_t stripe, uint32_t thread)
{
    group lanes = {.self = self, .share = &self->shares[share], .stripe = stripe};
    uint32_t feature = MAX(self->job->feature_begin, self->binning->stripe_starts[stripe]);

    for (; (feature = next_coded(&lanes, feature)) != PGW_NONE; feature++) {
        uint64_t begin = slot_in_job(self, feature);
        uint64_t end = slot_in_job(self, feature + 1);

        if (end - begin > PGW_TILE_SLOTS_MAX)
            continue; /* summed with the lists */
        if (lanes.count == PGW_TILE_LANES ||
            (lanes.count > 0 && end - lanes.first_slot > PGW_TILE_SLOTS_MAX)) {
            sum_group(&lanes, thread);
            lanes.count = 0;
        }
        if (lanes.count == 0)
            lanes.first_slot = begin;
        lanes.features[lanes.count++] = feature;
        lanes.slots = (uint32_t)(end - lanes.first_slot);
    }
    if (lanes.count > 0)
        sum_group(&lanes, thread);
}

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
                add_selected(self, page, page->rows[i], slot_in_job(self, feature) + code);
        }
    }
}

/*
 * Listed entries on their way to the sums. They go through several short loops rather than a long
 * one, so that no loop makes one cache miss wait for another.
 */
typedef struct pending {
    uint32_t count;
    uint32_t rows[CHUNK_ROWS];
    uint64_t slots[CHUNK_ROWS];
} pending;

/* Drops the entries whose rows are not selected, without a branch. */
static void keep_selected(const pgw_staged_page *page, pending *entries)
{
    bool selected[CHUNK_ROWS];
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
    pgw_pair *sums[CHUNK_ROWS];
    pgw_pair pairs[CHUNK_ROWS];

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
        uint64_t first_slot = slot_in_job(self, pgw_stripe_list(stripe, at, &column));

        for (uint32_t i = 0; i < column.entry_count; i++) {
            pgw_entry entry = pgw_column_entry(&column, i);

            entries.rows[entries.count] = entry.row;
            entries.slots[entries.count] = first_slot + entry.bin;
            if (++entries.count == CHUNK_ROWS)
                add_pending(self, page, &entries);
        }
    }
    add_pending(self, page, &entries);
}

void pgw_sum_lists(const pgw_histogrammer *self, uint32_t stripe)
{
    for (uint32_t i = 0; i < self->page_count; i++) {
        const pgw_staged_page *page = &self->pages[i];
        const pgw_stripe *block = stripe_of(page, stripe);

        if (block && page->selected) {
            sum_huge_columns(self, page, block);
            sum_page_lists(self, page, block);
        }
    }
}
