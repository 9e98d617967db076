/*
 * LambdaMART with XGBoost's conventions. Each pair of rows with different labels pushes the better
 * one up and the other down, by the logistic loss of their margins' difference; under rank:ndcg
 * and rank:map, times what swapping them would do to the group's NDCG or average precision. One
 * thread sums a group, in a fixed order.
 */
#include "objective/lambdarank.h"

#include "math/arithmetic.h"
#include "math/sort_descending.h"

#include <math.h>
#include <sys/param.h>

#define CURVATURE_MIN 1e-16
#define DISTANCE_MIN 0.01 /* keeps the score normalisation finite */

/* A row, at its place in the order of falling margins. */
typedef struct entry {
    float margin;
    float label;
    double gain; /* or for average precision, the worth of its place; see find_worths */
    double grad;
    double hess;
} entry;

/* Beside the entries lie two orders, and a sort may take as much as one more. */
_Static_assert(sizeof(entry) + 3 * sizeof(uint64_t) == PGW_RANKING_ROW_BYTES, "a row's scratch");

typedef struct query {
    const pgw_ranking *ranking;
    uint32_t count;
    entry *entries;
    uint64_t *by_margin; /* sort keys, whose low halves are rows */
    uint64_t *by_label;  /* likewise, but places */
    double per_ideal;    /* 1 over the highest DCG, or sum of precisions, that the labels allow */
    bool by_distance;
    double push; /* the sum of the sizes of all pairs' gradients */
} query;

static double log_two(double x)
{
    return pgw_log(x) / M_LN2;
}

void pgw_fill_discounts(double *discounts, uint32_t count)
{
    for (uint32_t place = 0; place < count; place++)
        discounts[place] = 1 / log_two(place + 2.0);
}

static void line_up(query *self, const float *margins, const float *labels)
{
    const pgw_ranking *ranking = self->ranking;
    bool exp_gain = ranking->discounts && ranking->parameters.exp_gain;

    for (uint32_t row = 0; row < self->count; row++)
        self->by_margin[row] = pgw_falling_key(margins[row], row);
    pgw_sort_keys(self->by_margin, self->count);
    for (uint32_t place = 0; place < self->count; place++) {
        uint32_t row = (uint32_t)self->by_margin[place];
        float label = labels[row];

        self->entries[place] =
            (entry){margins[row], label, .gain = exp_gain ? ldexp(1, (int)label) - 1 : label};
        self->by_label[place] = pgw_falling_key(label, place);
    }
    if (ranking->discounts || ranking->parameters.mean)
        pgw_sort_keys(self->by_label, self->count);
    self->by_distance = ranking->parameters.score_normalization &&
                        self->entries[0].margin != self->entries[self->count - 1].margin;
}

static void find_ideal(query *self)
{
    const pgw_lambdarank *parameters = &self->ranking->parameters;
    uint32_t top = parameters->mean ? self->count : MIN(self->count, parameters->pairs);
    double ideal = 0;

    for (uint32_t i = 0; i < top; i++)
        ideal += self->entries[(uint32_t)self->by_label[i]].gain * self->ranking->discounts[i];
    self->per_ideal = ideal > 0 ? 1 / ideal : 0;
}

/*
 * A relevant row that moves down to an irrelevant one's place takes a hit from each relevant row
 * that it passes. So with a place's worth as the precision there, less the sum of 1 / rank over the
 * hits so far, the sum of precisions changes by the difference of two worths.
 */
static void find_worths(query *self)
{
    double hits = 0;
    double reciprocals = 0;

    for (uint32_t place = 0; place < self->count; place++) {
        entry *at = &self->entries[place];

        hits += at->label;
        reciprocals += at->label / (place + 1.0);
        at->gain = hits / (place + 1.0) - reciprocals;
    }
    self->per_ideal = hits > 0 ? 1 / hits : 0;
}

