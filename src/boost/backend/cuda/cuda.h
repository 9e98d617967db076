/*
 * The back end that works on a GPU. Passes (passes.h) and searches (searcher.h) are queued on one
 * stream, and a level waits for it twice. All its arrays of fixed size lie in one reservation; as
 * on the host, whatever is left of the budget holds resident pages.
 *
 * It keeps the invariants of backend.h.
 */
#ifndef PGW_BOOST_BACKEND_CUDA_CUDA_H
#define PGW_BOOST_BACKEND_CUDA_CUDA_H

#include "backend/backend.h"

extern const pgw_backend_table pgw_cuda_backend;

/* What the device's budget decides. */
typedef struct pgw_cuda_sizes {
    uint64_t window_rows;
    uint64_t arena_slots;
    uint32_t queries;
    uint32_t searchers;
} pgw_cuda_sizes;

/* The least sizes, and beyond them their shares of `spare`, for one of so many models. */
pgw_cuda_sizes pgw_cuda_least_sizes(const pgw_config *config);
pgw_cuda_sizes pgw_cuda_share_out(const pgw_config *config, uint64_t spare, uint32_t models);

/* What it takes of the device with these sizes, pages and trees aside. */
uint64_t pgw_cuda_bytes(const pgw_config *config, pgw_cuda_sizes sizes);

/* The most that it takes for a round's trees, if they are no deeper than `depth`. */
uint64_t pgw_cuda_tree_bytes(const pgw_config *config, uint32_t depth);

/* Takes the memory, once the grower is started and the row store has these window_rows. */
PGW_CHECKED pgw_status pgw_cuda_provide(pgw_backend *backend, pgw_cuda_sizes sizes,
                                        pgw_error *error);

#endif
