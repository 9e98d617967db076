#include "pages/output.h"

#include <inttypes.h>

static const char what[] = "making a page";

pgw_status pgw_check_page_bytes(uint64_t size, pgw_error *error)
{
    if (size > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "a page would take over %" PRIu64 " MiB: give it fewer rows",
                        PGW_PAGE_BYTES_MAX / MIB);
    return PGW_OK;
}

pgw_status pgw_output_begin(pgw_output *output, pgw_engine *engine, uint32_t blocks,
                            pgw_error *error)
{
    *output = (pgw_output){engine, output->bytes, .sizes = output->sizes};
    return pgw_grow(engine, &output->sizes, blocks, sizeof(uint32_t), what, error);
}

pgw_status pgw_output_extend(pgw_output *output, uint64_t size, uint8_t **bytes, pgw_error *error)
{
    uint64_t padded = round_up(output->size + size, 64);

    PGW_TRY(pgw_check_page_bytes(padded, error));
    PGW_TRY(pgw_grow(output->engine, &output->bytes, padded, 1, what, error));
    *bytes = output->bytes + output->size;
    output->size += size;
    return PGW_OK;
}

pgw_status pgw_output_append(pgw_output *output, const void *source, uint64_t size,
                             pgw_error *error)
{
    uint8_t *bytes;

    PGW_TRY(pgw_output_extend(output, size, &bytes, error));
    if (source)
        memcpy(bytes, source, size);
    else
        memset(bytes, 0, size);
    return PGW_OK;
}

pgw_status pgw_output_pad(pgw_output *output, pgw_error *error)
{
    return pgw_output_append(output, NULL, round_up(output->size, 64) - output->size, error);
}

pgw_status pgw_output_end_block(pgw_output *output, pgw_error *error)
{
    output->sizes[output->block++] = pgw_output_offset(output);
    PGW_TRY(pgw_output_pad(output, error));
    output->block_start = output->size;
    return PGW_OK;
}

pgw_status pgw_output_add_block(pgw_output *output, uint64_t size, uint8_t **block,
                                pgw_error *error)
{
    uint64_t start = output->size;

    PGW_TRY(pgw_output_append(output, NULL, size, error));
    PGW_TRY(pgw_output_end_block(output, error));
    *block = output->bytes + start;
    return PGW_OK;
}

void pgw_output_clear(pgw_output *output)
{
    pgw_free(output->bytes);
    pgw_free(output->sizes);
    *output = (pgw_output){0};
}

void pgw_locate_blocks(uint8_t *bytes, const uint32_t *sizes, uint32_t count, uint8_t **blocks)
{
    for (uint32_t i = 0; i < count; i++) {
        blocks[i] = bytes;
        bytes += round_up(sizes[i], 64);
    }
}
