/* Loops over rows, written for the compiler to vectorise; see rows.h. */
#include "objective/gradients.h"

INLINE void make_pairs(pgw_formula formula, bool weighted, pgw_loss loss, inputs in, size_t count,
                       pgw_pair *restrict pairs)
{
    for (size_t i = 0; i < count; i++) {
        pgw_pair pair = to_fixed_point(&loss, derive(formula, weighted, &in, i));

        /* A store of the whole struct would not vectorise. */
        pairs[i].grad = pair.grad;
        pairs[i].hess = pair.hess;
    }
}

INLINE void make_pairs_of(pgw_formula formula, const pgw_loss *loss, inputs in, size_t count,
                          pgw_pair *pairs)
{
    if (in.weights)
        make_pairs(formula, true, *loss, in, count, pairs);
    else
        make_pairs(formula, false, *loss, in, count, pairs);
}

/* The chosen values side by side: in place if they already are, or else in `room`. */
static const float *pick(const float *values, const uint32_t *numbers, size_t count,
                         float *restrict room)
{
    if (numbers[count - 1] - numbers[0] == count - 1)
        return values + numbers[0];
    for (size_t i = 0; i < count; i++)
        room[i] = values[(int32_t)numbers[i]];
    return room;
}

static inputs inputs_of(const pgw_loss *loss, const pgw_rows *rows, uint32_t output)
{
    size_t start = output * rows->stride;

    if (loss->formula == PGW_STORED_PAIRS)
        return (inputs){.weights = rows->weights,
                        .gradients = rows->gradients + start,
                        .hessians = rows->hessians + start};
    return (inputs){rows->margins + start,
                    rows->labels,
                    rows->weights,
                    rows->peaks,
                    rows->sums,
                    (float)output,
                    .positive_weight = loss->parameters.scale_pos_weight};
}

static void pairs_of_rows(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                          const uint32_t *numbers, uint32_t count, pgw_pair *pairs)
{
    _Alignas(64) float room[5][PGW_GRADIENT_ROWS];
    inputs in = inputs_of(loss, rows, output);

    in.weights = in.weights ? pick(in.weights, numbers, count, room[0]) : NULL;
    if (loss->formula == PGW_STORED_PAIRS) {
        in.gradients = pick(in.gradients, numbers, count, room[1]);
        in.hessians = pick(in.hessians, numbers, count, room[2]);
        make_pairs_of(PGW_STORED_PAIRS, loss, in, count, pairs);
        return;
    }
    in.margins = pick(in.margins, numbers, count, room[1]);
    in.labels = pick(in.labels, numbers, count, room[2]);
    if (loss->formula == PGW_SOFTMAX_PAIRS) {
        in.peaks = pick(in.peaks, numbers, count, room[3]);
        in.sums = pick(in.sums, numbers, count, room[4]);
    }
    if (loss->formula == PGW_SQUARED_PAIRS)
        make_pairs_of(PGW_SQUARED_PAIRS, loss, in, count, pairs);
    else if (loss->formula == PGW_LOGISTIC_PAIRS)
        make_pairs_of(PGW_LOGISTIC_PAIRS, loss, in, count, pairs);
    else if (loss->formula == PGW_SCALED_PAIRS)
        make_pairs_of(PGW_SCALED_PAIRS, loss, in, count, pairs);
    else
        make_pairs_of(PGW_SOFTMAX_PAIRS, loss, in, count, pairs);
}

INLINE void add_importances(pgw_formula formula, bool weighted, inputs in, size_t count,
                            float *restrict importances)
{
    for (size_t i = 0; i < count; i++)
        importances[i] = add_importance(importances[i], derive(formula, weighted, &in, i));
}

INLINE void add_importances_of(pgw_formula formula, inputs in, size_t count, float *importances)
{
    if (in.weights)
        add_importances(formula, true, in, count, importances);
    else
        add_importances(formula, false, in, count, importances);
}

static void importances_of_rows(const pgw_loss *loss, const pgw_rows *rows, float *importances)
{
    size_t count = rows->page->rows;

    memset(importances, 0, count * sizeof *importances);
    for (uint32_t output = 0; output < loss->outputs; output++) {
        inputs in = inputs_of(loss, rows, output);

        if (loss->formula == PGW_SQUARED_PAIRS)
            add_importances_of(PGW_SQUARED_PAIRS, in, count, importances);
        else if (loss->formula == PGW_LOGISTIC_PAIRS)
            add_importances_of(PGW_LOGISTIC_PAIRS, in, count, importances);
        else if (loss->formula == PGW_SCALED_PAIRS)
            add_importances_of(PGW_SCALED_PAIRS, in, count, importances);
        else if (loss->formula == PGW_STORED_PAIRS)
            add_importances_of(PGW_STORED_PAIRS, in, count, importances);
        else
            add_importances_of(PGW_SOFTMAX_PAIRS, in, count, importances);
    }
}

INLINE pgw_pair add_votes(pgw_formula formula, bool weighted, pgw_loss loss, inputs in,
                          const uint8_t *selected, size_t count)
{
    int64_t grad = 0;
    int64_t hess = 0;

    for (size_t i = 0; i < count; i++) {
        pgw_pair votes = votes_of(&loss, derive(formula, weighted, &in, i));
        int64_t mask = -(int64_t)(!selected || selected[i]);

        grad += votes.grad & mask;
        hess += votes.hess & mask;
    }
    return (pgw_pair){grad, hess};
}

INLINE pgw_pair add_votes_of(pgw_formula formula, const pgw_loss *loss, inputs in,
                             const pgw_page *page)
{
    if (page->selected)
        return in.weights ? add_votes(formula, true, *loss, in, page->selected, page->rows)
                          : add_votes(formula, false, *loss, in, page->selected, page->rows);
    return in.weights ? add_votes(formula, true, *loss, in, NULL, page->rows)
                      : add_votes(formula, false, *loss, in, NULL, page->rows);
}

