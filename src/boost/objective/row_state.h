/* The values that the booster keeps for each row of a page, and how they are laid out. */
#ifndef PGW_BOOST_ROW_STATE_H
#define PGW_BOOST_ROW_STATE_H

#include <pagewood/pages.h>

/* The row states of a pass. */
enum {
    PGW_STATE_MARGINS,
    PGW_STATE_NODES,
    PGW_STATE_GRADIENTS, /* every output's gradients, and then their hessians */
    PGW_STATE_WEIGHTS    /* in the copy of a sample by gradient; 0 for a row that is left out */
};

PGW_ANYWHERE uint64_t pgw_padded(uint64_t rows)
{
    return (rows + 63) / 64 * 64;
}

/* A page's rows, as training sees them. Each output has its own array, `stride` rows apart. */
typedef struct pgw_rows {
    const pgw_page *page;
    size_t stride;
    const float *labels;
    const float *weights; /* NULL: all are 1 */
    bool thinned;         /* the weights are the round's sample: a row with 0 is left out */
    float *margins;
    uint8_t *nodes;
    float *peaks;     /* for softmax: each row's highest margin, */
    float *sums;      /* and its sum of exp(margin - peak) */
    float *gradients; /* these two only for stored gradients, which need no labels or margins */
    float *hessians;
} pgw_rows;

#endif
