/* A page that is being made: blocks end to end, each padded with zeros to a multiple of 64. */
#ifndef PGW_PAGES_OUTPUT_H
#define PGW_PAGES_OUTPUT_H

#include "base/engine.h"

/* Zeroed is empty, and its memory is reused. */
typedef struct pgw_output {
    pgw_engine *engine;
    uint8_t *bytes;
    uint32_t *sizes; /* of the blocks, without their padding */
    uint64_t size;
    uint32_t block;       /* the one being made */
    uint64_t block_start; /* in bytes */
} pgw_output;

/* Refuses a page that is too large for its 32-bit offsets, and for a cache. */
PGW_CHECKED pgw_status pgw_check_page_bytes(uint64_t size, pgw_error *error);

PGW_CHECKED pgw_status pgw_output_begin(pgw_output *output, pgw_engine *engine, uint32_t blocks,
                                        pgw_error *error);

/* Lengthens the block by `size` bytes for the caller to write. Earlier bytes may move. */
PGW_CHECKED pgw_status pgw_output_extend(pgw_output *output, uint64_t size, uint8_t **bytes,
                                         pgw_error *error);

/* Appends `size` bytes from `source`, or zeros if that is NULL. */
PGW_CHECKED pgw_status pgw_output_append(pgw_output *output, const void *source, uint64_t size,
                                         pgw_error *error);

/* Appends zeros up to a multiple of 64. */
PGW_CHECKED pgw_status pgw_output_pad(pgw_output *output, pgw_error *error);
PGW_CHECKED pgw_status pgw_output_end_block(pgw_output *output, pgw_error *error);

/* Adds a whole block of zeros, for the caller to fill in. */
PGW_CHECKED pgw_status pgw_output_add_block(pgw_output *output, uint64_t size, uint8_t **block,
                                            pgw_error *error);
void pgw_output_clear(pgw_output *output);

/* The bytes so far of the block that is being made. */
static inline uint32_t pgw_output_offset(const pgw_output *output)
{
    return (uint32_t)(output->size - output->block_start);
}

/* Points `blocks` at the first `count` blocks of a page with these `bytes` and `sizes`. */
void pgw_locate_blocks(uint8_t *bytes, const uint32_t *sizes, uint32_t count, uint8_t **blocks);

#endif
