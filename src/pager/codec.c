/* Blocks as the file has them: checksums, and compression where it pays. */
#include "pager/frame.h"

#include <inttypes.h>
#include <lz4.h>

/*
 * A core decodes typical data more slowly than an NVMe disk reads it, so a block is kept in lz4
 * only when that leaves a sixth or less. Such blocks also decode several times faster.
 */
#define LZ4_RATIO_MIN 6
#define COMPRESSED_BYTES_MIN 4096
#define LZ4_SAMPLE_BYTES 8192

/* The first byte of a block that is stored in less than its size. */
enum {
    METHOD_LZ4 = 1,
    METHOD_TWO_WORDS, /* as binary labels are: the two 32-bit words, and a bit for each of the
                         block's */
};

#define TWO_WORDS_HEAD (1 + 2 * sizeof(uint32_t))

static pgw_status damaged(const pgw_frame *frame, const char *cause, pgw_error *error)
{
    const char *remedy = frame->store->remedy;

    return PGW_FAIL(error, PGW_ERR_DAMAGED, "%s is damaged: page %" PRIu64 " %s%s%s",
                    frame->store->path, frame->page, cause, remedy ? "; " : "",
                    remedy ? remedy : "");
}

static uint64_t two_words_bytes(uint32_t size)
{
    return TWO_WORDS_HEAD + divide_up(size / sizeof(uint32_t), 8);
}

static void expand_two_words(const uint8_t *stored, size_t count, uint32_t *words)
{
    const uint8_t *bits = stored + TWO_WORDS_HEAD;
    uint32_t pair[2];
    uint32_t fours[16][4];
    size_t done = 0;

    memcpy(pair, stored + 1, sizeof pair);
    for (uint32_t i = 0; i < 64; i++)
        fours[i / 4][i % 4] = pair[i / 4 >> i % 4 & 1];
    for (; done + 8 <= count; done += 8) {
        memcpy(words + done, fours[bits[done / 8] & 15], sizeof *fours);
        memcpy(words + done + 4, fours[bits[done / 8] >> 4], sizeof *fours);
    }
    for (; done < count; done++)
        words[done] = pair[bits[done / 8] >> done % 8 & 1];
}

static bool decode(const pgw_block *block, const uint8_t *stored, uint8_t *bytes)
{
    if (block->stored_size == block->size) {
        memcpy(bytes, stored, block->size);
        return true;
    }
    if (*stored == METHOD_LZ4)
        return LZ4_decompress_safe((const char *)stored + 1, (char *)bytes,
                                   (int)block->stored_size - 1,
                                   (int)block->size) == (int)block->size;
    if (*stored != METHOD_TWO_WORDS || block->size % sizeof(uint32_t) != 0 ||
        block->stored_size != two_words_bytes(block->size))
        return false;
    expand_two_words(stored, block->size / sizeof(uint32_t), (uint32_t *)bytes);
    return true;
}

pgw_status pgw_frame_check(pgw_frame *frame, pgw_error *error)
{
    const pgw_store *store = frame->store;
    uint64_t first = frame->page * store->blocks_per_page + frame->first_block;
    uint64_t file_offset = store->blocks[first].offset / PGW_IO_ALIGN * PGW_IO_ALIGN;

    if (frame->read_result == PGW_IO_TRUNCATED)
        return damaged(frame, "lies past the end of the file", error);
    if (frame->read_result)
        return PGW_FAIL_ERRNO(error, frame->read_result, "cannot read page %" PRIu64 " of %s",
                              frame->page, store->path);

    for (uint32_t i = 0; i < frame->block_count; i++) {
        const pgw_block *block = &store->blocks[first + i];
        uint32_t number = frame->first_block + i;
        uint8_t *bytes = store->slots[first + i].bytes;
        const uint8_t *stored =
            frame->packed.size ? frame->packed.bytes + (block->offset - file_offset) : bytes;

        if (frame->from_disk &&
            pgw_block_checksum(block, stored, number + 1 == store->blocks_per_page) !=
                block->checksum)
            return damaged(frame, "fails its checksum", error);
        if (stored != bytes && !decode(block, stored, bytes))
            return damaged(frame, "cannot be decompressed", error);
        if (store->admit && !store->admit(store->context, frame->page, number, bytes, block->size))
            return damaged(frame, "is malformed", error);
    }
    return PGW_OK;
}

