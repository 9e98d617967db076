/* What may be evicted, by rank: the host's frames, and the device's replicas. See residency.c. */
#ifndef PGW_PAGER_RANKS_H
#define PGW_PAGER_RANKS_H

#include "base/common.h"

#define PGW_RANKS 256

/* From 1, the best, to PGW_RANKS. */
static inline uint32_t pgw_rank_of(uint64_t page)
{
    return 1 + (uint32_t)((page * UINT64_C(0x9e3779b97f4a7c15)) >> 56);
}

typedef struct pgw_ranked_item {
    void *owner;
    struct pgw_ranked_item *newer;
    struct pgw_ranked_item *older;
} pgw_ranked_item;

/* List 0 is for what was fetched early, and list r for the others of rank r. Zeroed is empty. */
typedef struct pgw_standings {
    pgw_ranked_item *lists[PGW_RANKS + 1]; /* newest first */
    uint32_t worst;                        /* no list above this one has an item */
} pgw_standings;

static inline void pgw_standings_add(pgw_standings *ranks, uint32_t list, pgw_ranked_item *item,
                                     void *owner)
{
    *item = (pgw_ranked_item){owner, NULL, ranks->lists[list]};
    if (item->older)
        item->older->newer = item;
    ranks->lists[list] = item;
    ranks->worst = MAX(ranks->worst, list);
}

static inline void pgw_standings_remove(pgw_standings *ranks, uint32_t list,
                                        const pgw_ranked_item *item)
{
    *(item->newer ? &item->newer->older : &ranks->lists[list]) = item->older;
    if (item->older)
        item->older->newer = item->newer;
}

/* The owner of the newest item in the worst list, which is then `ranks->worst`; or NULL. */
static inline void *pgw_standings_worst(pgw_standings *ranks)
{
    while (ranks->worst > 0 && !ranks->lists[ranks->worst])
        ranks->worst--;
    return ranks->lists[ranks->worst] ? ranks->lists[ranks->worst]->owner : NULL;
}

#endif
