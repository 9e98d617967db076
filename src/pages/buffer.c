#include "pages/buffer.h"

#include <inttypes.h>

#define PAGE_MIB_MAX UINT64_C(2047)

static const char what[] = "making a page";

pgw_status pgw_check_page_bytes(uint64_t size, pgw_error *error)
{
    if (size > PAGE_MIB_MAX * MIB)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "a page would take over %" PRIu64 " MiB: give it fewer rows", PAGE_MIB_MAX);
    return PGW_OK;
}

pgw_status pgw_buffer_begin(pgw_page_buffer *buffer, pgw_engine *engine, uint32_t blocks,
                            pgw_error *error)
{
    *buffer = (pgw_page_buffer){engine, buffer->bytes, .sizes = buffer->sizes};
    return pgw_grow(engine, &buffer->sizes, blocks, sizeof(uint32_t), what, error);
}

pgw_status pgw_buffer_extend(pgw_page_buffer *buffer, uint64_t size, uint8_t **bytes,
                             pgw_error *error)
{
    uint64_t padded = round_up(buffer->size + size, 64);

    PGW_TRY(pgw_check_page_bytes(padded, error));
    PGW_TRY(pgw_grow(buffer->engine, &buffer->bytes, padded, 1, what, error));
    *bytes = buffer->bytes + buffer->size;
    buffer->size += size;
    return PGW_OK;
}

pgw_status pgw_buffer_append(pgw_page_buffer *buffer, const void *source, uint64_t size,
                             pgw_error *error)
{
    uint8_t *bytes;

    PGW_TRY(pgw_buffer_extend(buffer, size, &bytes, error));
    if (source)
        memcpy(bytes, source, size);
    else
        memset(bytes, 0, size);
    return PGW_OK;
}

pgw_status pgw_buffer_end_block(pgw_page_buffer *buffer, pgw_error *error)
{
    buffer->sizes[buffer->block++] = pgw_buffer_offset(buffer);
    PGW_TRY(pgw_buffer_append(buffer, NULL, round_up(buffer->size, 64) - buffer->size, error));
    buffer->block_start = buffer->size;
    return PGW_OK;
}

pgw_status pgw_buffer_add_block(pgw_page_buffer *buffer, uint64_t size, uint8_t **block,
                                pgw_error *error)
{
    uint64_t start = buffer->size;

    PGW_TRY(pgw_buffer_append(buffer, NULL, size, error));
    PGW_TRY(pgw_buffer_end_block(buffer, error));
    *block = buffer->bytes + start;
    return PGW_OK;
}

void pgw_buffer_clear(pgw_page_buffer *buffer)
{
    pgw_free(buffer->bytes);
    pgw_free(buffer->sizes);
    *buffer = (pgw_page_buffer){0};
}

void pgw_locate_blocks(uint8_t *bytes, const uint32_t *sizes, uint32_t count, uint8_t **blocks)
{
    for (uint32_t i = 0; i < count; i++) {
        blocks[i] = bytes;
        bytes += round_up(sizes[i], 64);
    }
}
