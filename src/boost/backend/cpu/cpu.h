/*
 * The back end that works on the host's threads. Besides summing histograms, it has two short cuts,
 * neither of which changes a tree: small_nodes.h, and gain_bounds.h for wide sparse tables.
 *
 * It keeps the invariants of backend.h.
 */
#ifndef PGW_BOOST_BACKEND_CPU_CPU_H
#define PGW_BOOST_BACKEND_CPU_CPU_H

#include "backend/backend.h"

extern const pgw_backend_table pgw_cpu_backend;

/* Takes the arena. The histogrammer stays the caller's, and serves one window at a time. */
PGW_CHECKED pgw_status pgw_cpu_provide(pgw_backend *backend, pgw_histogrammer *histogrammer,
                                       uint64_t arena_slots, pgw_error *error);

#endif
