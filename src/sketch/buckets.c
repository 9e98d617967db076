#include "sketch/buckets.h"

#include <assert.h>

#define CELLS_PER_BIN 16

typedef struct cut_finder {
    pgw_bucket *buckets;
    uint32_t count;
    pgw_weight least_weight; /* of a bucket: about that of one row, so no part need be lighter */
    pgw_weight light_weight;
    uint32_t light_bins;
    float *thresholds;
    uint32_t bins;      /* begun so far */
    uint32_t bin_start; /* the bucket at which the last one begins */
    bool settled;
} cut_finder;

static pgw_weight weight_between(const pgw_bucket *buckets, uint32_t begin, uint32_t end)
{
    return buckets[end - 1].end - pgw_bucket_start(buckets, begin);
}

static bool is_single(const pgw_bucket *bucket)
{
    return bucket->min_key == bucket->max_key;
}

/* Half as many parts again as an even spread would need, so that one more count usually does. */
static void refine(cut_finder *self, uint32_t at, pgw_weight cell_weight, uint32_t parts_min)
{
    pgw_weight parts =
        weight_between(self->buckets, at, at + 1) / MAX(cell_weight * 2 / 3, self->least_weight);

    self->buckets[at].wanted_parts = (uint32_t)MAX(MIN(parts, 1U << 24) + 2, parts_min);
    self->settled = false;
}

/* Each heavy value found lowers the bar for the rest. Returns the final bar. */
static pgw_weight mark_heavy(cut_finder *self)
{
    for (;;) {
        assert(self->light_bins >
               0); /* some weight is light, so heavy values never take them all */

        pgw_weight bar = (self->light_weight + self->light_bins - 1) / self->light_bins;
        uint32_t bins_before = self->light_bins;

        for (uint32_t i = 0; i < self->count; i++) {
            pgw_weight weight = weight_between(self->buckets, i, i + 1);

            if (weight >= bar && !self->buckets[i].heavy && is_single(&self->buckets[i])) {
                self->buckets[i].heavy = true;
                self->light_weight -= weight;
                self->light_bins--;
            }
        }
        if (self->light_bins == bins_before)
            return bar;
    }
}

/* If a bucket may hide a heavy value, no rank is known yet, so all that might matter is refined. */
static void refine_if_heavy_may_hide(cut_finder *self, pgw_weight bar, uint32_t max_bin)
{
    bool may_hide = false;
    bool few = self->count / 4 <= max_bin;

    for (uint32_t i = 0; i < self->count && !may_hide; i++)
        may_hide = !self->buckets[i].heavy && weight_between(self->buckets, i, i + 1) >= bar;
    for (uint32_t i = 0; i < self->count && may_hide; i++)
        if (!is_single(&self->buckets[i]) &&
            (few || weight_between(self->buckets, i, i + 1) > bar / CELLS_PER_BIN))
            refine(self, i, bar / CELLS_PER_BIN, few ? 8 : 2);
}

static uint32_t find_runs(const cut_finder *self, pgw_bucket_run *runs)
{
    uint32_t count = 0;

    for (uint32_t begin = 0, end; begin < self->count; begin = end + 1) {
        for (end = begin; end < self->count && !self->buckets[end].heavy;)
            end++;
        if (end > begin)
            runs[count++] = (pgw_bucket_run){
                .weight = weight_between(self->buckets, begin, end), .begin = begin, .end = end};
    }
    return count;
}

static void set_bins(pgw_bucket_run *run, uint32_t bins)
{
    /* A run without a bin comes before all that have one. */
    run->bins = bins;
    run->load = bins ? run->weight / bins : run->weight | (pgw_weight)1 << 127;
}

static void share_bins(const cut_finder *self, pgw_bucket_run *runs, uint32_t count)
{
    uint32_t left = self->light_bins;

    /* Jump to a state that handing them out singly would pass through. */
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bins = self->light_bins >= count;

        if (self->light_bins > count)
            bins +=
                (uint32_t)(runs[i].weight / (self->light_weight / (self->light_bins - count) + 1));
        set_bins(&runs[i], bins);
        left -= bins;
    }
    for (; left > 0; left--) {
        pgw_bucket_run *neediest = runs;

        for (uint32_t i = 1; i < count; i++)
            if (runs[i].load > neediest->load)
                neediest = &runs[i];
        set_bins(neediest, neediest->bins + 1);
    }
}

