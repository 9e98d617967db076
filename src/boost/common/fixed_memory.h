/*
 * The arrays whose size no budget changes. Each part of a trainer lists its own in a function
 * named _reserve, which is called twice: to measure them, so that a budget is refused before any
 * is taken, and then to take them. The part frees them.
 */
#ifndef PGW_BOOST_COMMON_FIXED_MEMORY_H
#define PGW_BOOST_COMMON_FIXED_MEMORY_H

#include <pagewood/plumbing.h>

typedef struct pgw_fixed_memory {
    pgw_engine *engine; /* NULL while they are only measured */
    pgw_error *error;
    pgw_status status; /* the first failure */
    uint64_t bytes;
} pgw_fixed_memory;

static inline void pgw_reserve(pgw_fixed_memory *self, void *pointer, uint64_t count, uint64_t size)
{
    self->bytes += count * size + (count * size < 8192 ? 128 : 8192);
    if (self->engine && self->status == PGW_OK)
        self->status = pgw_alloc(self->engine, pointer, count, size, "training", self->error);
}

#endif
