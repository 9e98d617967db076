/*
 * Adding up the ranks' sums. Each rank searches the same histograms, and so makes the same splits.
 *
 * Only what a search will read travels: not a derived node's sums, a feature that the tree has not
 * drawn or screening has ruled out, or a scratch slot. Where most slots are likely to be empty, the
 * ranks first find those that any of them has filled, at a few bits a slot.
 *
 * Sums are queued by their addresses and go a batch at a time, so the memory is fixed. What is
 * queued must depend only on what all ranks know.
 */
#ifndef PGW_BOOST_BACKEND_EXCHANGE_H
#define PGW_BOOST_BACKEND_EXCHANGE_H

#include "backend/backend.h"

/* Fixed memory, which only a process with peers has. */
typedef struct pgw_exchange pgw_exchange;

uint64_t pgw_exchange_bytes(const pgw_config *config);
void pgw_exchange_start(pgw_exchange *self, const pgw_backend *backend);

/* Adds up what a pass has summed: the histograms, and the totals of roots. */
PGW_CHECKED pgw_status pgw_exchange_sums(pgw_exchange *self, const pgw_node_batch *batch,
                                         pgw_error *error);

/* Flags the features that any rank has, and adds up their bounds, one to an open node. */
PGW_CHECKED pgw_status pgw_exchange_bounds(pgw_exchange *self, bool *features, uint64_t *bounds,
                                           pgw_error *error);

#endif
