/* Loops over rows, written for the compiler to vectorise; see rows.h. */
#include "rows/row_math.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

/* A loop over the derivatives of one output. */
typedef struct row_loop {
    enum {
        MAKE_PAIRS,
        ADD_IMPORTANCES,
        VOTE,
        VOTE_SELECTED
    } job;
    pgw_loss loss;
    pgw_gradient_inputs in;
    size_t count;
    const uint8_t *selected;
    double hessian_part;
} row_loop;

/* Returns the votes, if those are its job. The other jobs write to one of the arrays. */
PGW_KERNEL_INLINE pgw_pair run_loop(uint32_t formula, bool weighted, bool scaled, row_loop loop,
                                    pgw_pair *restrict pairs, float *restrict importances)
{
    int64_t grad_votes = 0;
    int64_t hess_votes = 0;

    for (size_t i = 0; i < loop.count; i++) {
        pgw_derivatives d =
            pgw_row_derivatives(formula, weighted, scaled, &loop.loss.parameters, &loop.in, i);

        if (loop.job == MAKE_PAIRS) {
            pgw_pair pair = to_fixed_point(&loop.loss, d);

            /* A store of the whole struct would not vectorise. */
            pairs[i].grad = pair.grad;
            pairs[i].hess = pair.hess;
        } else if (loop.job == ADD_IMPORTANCES) {
            importances[i] = add_importance(importances[i], d, loop.hessian_part);
        } else {
            pgw_pair votes = votes_of(&loop.loss, d);
            int64_t mask = -(int64_t)(loop.job == VOTE || loop.selected[i]);

            grad_votes += votes.grad & mask;
            hess_votes += votes.hess & mask;
        }
    }
    return (pgw_pair){grad_votes, hess_votes};
}

PGW_KERNEL_INLINE pgw_pair run_for_weights(uint32_t formula, row_loop loop, pgw_pair *pairs,
                                           float *importances)
{
    if (formula != PGW_READ_STORED && loop.loss.parameters.scale_pos_weight != 1)
        return loop.in.weights ? run_loop(formula, true, true, loop, pairs, importances)
                               : run_loop(formula, false, true, loop, pairs, importances);
    return loop.in.weights ? run_loop(formula, true, false, loop, pairs, importances)
                           : run_loop(formula, false, false, loop, pairs, importances);
}