/* Whether the block is made of at most two 32-bit words, which `pair` then has. */
static bool find_two_words(const uint8_t *bytes, uint32_t size, uint32_t pair[2])
{
    const uint32_t *words = (const uint32_t *)bytes;
    size_t count = size / sizeof *words;
    size_t at = 0;

    if (size % sizeof *words != 0)
        return false;
    while (at + 1 < count && words[at] == words[0])
        at++;

    uint32_t first = pair[0] = words[0];
    uint32_t second = pair[1] = words[at];
    uint32_t others = 0;

    /* Noise is given up after one short run. */
    for (; at < count && !others; at += 256)
        for (size_t i = at; i < MIN(count, at + 256); i++)
            others |= (words[i] != first) & (words[i] != second);
    return !others;
}

/* lz4 is judged by a sample from the middle, so that noise costs next to nothing. */
static bool looks_compressible(const uint8_t *bytes, uint32_t size)
{
    char output[LZ4_SAMPLE_BYTES / 2];
    uint32_t sample = MIN(size, LZ4_SAMPLE_BYTES);
    uint32_t pair[2];

    return size >= COMPRESSED_BYTES_MIN &&
           (find_two_words(bytes, size, pair) ||
            LZ4_compress_default((const char *)bytes + (size - sample) / 2, output, (int)sample,
                                 (int)(sample * 2 / (2 * LZ4_RATIO_MIN - 1))) > 0);
}

/* Returns the stored size, or 0 if the block is better left as it is. */
static uint32_t compress(const uint8_t *bytes, uint32_t size, uint8_t *packed)
{
    const uint32_t *words = (const uint32_t *)bytes;
    uint32_t pair[2];

    /* lz4 does better on a constant. */
    if (!find_two_words(bytes, size, pair) || pair[0] == pair[1]) {
        int length = LZ4_compress_default((const char *)bytes, (char *)packed + 1, (int)size,
                                          (int)size / LZ4_RATIO_MIN);

        *packed = METHOD_LZ4;
        return length > 0 ? 1 + (uint32_t)length : 0;
    }
    *packed = METHOD_TWO_WORDS;
    memcpy(packed + 1, pair, sizeof pair);
    for (size_t first = 0, count = size / sizeof *words; first < count; first += 8) {
        uint32_t bits = 0;

        for (size_t i = 0; i < MIN(8, count - first); i++)
            bits |= (uint32_t)(words[first + i] != pair[0]) << i;
        packed[TWO_WORDS_HEAD + first / 8] = (uint8_t)bits;
    }
    return (uint32_t)two_words_bytes(size);
}

/* Copies or compresses a block into its place in `packed`, and settles its stored size. */
static void pack(pgw_block *block, const uint8_t *bytes, uint8_t *packed)
{
    uint32_t size =
        looks_compressible(bytes, block->size) ? compress(bytes, block->size, packed) : 0;

    if (size > 0)
        block->stored_size = size;
    else
        memcpy(packed, bytes, block->size);
}

/* Compression is optional: without memory for it, the page is stored as it is. */
static void obtain_packed(pgw_frame *draft, const uint32_t *sizes)
{
    pgw_pager *pager = draft->store->pager;
    const uint8_t *bytes = draft->memory.bytes;

    for (uint32_t i = 0; i < draft->store->blocks_per_page; i++) {
        if (looks_compressible(bytes, sizes[i])) {
            pthread_mutex_lock(&pager->lock);
            if (pgw_pager_obtain(pager, draft->memory.size, true, &draft->packed, NULL) != PGW_OK)
                draft->packed = (pgw_buffer){0};
            pthread_mutex_unlock(&pager->lock);
            return;
        }
        bytes += round_up(sizes[i], PGW_BLOCK_ALIGN);
    }
}

void pgw_draft_seal(pgw_frame *draft, const uint32_t *sizes)
{
    uint32_t count = draft->store->blocks_per_page;
    const uint8_t *bytes = draft->memory.bytes;
    uint64_t offset = 0;
    PGW_TRACE_SCOPE(pgw_store_engine(draft->store), "encode", -1);

    if (!pgw_store_in_memory(draft->store) && !draft->store->writes_late)
        obtain_packed(draft, sizes);

    uint8_t *stored = draft->packed.size ? draft->packed.bytes : draft->memory.bytes;

    for (uint32_t i = 0; i < count; i++) {
        pgw_block *block = &draft->index[i];

        *block = (pgw_block){.offset = offset, .stored_size = sizes[i], .size = sizes[i]};
        if (draft->packed.size)
            pack(block, bytes, stored + offset);
        offset = pgw_block_end(block, i + 1 == count);
        memset(stored + block->offset + block->stored_size, 0,
               offset - block->offset - block->stored_size);
        if (!draft->store->writes_late)
            block->checksum = pgw_block_checksum(block, stored + block->offset, i + 1 == count);
        bytes += round_up(sizes[i], PGW_BLOCK_ALIGN);
    }
}
