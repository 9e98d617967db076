/*
 * Bounding what a split on a feature can gain, in one pass and without its histogram.
 *
 * One side of any split has only rows in which the feature is present. Let a node's sums be G and
 * H, and over those rows let P be the sum of h, and C that of (g - h G / H)^2 / h. By the
 * Cauchy-Schwarz inequality, the two sides' scores come to at most G^2 / H + C H / (H - P); lambda,
 * alpha and clipping only lower them. To exceed G^2 / H by a lead of T therefore takes
 *
 *     C / T + P / H >= 1.
 *
 * The left side, the feature's gain bound, is a sum with a term for each row. With T the lead of
 * the node's best split so far, a feature whose bound is under 1 cannot win.
 */
#ifndef PGW_BOOST_BACKEND_CPU_GAIN_BOUNDS_H
#define PGW_BOOST_BACKEND_CPU_GAIN_BOUNDS_H

#include "backend/backend.h"

/* Entries of the back end's table. */
bool pgw_cpu_can_bound_gains(const pgw_backend *backend, uint64_t window_rows);
pgw_status pgw_cpu_bound_gains(pgw_backend *backend, const bool *features, pgw_error *error);

#endif
