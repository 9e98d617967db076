/* Copies between frames and replicas, and the pins that hold the frames meanwhile. */
#ifndef PGW_PAGER_MOVES_H
#define PGW_PAGER_MOVES_H

#include "pager/pool.h"
#include "pager/timers.h"

/* A copy that may not have run yet. */
typedef struct pgw_move {
    pgw_pin pin;
    pgw_release_hint hint;
    uint64_t ticket;
    uint64_t size;
    struct pgw_move *next;
    uint8_t *blocks[];
} pgw_move;

void pgw_moves_open(pgw_tier *tier);

/* It stays locked as a spare, so later reads land in it. Unlocked, it is only slower to copy. */
void pgw_lock_buffer(pgw_tier *tier, pgw_buffer *buffer);

/* Pins a page on the host. Behind the move's blocks is room for as many more. */
PGW_CHECKED pgw_status pgw_create_move(pgw_store *store, uint64_t page, pgw_release_hint hint,
                                       pgw_move **move, pgw_error *error);
void pgw_move_replica(pgw_tier *tier, pgw_move *move, pgw_replica *replica, bool uploading);

/* Has a move end once what is now queued among the copies has run. */
void pgw_queue_move(pgw_tier *tier, pgw_move *move);

/* Ends the moves that have run, after waiting for those up to `ticket`, or for those of a page. */
void pgw_end_moves(pgw_tier *tier, uint64_t ticket);
void pgw_end_moves_of(pgw_tier *tier, const pgw_store *store, uint64_t page);

#endif
