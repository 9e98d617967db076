/* A budgeted set of strings, numbered in the order in which they were added. Zeroed is empty. */
#ifndef PGW_BASE_NAMES_H
#define PGW_BASE_NAMES_H

#include "base/engine.h"

typedef struct pgw_names {
    uint32_t count;
    uint32_t slot_mask;
    char *text;       /* the names, each ending in NUL */
    uint64_t *starts; /* count + 1 positions in text */
    uint32_t *slots;  /* open addressing: a name's number plus one, or 0 */
} pgw_names;

/* Gives the number of `name`, adding it if it is new. */
PGW_CHECKED pgw_status pgw_names_add(pgw_engine *engine, pgw_names *names, const char *name,
                                     size_t length, uint32_t *number, pgw_error *error);

/* The number of `name`, or UINT32_MAX. Threads may look up together while none adds. */
uint32_t pgw_names_find(const pgw_names *names, const char *name, size_t length);

/* Renumbers the names in byte order, and writes each one's old number to `old_numbers`. */
PGW_CHECKED pgw_status pgw_names_sort(pgw_engine *engine, pgw_names *names, uint32_t *old_numbers,
                                      pgw_error *error);

/* Completes a set that has only its `text`, of `size` bytes that end in NUL. */
PGW_CHECKED pgw_status pgw_names_index(pgw_engine *engine, pgw_names *names, uint64_t size,
                                       pgw_error *error);

uint64_t pgw_names_index_bytes(uint64_t count); /* that this adds */

void pgw_names_clear(pgw_names *names);

static inline const char *pgw_names_get(const pgw_names *names, uint32_t number)
{
    return names->text + names->starts[number];
}

static inline size_t pgw_names_length(const pgw_names *names, uint32_t number)
{
    return names->starts[number + 1] - names->starts[number] - 1;
}

static inline uint64_t pgw_names_text_bytes(const pgw_names *names)
{
    return names->count ? names->starts[names->count] : 0;
}

#endif