#define LOOP_CASE(name)                                                                            \
    case PGW_FORMULA_##name:                                                                       \
        return run_for_weights(PGW_FORMULA_##name, loop, pairs, importances);

/* Each caller's job is a constant, so it gets a loop for each objective and kind of weight. */
PGW_KERNEL_INLINE pgw_pair run_specialized(row_loop loop, pgw_pair *pairs, float *importances)
{
    switch (pgw_pass_formula(&loop.loss)) {
        PGW_OBJECTIVE_TABLE(LOOP_CASE, PGW_OMIT, PGW_OMIT, PGW_OMIT)
    default:
        return run_for_weights(PGW_READ_STORED, loop, pairs, importances);
    }
}

/* The chosen values side by side: in place if they already are, or else in `room`. */
static const float *pick(const float *values, const uint32_t *numbers, size_t count,
                         float *restrict room)
{
    if (numbers[count - 1] - numbers[0] == count - 1)
        return values + numbers[0];

    size_t i = 0;

#ifdef __AVX512F__
    for (; i + 16 <= count; i += 16)
        _mm512_store_ps(room + i, _mm512_i32gather_ps(_mm512_loadu_si512(numbers + i), values, 4));
#endif
    for (; i < count; i++)
        room[i] = values[(int32_t)numbers[i]];
    return room;
}

static pgw_gradient_inputs inputs_of(const pgw_loss *loss, const pgw_rows *rows, uint32_t output)
{
    size_t start = output * rows->stride;

    if (loss->stored)
        return (pgw_gradient_inputs){.weights = rows->weights,
                                     .gradients = rows->gradients + start,
                                     .hessians = rows->hessians + start};
    return (pgw_gradient_inputs){rows->margins + start,
                                 rows->labels,
                                 rows->weights,
                                 rows->peaks,
                                 rows->sums,
                                 .output = (float)output,
                                 .smoothing =
                                     loss->smoothed ? loss->smoothing[output] : (pgw_smoothing){0}};
}

static void pairs_of_rows(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                          const uint32_t *numbers, uint32_t count, pgw_pair *pairs)
{
    _Alignas(64) float room[5][PGW_GRADIENT_ROWS];
    pgw_gradient_inputs in = inputs_of(loss, rows, output);

    in.weights = in.weights ? pick(in.weights, numbers, count, room[0]) : NULL;
    if (loss->stored) {
        in.gradients = pick(in.gradients, numbers, count, room[1]);
        in.hessians = pick(in.hessians, numbers, count, room[2]);
    } else {
        in.margins = pick(in.margins, numbers, count, room[1]);
        in.labels = pick(in.labels, numbers, count, room[2]);
    }
    if (loss->normalized) {
        in.peaks = pick(in.peaks, numbers, count, room[3]);
        in.sums = pick(in.sums, numbers, count, room[4]);
    }
    run_specialized((row_loop){MAKE_PAIRS, *loss, in, .count = count}, pairs, NULL);
}

static void importances_of_rows(const pgw_loss *loss, const pgw_rows *rows, double hessian_part,
                                float *importances)
{
    size_t count = rows->page->rows;

    memset(importances, 0, count * sizeof *importances);
    for (uint32_t output = 0; output < loss->outputs; output++) {
        pgw_gradient_inputs in = inputs_of(loss, rows, output);

        run_specialized((row_loop){ADD_IMPORTANCES, *loss, in, count, NULL, hessian_part}, NULL,
                        importances);
    }
}

static pgw_pair votes_of_rows(const pgw_loss *loss, const pgw_rows *rows, uint32_t output)
{
    pgw_gradient_inputs in = inputs_of(loss, rows, output);
    const pgw_page *page = rows->page;

    if (page->selected)
        return run_specialized(
            (row_loop){VOTE_SELECTED, *loss, in, page->rows, .selected = page->selected}, NULL,
            NULL);
    return run_specialized((row_loop){VOTE, *loss, in, .count = page->rows}, NULL, NULL);
}

static void count_exponents(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                            uint64_t *counts)
{
    pgw_gradient_inputs in = inputs_of(loss, rows, output);

    for (uint32_t row = 0; row < rows->page->rows; row++) {
        if (!pgw_is_selected(rows->page->selected, row))
            continue;

        pgw_derivatives d = pgw_derivatives_of(loss, &in, row);

        counts[size_class(d.grad)]++;
        counts[PGW_EXPONENTS + size_class(d.hess)]++;
    }
}

PGW_KERNEL_INLINE void store_rows(uint32_t formula, pgw_objective_parameters parameters,
                                  pgw_gradient_inputs in, size_t count, const uint8_t *selected,
                                  float *restrict gradients, float *restrict hessians)
{
    for (size_t i = 0; i < count; i++) {
        if (selected && !selected[i])
            continue;

        pgw_derivatives d = pgw_derivatives_to_store(formula, &parameters, &in, i);

        gradients[i] = (float)d.grad;
        hessians[i] = (float)d.hess;
    }
}

#define STORE_CASE(name)                                                                           \
    if (loss->formula == PGW_FORMULA_##name)                                                       \
        store_rows(PGW_FORMULA_##name, loss->parameters, in, page->rows,                           \
                   name##_objective.scalar ? page->selected : NULL, rows->gradients,               \
                   rows->hessians);

static void store(const pgw_loss *loss, const pgw_rows *rows)
{
    const pgw_page *page = rows->page;
    pgw_gradient_inputs in = {
        rows->margins, rows->labels,
        .lower_bounds = pgw_bounds_or_labels(page->lower_bounds, page->labels),
        .upper_bounds = pgw_bounds_or_labels(page->upper_bounds, page->labels)};

    PGW_OBJECTIVE_TABLE(PGW_OMIT, STORE_CASE, PGW_OMIT, PGW_OMIT)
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

PGW_KERNEL_INLINE int32_t node_at(const void *nodes, uint32_t node_bytes, size_t i)
{
    if (node_bytes == 1)
        return ((const uint8_t *)nodes)[i];
    return node_bytes == 2 ? ((const uint16_t *)nodes)[i] : ((const int32_t *)nodes)[i];
}

/*
 * Looks up whole vectors of one-byte nodes in a table of up to 128 words, which registers hold.
 * The words are stored, or else added as floats. Returns how many rows that came to.
 */
PGW_KERNEL_INLINE size_t permute(const uint8_t *nodes, size_t count, const void *table,
                                 uint32_t size, bool add, void *results)
{
    size_t done = 0;
#ifdef __AVX512F__
    _Alignas(64) float words[128] = {0};

    if (size > 128)
        return 0;
    memcpy(words, table, size * sizeof *words);
    for (const __m512 *parts = (const __m512 *)words; done + 16 <= count; done += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(nodes + done));
        __m512i at = _mm512_cvtepu8_epi32(bytes);
        __m512 found = _mm512_permutex2var_ps(parts[0], at, parts[1]);
        float *into = (float *)results + done;

        for (size_t i = 1; i < 4 && 32 * i < size; i++)
            found =
                _mm512_mask_mov_ps(found, _mm_cmpge_epu8_mask(bytes, _mm_set1_epi8((char)(32 * i))),
                                   _mm512_permutex2var_ps(parts[2 * i], at, parts[2 * i + 1]));
        _mm512_storeu_ps(into, add ? _mm512_add_ps(_mm512_loadu_ps(into), found) : found);
    }
#else
    (void)nodes, (void)count, (void)table, (void)size, (void)add, (void)results;
#endif
    return done;
}

static void look_up(const void *nodes, uint32_t node_bytes, uint32_t count, const uint32_t *table,
                    uint32_t size, const float *sample, uint32_t *restrict targets)
{
    if (node_bytes == 1)
        for (size_t i = permute(nodes, count, table, size, false, targets); i < count; i++)
            targets[i] = table[node_at(nodes, 1, i)];
    else
        for (size_t i = 0; i < count; i++)
            targets[i] = table[node_at(nodes, node_bytes, i)];
    for (size_t i = 0; sample && i < count; i++)
        targets[i] = sample[i] > 0 ? targets[i] : PGW_NONE;
}

static void add_leaves(const void *nodes, uint32_t node_bytes, uint32_t count, const float *values,
                       uint32_t size, float *restrict margins)
{
    if (node_bytes == 1)
        for (size_t i = permute(nodes, count, values, size, true, margins); i < count; i++)
            margins[i] += values[node_at(nodes, 1, i)];
    else
        for (size_t i = 0; i < count; i++)
            margins[i] += values[node_at(nodes, node_bytes, i)];
}

static void draw(const pgw_page *page, pgw_chances chances, float *restrict factors)
{
    size_t count = page->rows;
    uint64_t base_row = page->base_row;
    const uint64_t *numbers = page->row_numbers;

    if (numbers)
        for (size_t i = 0; i < count; i++)
            factors[i] = draw_row(chances, numbers[i], factors[i]);
    else
        for (size_t i = 0; i < count; i++)
            factors[i] = draw_row(chances, base_row + i, factors[i]);
}

const pgw_row_kernels PGW_FOR_ISA(pgw_rows_) = {
    pairs_of_rows, importances_of_rows, normalize,       look_up, add_leaves, draw,
    store,         votes_of_rows,       count_exponents,
};
