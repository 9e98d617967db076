/*
 * Buffers for pages. Each can be unmapped alone, so what is given back really leaves the process
 * and nothing fragments. Freed buffers are kept as spares, still charged, because faulting in
 * fresh memory is slower than the disk. The pager's lock guards the pool.
 */
#ifndef PGW_PAGER_POOL_H
#define PGW_PAGER_POOL_H

#include "base/engine.h"

#define PGW_SPARES_MAX 256
#define PGW_FRAME_BYTES 320

typedef struct pgw_buffer {
    uint8_t *bytes;
    uint64_t size; /* a multiple of PGW_IO_ALIGN; 0 for no buffer */
    bool locked;   /* for the device's copies, until it is resized or unmapped */
} pgw_buffer;

typedef struct pgw_pool {
    pgw_engine *engine;
    pgw_buffer spares[PGW_SPARES_MAX]; /* oldest first */
    uint32_t spare_count;
    uint64_t spare_bytes;
    pgw_buffer arena; /* mapped, but not yet given out or charged */
} pgw_pool;

/* What a buffer costs the budget. The extra covers the frame that describes it. */
static inline uint64_t pgw_buffer_charge(uint64_t size)
{
    return size ? size + PGW_FRAME_BYTES : 0;
}

/*
 * Gives a buffer with unspecified contents. Returns PGW_ERR_BUDGET if neither a spare nor the
 * budget plus `overdraft` can provide it as things stand, and PGW_ERR_MEMORY if the system cannot.
 */
PGW_CHECKED pgw_status pgw_pool_take(pgw_pool *pool, uint64_t size, uint64_t overdraft,
                                     pgw_buffer *buffer);

/* Makes the buffer, if any, a spare. */
void pgw_pool_give(pgw_pool *pool, pgw_buffer *buffer);

/* Returns the oldest spare to the system and the budget; false if there is none. */
bool pgw_pool_trim(pgw_pool *pool);

void pgw_pool_close_arena(pgw_pool *pool);

#endif
