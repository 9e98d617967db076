#include "sketch/oracle.h"

#include <math.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 exact;

typedef struct item {
    exact weight;
    exact start; /* the weight of all lower values */
    float value;
    uint32_t key;
    bool heavy;
    bool begins_bin;
} item;

typedef struct run {
    exact weight;
    uint32_t begin;
    uint32_t end;
    uint32_t bins;
} run;

static int compare_items(const void *a, const void *b)
{
    float x = ((const item *)a)->value;
    float y = ((const item *)b)->value;

    return (x > y) - (x < y);
}

/* How many floats lie between zero and the value, counted from the middle of the keys. */
static uint32_t key_of(float value)
{
    float size = fabsf(value);
    uint32_t steps;

    memcpy(&steps, &size, sizeof steps);
    return value < 0 ? (1U << 31) - steps : (1U << 31) + steps;
}

/* The distinct values, rising, and after them an item whose start is the whole weight. */
static uint32_t find_items(const matrix *data, uint32_t feature, item *items)
{
    uint32_t count = 0;
    uint32_t distinct = 0;
    float top = data->weights ? 0 : 1;

    for (uint32_t row = 0; data->weights && row < data->rows; row++)
        top = fmaxf(top, data->weights[row]);
    for (uint32_t row = 0; row < data->rows; row++) {
        float value = matrix_row(data, row)[feature];
        double weight = ldexp(data->weights ? data->weights[row] : 1, 79 - ilogbf(top));

        if (!isnan(value) && weight > 0)
            items[count++] = (item){(exact)weight, .value = value, .key = key_of(value)};
    }
    qsort(items, count, sizeof *items, compare_items);
    for (uint32_t i = 0; i < count; i++) {
        if (distinct > 0 && items[distinct - 1].value == items[i].value)
            items[distinct - 1].weight += items[i].weight;
        else
            items[distinct++] = items[i];
    }
    for (uint32_t i = 0; i < distinct; i++)
        items[i + 1].start = items[i].start + items[i].weight;
    return distinct;
}

/* Returns the bins that are left over. */
static uint32_t mark_heavy(item *items, uint32_t count, uint32_t bins)
{
    bool few = count <= bins;
    exact light = items[count].start;

    for (bool found = true; found;) {
        found = false;
        for (uint32_t i = 0; i < count; i++) {
            if (!items[i].heavy && (few || items[i].weight * bins >= light)) {
                found = items[i].heavy = items[i].begins_bin = true;
                light -= items[i].weight;
                bins--;
            }
        }
    }
    return bins;
}

static bool is_needier(const run *a, const run *b)
{
    if (a->bins == 0 || b->bins == 0)
        return a->bins == b->bins ? a->weight > b->weight : a->bins == 0;
    return a->weight / a->bins > b->weight / b->bins;
}

/* Halves the keys from the top down until what holds the rank is light enough, or one value. */
static void cut_at(item *items, const run *within, exact rank)
{
    uint32_t begin = within->begin;
    uint32_t end = within->end;

    for (int bit = 31; end - begin > 1; bit--) {
        uint32_t middle = begin;

        if ((items[end].start - items[begin].start) * 16 * within->bins <= within->weight)
            break;
        for (uint32_t high = end; middle < high;) {
            uint32_t probe = (middle + high) / 2;

            if (items[probe].key >> bit & 1)
                high = probe;
            else
                middle = probe + 1;
        }
        if (rank < items[middle].start)
            end = middle;
        else
            begin = middle;
    }
    if (rank - items[begin].start <= items[end].start - rank)
        items[begin].begins_bin = true;
    else if (end < within->end)
        items[end].begins_bin = true;
}

static void cut_runs(item *items, uint32_t count, uint32_t bins)
{
    run *runs = zeroed(count, sizeof *runs);
    uint32_t run_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (items[i].heavy)
            continue;
        if (i == 0 || items[i - 1].heavy)
            runs[run_count++].begin = i;
        runs[run_count - 1].end = i + 1;
        runs[run_count - 1].weight += items[i].weight;
    }
    for (; bins > 0 && run_count > 0; bins--) {
        run *neediest = runs;

        for (uint32_t i = 0; i < run_count; i++)
            neediest = is_needier(&runs[i], neediest) ? &runs[i] : neediest;
        neediest->bins++;
    }
    for (const run *at = runs; at < runs + run_count; at++) {
        items[at->begin].begins_bin = at->bins > 0;
        for (uint32_t k = 1; k < at->bins; k++)
            cut_at(items, at, items[at->begin].start + at->weight * k / at->bins);
    }
    free(runs);
}

uint32_t oracle_thresholds(const matrix *data, uint32_t feature, uint32_t max_bin,
                           float *thresholds)
{
    item *items = zeroed(data->rows + 1, sizeof *items);
    uint32_t count = find_items(data, feature, items);
    uint32_t bins = 0;

    cut_runs(items, count, mark_heavy(items, count, max_bin));
    for (uint32_t i = 0; i < count; i++)
        if (items[i].begins_bin && bins++ > 0)
            thresholds[bins - 2] = items[i].value;
    free(items);
    return bins - (bins > 0);
}