/* One that moves up is itself a hit more at the higher place. */
static inline double precision_change(const query *self, uint32_t better, uint32_t worse)
{
    double own_hit = worse < better ? 1 / (worse + 1.0) - 1 / (better + 1.0) : 0;

    return fabs(self->entries[worse].gain - self->entries[better].gain + own_hit);
}

static inline void add_pair(query *self, uint32_t one, uint32_t other)
{
    const double *discounts = self->ranking->discounts;
    bool in_order = self->entries[one].label > self->entries[other].label;
    entry *better = &self->entries[in_order ? one : other];
    entry *worse = &self->entries[in_order ? other : one];

    if (better->label == worse->label)
        return;

    float lead = better->margin - worse->margin;
    double p = pgw_sigmoid(lead);
    double delta = 1;

    if (discounts)
        delta = (better->gain - worse->gain) * fabs(discounts[one] - discounts[other]) *
                self->per_ideal;
    else if (self->ranking->precisions)
        delta = precision_change(self, in_order ? one : other, in_order ? other : one) *
                self->per_ideal;
    if (self->by_distance)
        delta /= fabsf(lead) + DISTANCE_MIN;

    double push = (1 - p) * delta;
    double hess = 2 * MAX(p * (1 - p), CURVATURE_MIN) * delta;

    better->grad -= push;
    worse->grad += push;
    better->hess += hess;
    worse->hess += hess;
    self->push += 2 * push;
}

static void pair_top_rows(query *self)
{
    for (uint32_t top = 0; top < MIN(self->count, self->ranking->parameters.pairs); top++)
        for (uint32_t below = top + 1; below < self->count; below++)
            add_pair(self, top, below);
}

/* Gives a row of the run of equal labels from `begin` to `end` its partners outside that run. */
static void draw_partners(query *self, uint32_t place, uint32_t begin, uint32_t end, uint64_t seed)
{
    uint64_t row_seed = pgw_derive(seed, (uint32_t)self->by_margin[place]);
    uint32_t others = self->count - (end - begin);

    for (uint32_t draw = 0; others > 0 && draw < self->ranking->parameters.pairs; draw++) {
        uint32_t at = (uint32_t)(pgw_derive(row_seed, draw) % others);

        add_pair(self, place, (uint32_t)self->by_label[at < begin ? at : at + (end - begin)]);
    }
}

static void pair_at_random(query *self, uint64_t seed)
{
    for (uint32_t begin = 0, end = 0; begin < self->count; begin = end) {
        while (end < self->count && self->by_label[end] >> 32 == self->by_label[begin] >> 32)
            end++;
        for (uint32_t at = begin; at < end; at++)
            draw_partners(self, (uint32_t)self->by_label[at], begin, end, seed);
    }
}

static double normalizer(const query *self)
{
    const pgw_lambdarank *parameters = &self->ranking->parameters;

    if (!parameters->normalization)
        return 1;
    if (parameters->mean)
        return 1.0 / parameters->pairs;
    return self->push > 0 ? log_two(1 + self->push) / self->push : 1;
}

void pgw_rank_group(const pgw_ranking *ranking, const pgw_rows *rows, uint32_t group, void *scratch)
{
    const pgw_groups *groups = &rows->page->groups;
    uint32_t first = groups->offsets[group];
    query self = {ranking, groups->offsets[group + 1] - first, .entries = scratch};

    self.by_margin = (uint64_t *)(self.entries + self.count);
    self.by_label = self.by_margin + self.count;
    line_up(&self, rows->margins + first, rows->labels + first);
    if (ranking->discounts)
        find_ideal(&self);
    else if (ranking->precisions)
        find_worths(&self);
    if (ranking->parameters.mean)
        pair_at_random(&self, pgw_derive(ranking->seed, groups->ids[group]));
    else
        pair_top_rows(&self);

    double factor = normalizer(&self) * ranking->factor;

    for (uint32_t place = 0; place < self.count; place++) {
        uint32_t row = first + (uint32_t)self.by_margin[place];

        rows->gradients[row] = (float)(self.entries[place].grad * factor);
        rows->hessians[row] = (float)(self.entries[place].hess * factor);
    }
}
