/* What may be evicted, by priority: the host's frames, and the device's replicas. See residency.c.
 */
#ifndef PGW_PAGER_PRIORITY_H
#define PGW_PAGER_PRIORITY_H

#include "base/common.h"

#define PGW_PRIORITIES 256

/* From 1, the best, to PGW_PRIORITIES. */
static inline uint32_t pgw_priority_of(uint64_t page)
{
    return 1 + (uint32_t)((page * UINT64_C(0x9e3779b97f4a7c15)) >> 56);
}

typedef struct pgw_eviction_entry {
    void *owner;
    struct pgw_eviction_entry *newer;
    struct pgw_eviction_entry *older;
} pgw_eviction_entry;

/* List 0 is for what was fetched early, and list r for the others of priority r. Zeroed is empty.
 */
typedef struct pgw_eviction_lists {
    pgw_eviction_entry *lists[PGW_PRIORITIES + 1]; /* newest first */
    uint32_t worst;                                /* no list above this one has an item */
} pgw_eviction_lists;

static inline void pgw_eviction_add(pgw_eviction_lists *self, uint32_t list,
                                    pgw_eviction_entry *item, void *owner)
{
    *item = (pgw_eviction_entry){owner, NULL, self->lists[list]};
    if (item->older)
        item->older->newer = item;
    self->lists[list] = item;
    self->worst = MAX(self->worst, list);
}

static inline void pgw_eviction_remove(pgw_eviction_lists *self, uint32_t list,
                                       const pgw_eviction_entry *item)
{
    *(item->newer ? &item->newer->older : &self->lists[list]) = item->older;
    if (item->older)
        item->older->newer = item->newer;
}

/* The owner of the newest item in the worst list, which is then `self->worst`; or NULL. */
static inline void *pgw_eviction_worst(pgw_eviction_lists *self)
{
    while (self->worst > 0 && !self->lists[self->worst])
        self->worst--;
    return self->lists[self->worst] ? self->lists[self->worst]->owner : NULL;
}

#endif
