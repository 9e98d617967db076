/*
 * Radix selection: each pass over the labels finds one more digit of every quantile's key. Weights
 * are summed as integers, so no order of the rows can change the result.
 */
#include "train/label_quantiles.h"

#include "math/exact_sum.h"
#include "math/float_order.h"
#include "rows/scales.h"

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

static const char what[] = "the labels";

typedef struct selection {
    const pgw_config *config;
    uint32_t count;
    int shift;                              /* of the digit that the pass is for */
    uint32_t prefixes[PGW_QUANTILES_MAX];   /* the digits above it; they do not fall */
    pgw_wide_sum wanted[PGW_QUANTILES_MAX]; /* of the weight of the labels with that prefix */
    pgw_wide_sum (*weights)[DIGITS];        /* for the first quantile with each prefix */
} selection;

/* The first quantile whose prefix is not below this one, or else the last. */
static uint32_t find_prefix(const selection *self, uint32_t prefix)
{
    uint32_t low = 0;

    for (uint32_t high = self->count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;

        if (self->prefixes[middle] < prefix)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void weigh_page(selection *self, const pgw_page *page)
{
    double scale = pgw_scale_for(self->config->info->weight_max, 62);

    for (uint32_t row = 0; row < page->rows; row++) {
        uint32_t key = pgw_order_key(page->labels[row]) >> self->shift;
        uint32_t at = find_prefix(self, key / DIGITS);

        if (self->prefixes[at] == key / DIGITS && pgw_is_selected(page->selected, row))
            self->weights[at][key % DIGITS] +=
                page->weights ? (int64_t)(page->weights[row] * scale) : (int64_t)scale;
    }
}

static pgw_status weigh_digits(selection *self, pgw_iter *iter, pgw_error *error)
{
    const pgw_config *config = self->config;

    memset(self->weights, 0, self->count * sizeof *self->weights);
    for (const pgw_page *page;;) {
        PGW_TRY(pgw_iter_next(iter, &page, error));
        if (!page)
            break;
        weigh_page(self, page);
        PGW_TRY(pgw_progress(config->engine, "reading labels", page->base_row + page->rows,
                             config->info->table_rows, error));
    }
    return pgw_wide_allreduce(config->engine, *self->weights, (size_t)self->count * DIGITS, what,
                              error);
}

static void share_out_weight(selection *self, const float *alphas)
{
    pgw_wide_sum total = 0;

    for (uint32_t digit = 0; digit < DIGITS; digit++)
        total += self->weights[0][digit];
    for (uint32_t i = 0; i < self->count; i++)
        self->wanted[i] = MAX(1, (pgw_wide_sum)(alphas[i] * (double)total));
}

static void choose_digits(selection *self)
{
    uint32_t longer[PGW_QUANTILES_MAX];

    for (uint32_t i = 0; i < self->count; i++) {
        const pgw_wide_sum *weights = self->weights[find_prefix(self, self->prefixes[i])];
        uint32_t digit = 0;

        while (digit < DIGITS - 1 && weights[digit] < self->wanted[i])
            self->wanted[i] -= weights[digit++];
        longer[i] = self->prefixes[i] * DIGITS + digit;
    }
    memcpy(self->prefixes, longer, self->count * sizeof *longer);
}

PGW_DEFINE_AUTO(pgw_iter_close)

pgw_status pgw_find_label_quantiles(const pgw_config *config, const float *alphas, uint32_t count,
                                    float *values, pgw_error *error)
{
    PGW_AUTO(pgw_free) void *weights = NULL;
    selection self = {config, count, .shift = 32 - DIGIT_BITS};

    PGW_TRY(pgw_alloc(config->engine, &weights, count, sizeof *self.weights, what, error));
    for (self.weights = weights; self.shift >= 0; self.shift -= DIGIT_BITS) {
        pgw_iter_options options = {PGW_KIND_METADATA, .labels = true, .weights = true,
                                    .last_pass = self.shift == 0};
        PGW_AUTO(pgw_iter_close) pgw_iter *iter = NULL;

        PGW_TRY(pgw_iter_open(config->dataset, &options, &iter, error));
        PGW_TRY(weigh_digits(&self, iter, error));
        if (self.shift == 32 - DIGIT_BITS)
            share_out_weight(&self, alphas);
        choose_digits(&self);
    }
    for (uint32_t i = 0; i < count; i++)
        values[i] = pgw_float_of_key(self.prefixes[i]);
    return PGW_OK;
}