static void begin_bin(cut_finder *self, uint32_t at)
{
    if (self->bins > 0 && at <= self->bin_start)
        return;
    if (self->bins > 0)
        self->thresholds[self->bins - 1] = pgw_value_of(self->buckets[at].min_key);
    self->bins++;
    self->bin_start = at;
}

/* Widens [*begin, *end), a bucket, to its cell, taking in one more bit of key at a time. */
static void widen_to_cell(const pgw_bucket *buckets, const pgw_bucket_run *run,
                          pgw_weight cell_weight, uint32_t *begin, uint32_t *end)
{
    uint64_t key = buckets[*begin].min_key;

    while (*begin > run->begin || *end < run->end) {
        uint32_t low = *begin;
        uint32_t high = *end;
        uint32_t below = low > run->begin ? bit_length(key ^ buckets[low - 1].min_key) : 33;
        uint32_t above = high < run->end ? bit_length(key ^ buckets[high].min_key) : 33;
        uint32_t bits = MIN(below, above);

        while (low > run->begin && (key ^ buckets[low - 1].min_key) >> bits == 0)
            if (weight_between(buckets, --low, high) > cell_weight)
                return;
        while (high < run->end && (key ^ buckets[high].min_key) >> bits == 0)
            if (weight_between(buckets, low, ++high) > cell_weight)
                return;
        *begin = low;
        *end = high;
    }
}

static void cut_run(cut_finder *self, const pgw_bucket_run *run)
{
    const pgw_bucket *buckets = self->buckets;
    pgw_weight cell_weight = run->load / CELLS_PER_BIN;
    pgw_weight rank = pgw_bucket_start(buckets, run->begin);
    uint32_t remainder = (uint32_t)(run->weight - run->load * run->bins);
    uint32_t carried = 0;
    uint32_t at = run->begin;

    begin_bin(self, run->begin);
    for (uint32_t k = 1; k < run->bins; k++) {
        carried += remainder;
        rank += run->load + (carried >= run->bins);
        carried -= carried >= run->bins ? run->bins : 0;
        while (buckets[at].end <= rank)
            at++;

        uint32_t begin = at;
        uint32_t end = at + 1;

        if (weight_between(buckets, begin, end) <= cell_weight)
            widen_to_cell(buckets, run, cell_weight, &begin, &end);
        else if (!is_single(&buckets[at]))
            refine(self, at, cell_weight, 2);

        if (rank - pgw_bucket_start(buckets, begin) <= buckets[end - 1].end - rank)
            begin_bin(self, begin);
        else if (end < run->end)
            begin_bin(self, end);
    }
}

uint32_t pgw_cut_buckets(pgw_bucket *buckets, uint32_t count, uint32_t max_bin,
                         pgw_bucket_run *runs, float *thresholds)
{
    cut_finder self = {buckets, count, .light_bins = max_bin, .thresholds = thresholds,
                       .settled = true};
    bool all_heavy = count <= max_bin;
    uint32_t run_count = 0;

    for (uint32_t i = 0; i < count; i++)
        all_heavy &= is_single(&buckets[i]);
    for (uint32_t i = 0; i < count; i++) {
        buckets[i].heavy = all_heavy;
        buckets[i].wanted_parts = 0;
    }
    if (!all_heavy) {
        self.least_weight = self.light_weight = buckets[count - 1].end;
        for (uint32_t i = 0; i < count; i++)
            self.least_weight = MIN(self.least_weight, weight_between(buckets, i, i + 1));
        refine_if_heavy_may_hide(&self, mark_heavy(&self), max_bin);
        if (!self.settled)
            return UINT32_MAX;
        run_count = find_runs(&self, runs);
        share_bins(&self, runs, run_count);
    }

    for (uint32_t at = 0, run = 0; at < count;) {
        if (run == run_count || at < runs[run].begin) {
            begin_bin(&self, at++);
            continue;
        }
        if (runs[run].bins > 0)
            cut_run(&self, &runs[run]);
        at = runs[run++].end;
    }
    return self.settled ? self.bins - (self.bins > 0) : UINT32_MAX;
}
