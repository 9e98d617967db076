/* The tests that spare a search most of its sums, written for the compiler to vectorise. */
#include "tree/search.h"

#include <pagewood/plumbing.h>

#define CHUNK_BINS 256

typedef int64_t pair_vector __attribute__((vector_size(16), may_alias));

static inline double to_double(int64_t value)
{
#if defined(__AVX2__) && !defined(__AVX512DQ__)
    /* There is no instruction for it. Each half goes into the low bits of a large double. */
    uint64_t bits[] = {((uint64_t)value >> 32) ^ UINT64_C(0x4530000080000000),
                       ((uint64_t)value & UINT32_MAX) | UINT64_C(0x4330000000000000)};
    double high, low;

    memcpy(&high, &bits[0], sizeof high);
    memcpy(&low, &bits[1], sizeof low);
    return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
#else
    return (double)value;
#endif
}

/* Moves the bins one after another to `*left`, but stops early at a chunk that has a chance. */
static bool has_chance(const pgw_search *search, const pgw_pair *sums, uint32_t count,
                       pgw_pair *left)
{
    const pgw_score_bar bar = pgw_score_bar_of(search);
    const pgw_pair total = search->total;
    pair_vector moved = {left->grad, left->hess};
    _Alignas(64) pgw_pair sides[CHUNK_BINS];

    for (size_t done = 0; done < count; done += CHUNK_BINS) {
        size_t bins = MIN(CHUNK_BINS, count - done);
        int64_t chances = 0;

#pragma GCC unroll 4
        for (size_t i = 0; i < bins; i++)
            *(pair_vector *)&sides[i] = moved += *(const pair_vector *)&sums[done + i];
        for (size_t i = 0; i < bins; i++)
            chances += !pgw_is_hopeless(bar, to_double(sides[i].grad), to_double(sides[i].hess),
                                        to_double(total.grad - sides[i].grad),
                                        to_double(total.hess - sides[i].hess));
        if (chances)
            return true;
    }
    *left = (pgw_pair){moved[0], moved[1]};
    return false;
}

static bool may_split(const pgw_search *search, const pgw_pair *sums, uint32_t count)
{
    pgw_pair present = {0};

    if (has_chance(search, sums, count, &present))
        return true;

    pgw_pair missing = pgw_pair_subtract(search->total, present);

    return (missing.grad | missing.hess) != 0 && has_chance(search, sums, count, &missing);
}

/* With no division. Alpha and clipping only bring a weight nearer to 0. */
static uint64_t may_rank(const pgw_search *search, const pgw_pair *sums, pgw_category_prior prior,
                         double sign, double limit)
{
    const pgw_score_bar units = pgw_score_bar_of(search);
    const double grad_unit = -sign * units.grad_unit;
    const double lambda = units.lambda + prior.hess * units.hess_unit;
    const double lenient = limit * (1 - 1e-9);
    union {
        uint8_t bytes[64];
        uint64_t words[8];
    } flags;
    uint64_t bits = 0;

    for (size_t i = 0; i < 64; i++) {
        double hess = to_double(sums[i].hess);
        double excess = to_double(sums[i].grad) - prior.mean * hess;

        flags.bytes[i] = !(excess * grad_unit >= lenient * (hess * units.hess_unit + lambda)) &
                         ((sums[i].grad | sums[i].hess) != 0);
    }
    /* The product gathers the lowest bit of each byte in its top byte. */
    for (size_t i = 0; i < 8; i++)
        bits |= flags.words[i] * UINT64_C(0x0102040810204080) >> 56 << 8 * i;
    return bits;
}

/*
 * With d a category's smoothed excess and h its hessian, let C be the sum of d^2 / h. A list whose
 * hessian is P then scores at most G^2 / H + C H / (H - P), as in gain_bounds.h. And d^2 / h is the
 * excess squared times h / (h + prior)^2, of which two bounds take no division.
 */
static bool may_list(const pgw_search *search, const pgw_pair *sums, uint32_t count,
                     pgw_category_prior prior, uint32_t most)
{
    const pgw_split_rules *rules = search->rules;
    const double total = (double)search->total.hess;
    const double peak = prior.hess / 4;
    double sum = 0;
    int64_t heaviest = 0;

#pragma omp simd reduction(+ : sum) reduction(max : heaviest)
    for (size_t i = 0; i < count; i++) {
        double hess = to_double(sums[i].hess);
        double excess = to_double(sums[i].grad) - prior.mean * hess;

        sum += excess * excess * (hess < peak ? hess : peak);
        heaviest = sums[i].hess > heaviest ? sums[i].hess : heaviest;
    }

    double rest = total - (double)most * (double)heaviest;
    double score = prior.mean * prior.mean * total + sum / prior.hess / prior.hess * total / rest;

    return !(rest > 0 &&
             score * rules->grad_unit * rules->grad_unit / rules->hess_unit <= search->bar);
}

const pgw_search_kernels PGW_FOR_ISA(pgw_search_) = {may_split, may_rank, may_list};
