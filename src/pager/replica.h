/* The device's budget, and the replicas that take what callers leave of it. */
#ifndef PGW_PAGER_REPLICA_H
#define PGW_PAGER_REPLICA_H

#include "pager/moves.h"

#define PGW_DEVICE_ALIGN 512 /* as the runtime rounds sizes */

void pgw_replicas_open(pgw_tier *tier);
void pgw_device_store_close(pgw_store *store);

/* What eviction can give back, and what it cannot. */
uint64_t pgw_tier_evictable_bytes(const pgw_tier *tier);
uint64_t pgw_tier_committed_bytes(const pgw_tier *tier);

static inline uint64_t pgw_tier_available_bytes(const pgw_tier *tier)
{
    return tier->budget_bytes - MIN(pgw_tier_committed_bytes(tier), tier->budget_bytes);
}

/* Takes memory in the order of the copies, evicting as needed. */
PGW_CHECKED pgw_status pgw_tier_obtain(pgw_tier *tier, uint64_t size, bool urgent, const char *what,
                                       void **memory, pgw_error *error);
void pgw_tier_give(pgw_tier *tier, void *memory, uint64_t size);

void pgw_count_download(pgw_tier *tier, uint64_t bytes);

pgw_replica *pgw_replica_find(const pgw_store *store, uint64_t page);

/* Makes a replica that has no pin, and no contents yet. */
PGW_CHECKED pgw_status pgw_replica_create(pgw_store *store, uint64_t page, bool urgent,
                                          bool awaited, pgw_replica **replica, pgw_error *error);

/* Makes one that has a pin, and that no one else can find. */
PGW_CHECKED pgw_status pgw_replica_create_private(pgw_store *store, uint64_t page, bool urgent,
                                                  pgw_replica **replica, pgw_error *error);

/* Starts to copy a dirty replica to the host, and leaves it clean. */
PGW_CHECKED pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error);

/* Takes the replica out of its device store, whatever it holds. */
void pgw_replica_discard(pgw_replica *replica);

#endif
