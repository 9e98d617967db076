/* Lays arrays end to end in one reservation of the device's memory. */
#ifndef PGW_BOOST_BACKEND_CUDA_LAYOUT_H
#define PGW_BOOST_BACKEND_CUDA_LAYOUT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

typedef struct pgw_cuda_layout {
    uint8_t *memory; /* NULL while they are only measured */
    uint64_t bytes;
} pgw_cuda_layout;

static inline void *pgw_lay(pgw_cuda_layout *self, uint64_t count, uint64_t size)
{
    uint64_t start = self->bytes;

    self->bytes += roundup(count * size, 256);
    return self->memory && count > 0 ? self->memory + start : NULL;
}

#endif