static pgw_pair votes_of_rows(const pgw_loss *loss, const pgw_rows *rows, uint32_t output)
{
    inputs in = inputs_of(loss, rows, output);

    if (loss->formula == PGW_SQUARED_PAIRS)
        return add_votes_of(PGW_SQUARED_PAIRS, loss, in, rows->page);
    if (loss->formula == PGW_LOGISTIC_PAIRS)
        return add_votes_of(PGW_LOGISTIC_PAIRS, loss, in, rows->page);
    if (loss->formula == PGW_SCALED_PAIRS)
        return add_votes_of(PGW_SCALED_PAIRS, loss, in, rows->page);
    if (loss->formula == PGW_STORED_PAIRS)
        return add_votes_of(PGW_STORED_PAIRS, loss, in, rows->page);
    return add_votes_of(PGW_SOFTMAX_PAIRS, loss, in, rows->page);
}

static void count_exponents(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                            uint64_t *counts)
{
    inputs in = inputs_of(loss, rows, output);

    for (uint32_t row = 0; row < rows->page->rows; row++) {
        if (!pgw_is_selected(rows->page->selected, row))
            continue;

        pgw_derivatives d = derive(loss->formula, in.weights, &in, row);

        counts[size_class(d.grad)]++;
        counts[PGW_EXPONENTS + size_class(d.hess)]++;
    }
}

static void store_counts(float max_delta_step, const pgw_rows *rows, float *restrict gradients,
                         float *restrict hessians)
{
    for (size_t i = 0, count = rows->page->rows; i < count; i++) {
        pgw_derivatives d = derive_count(max_delta_step, rows->labels[i], rows->margins[i]);

        gradients[i] = (float)d.grad;
        hessians[i] = (float)d.hess;
    }
}

static void store_times(pgw_aft aft, const pgw_rows *rows)
{
    const pgw_page *page = rows->page;
    const float *lower = pgw_bounds_or_labels(page->lower_bounds, page->labels);
    const float *upper = pgw_bounds_or_labels(page->upper_bounds, page->labels);

    for (uint32_t row = 0; row < page->rows; row++) {
        if (!pgw_is_selected(page->selected, row))
            continue;

        pgw_derivatives d = pgw_aft_derivatives(aft, lower[row], upper[row], rows->margins[row]);

        rows->gradients[row] = (float)d.grad;
        rows->hessians[row] = (float)d.hess;
    }
}

static void store(const pgw_loss *loss, const pgw_rows *rows)
{
    if (loss->objective == PGW_POISSON)
        store_counts(loss->parameters.max_delta_step, rows, rows->gradients, rows->hessians);
    else
        store_times(loss->parameters.aft, rows);
}

static void normalize(const pgw_rows *rows, uint32_t outputs)
{
    size_t count = rows->page->rows;
    float *restrict peaks = rows->peaks;
    float *restrict sums = rows->sums;

    memcpy(peaks, rows->margins, count * sizeof *peaks);
    memset(sums, 0, count * sizeof *sums);
    for (const float *margins = rows->margins; margins < rows->margins + outputs * rows->stride;
         margins += rows->stride)
        for (size_t i = 0; i < count; i++)
            peaks[i] = margins[i] > peaks[i] ? margins[i] : peaks[i];
    for (const float *margins = rows->margins; margins < rows->margins + outputs * rows->stride;
         margins += rows->stride)
        for (size_t i = 0; i < count; i++)
            sums[i] += pgw_exp(margins[i] - peaks[i]);
}

INLINE int32_t node_at(const void *nodes, uint32_t node_bytes, size_t i)
{
    if (node_bytes == 1)
        return ((const uint8_t *)nodes)[i];
    return node_bytes == 2 ? ((const uint16_t *)nodes)[i] : ((const int32_t *)nodes)[i];
}

static void look_up(const void *nodes, uint32_t node_bytes, uint32_t count, const uint32_t *table,
                    const float *sample, uint32_t *restrict targets)
{
    if (node_bytes == 1)
        for (size_t i = 0; i < count; i++)
            targets[i] = table[node_at(nodes, 1, i)];
    else
        for (size_t i = 0; i < count; i++)
            targets[i] = table[node_at(nodes, node_bytes, i)];
    for (size_t i = 0; sample && i < count; i++)
        targets[i] = sample[i] > 0 ? targets[i] : PGW_NONE;
}

static void add_leaves(const void *nodes, uint32_t node_bytes, uint32_t count, const float *values,
                       float *restrict margins)
{
    if (node_bytes == 1)
        for (size_t i = 0; i < count; i++)
            margins[i] += values[node_at(nodes, 1, i)];
    else
        for (size_t i = 0; i < count; i++)
            margins[i] += values[node_at(nodes, node_bytes, i)];
}

static void draw(const pgw_rows *rows, uint64_t seed, float share, float threshold,
                 float *restrict sample)
{
    size_t count = rows->page->rows;
    uint64_t base_row = rows->page->base_row;

    for (size_t i = 0; i < count; i++)
        sample[i] = draw_row(seed, base_row + i, share, threshold, sample[i]);
    for (size_t i = 0; rows->weights && i < count; i++)
        sample[i] = weigh_drawn(sample[i], rows->weights[i]);
}

#define PASTE(prefix, isa) prefix##isa
#define FOR_ISA(prefix, isa) PASTE(prefix, isa)

const pgw_row_kernels FOR_ISA(pgw_rows_, PGW_ISA) = {
    pairs_of_rows, importances_of_rows, normalize,       look_up, add_leaves, draw,
    store,         votes_of_rows,       count_exponents,
};
