/*
 * What pgw_scratch_write is given is stored in blocks, each with a checksum. Callers see only the
 * payloads, end to end. Blocks are small because a write to part of one rewrites all of it.
 */
#include "pager/scratch.h"

#include "base/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAYLOAD_BYTES 496
#define BLOCKS_AT_ONCE 64
#define MAPPED_RESIDENT_BYTES MIB /* that a reader of a mapping may leave behind it */

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14; glibc names it from 2.35 */
#endif

typedef struct block {
    uint64_t checksum; /* of the rest */
    uint32_t number;   /* its place in the file, wrapped */
    uint16_t start;    /* the part of the payload that has been written */
    uint16_t end;
    uint8_t payload[PAYLOAD_BYTES];
} block;

static_assert(sizeof(block) == 512, "no block straddles a sector");

static const char *choose_directory(const pgw_engine *engine, const char *cache)
{
    const char *temporary = getenv("TMPDIR");

    if (engine->options.scratch_dir)
        return engine->options.scratch_dir;
    if (*cache && access(cache, W_OK) == 0)
        return cache;
    return temporary && *temporary ? temporary : "/var/tmp"; /* /tmp is often in RAM */
}

pgw_path pgw_scratch_directory(const pgw_engine *engine, const char *cache)
{
    const char *chosen = choose_directory(engine, cache);
    pgw_path path;

    if (!realpath(chosen, path.text))
        snprintf(path.text, sizeof path.text, "%s", chosen);
    return path;
}

pgw_status pgw_open_nameless(const char *directory, int *fd, pgw_error *error)
{
    *fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        pgw_path path = pgw_path_join(directory, "pagewood-XXXXXX");

        *fd = mkostemp(path.text, O_CLOEXEC);
        if (*fd >= 0)
            unlink(path.text);
    }
    if (*fd >= 0)
        return PGW_OK;

    int code = errno;

    /* Another directory does not cure a want of descriptors or memory. */
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        return PGW_FAIL_ERRNO(error, code, "cannot make a scratch file in %s", directory);
    return PGW_FAIL(error, PGW_ERR_IO,
                    "cannot make a scratch file in %s: %s; name another directory with `scratch` "
                    "(scratch_dir in C)",
                    directory, strerror(code));
}

pgw_status pgw_scratch_open(pgw_engine *engine, int *fd, pgw_error *error)
{
    return pgw_open_nameless(pgw_scratch_directory(engine, "").text, fd, error);
}

static pgw_status outcome(const pgw_engine *engine, const char *verb, int code, pgw_error *error)
{
    return code ? PGW_FAIL_ERRNO(error, code, "cannot %s a scratch file in %s", verb,
                                 pgw_scratch_directory(engine, "").text)
                : PGW_OK;
}

static uint64_t checksum_of(const block *one)
{
    return pgw_hash(&one->number, sizeof *one - sizeof one->checksum, 0);
}

static bool is_sound(const block *one, uint64_t number)
{
    return one->number == (uint32_t)number && one->checksum == checksum_of(one);
}

static pgw_status damaged(const pgw_engine *engine, uint64_t number, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_DAMAGED,
                    "a scratch file in %s is damaged: block %" PRIu64 " is not as it was written",
                    pgw_scratch_directory(engine, "").text, number);
}

/* Reads a block that a write covers only in part. One that is not in the file yet is all zeros. */
static pgw_status read_to_amend(const pgw_engine *engine, int fd, uint64_t number, block *one,
                                pgw_error *error)
{
    static const block blank;
    struct stat file;

    *one = blank;
    if (fstat(fd, &file) != 0)
        return outcome(engine, "write", errno, error);
    if ((uint64_t)file.st_size < (number + 1) * sizeof *one)
        return PGW_OK;
    PGW_TRY(
        outcome(engine, "read", pgw_read_at(fd, one, sizeof *one, number * sizeof *one), error));
    /* If zeros are damage rather than a hole, what was there stays outside the written part. */
    if (is_sound(one, number) || memcmp(one, &blank, sizeof blank) == 0)
        return PGW_OK;
    return damaged(engine, number, error);
}

pgw_status pgw_scratch_write(pgw_engine *engine, int fd, const void *bytes, uint64_t size,
                             uint64_t offset, pgw_error *error)
{
    block blocks[BLOCKS_AT_ONCE];

    for (uint64_t done = 0; done < size;) {
        uint64_t first = (offset + done) / PAYLOAD_BYTES;
        uint32_t count = 0;

        for (; count < BLOCKS_AT_ONCE && done < size; count++) {
            block *one = &blocks[count];
            uint16_t start = (offset + done) % PAYLOAD_BYTES;
            uint16_t length = (uint16_t)MIN(size - done, PAYLOAD_BYTES - (uint64_t)start);

            one->end = 0;
            if (length < PAYLOAD_BYTES)
                PGW_TRY(read_to_amend(engine, fd, first + count, one, error));
            memcpy(one->payload + start, (const char *)bytes + done, length);
            one->number = (uint32_t)(first + count);
            one->start = one->end ? MIN(one->start, start) : start;
            one->end = MAX(one->end, start + length);
            one->checksum = checksum_of(one);
            done += length;
        }
        PGW_TRY(outcome(engine, "write",
                        pgw_write_at(fd, blocks, count * sizeof(block), first * sizeof(block)),
                        error));
    }
    return PGW_OK;
}

/* A scratch file by its descriptor, or else by its mapping. */
typedef struct scratch {
    int fd;
    const block *mapping;
    uint64_t size; /* of the payload that is mapped */
} scratch;

static size_t mapping_bytes(uint64_t size)
{
    return divide_up(size, PAYLOAD_BYTES) * sizeof(block);
}

/* Returns an errno. */
static int fetch(const scratch *file, uint64_t first, uint64_t count, block *blocks)
{
    if (!file->mapping)
        return pgw_read_at(file->fd, blocks, count * sizeof(block), first * sizeof(block));

    const char *start = (const char *)(file->mapping + first);
    size_t into_page = (uintptr_t)start % (size_t)getpagesize();

    /* Where the disk fails, this says so; the copy would raise SIGBUS. */
    if (madvise((void *)(start - into_page), into_page + count * sizeof(block),
                MADV_POPULATE_READ) != 0)
        return errno == ENOMEM ? ENOMEM : EIO;
    memcpy(blocks, start, count * sizeof(block));
    return 0;
}

/* Mapped pages count as the process's own, and no budget has them, so they must not pile up. */
static void let_go_behind(const scratch *file, uint64_t start, uint64_t end)
{
    if (file->mapping &&
        (end == file->size || start / MAPPED_RESIDENT_BYTES != end / MAPPED_RESIDENT_BYTES))
        madvise((void *)file->mapping, mapping_bytes(file->size), MADV_DONTNEED);
}

static pgw_status read_payload(const pgw_engine *engine, const scratch *file, char *bytes,
                               uint64_t size, uint64_t offset, pgw_error *error)
{
    block blocks[BLOCKS_AT_ONCE];

    for (uint64_t done = 0; done < size;) {
        uint64_t from = offset + done;
        uint64_t first = from / PAYLOAD_BYTES;
        uint64_t count = MIN(divide_up(offset + size, PAYLOAD_BYTES) - first, BLOCKS_AT_ONCE);

        PGW_TRY(outcome(engine, "read", fetch(file, first, count, blocks), error));
        for (uint64_t i = 0; i < count; i++) {
            uint64_t start = (offset + done) % PAYLOAD_BYTES;
            uint64_t length = MIN(size - done, PAYLOAD_BYTES - start);

            if (!is_sound(&blocks[i], first + i) || start < blocks[i].start ||
                start + length > blocks[i].end)
                return damaged(engine, first + i, error);
            memcpy(bytes + done, blocks[i].payload + start, length);
            done += length;
        }
        let_go_behind(file, from, offset + done);
    }
    return PGW_OK;
}

pgw_status pgw_scratch_read(pgw_engine *engine, int fd, void *bytes, uint64_t size, uint64_t offset,
                            pgw_error *error)
{
    return read_payload(engine, &(scratch){.fd = fd}, bytes, size, offset, error);
}

const void *pgw_scratch_map(int fd, uint64_t size)
{
    struct rlimit space;

    /* Under `ulimit -v`, the addresses are for the budget. */
    if (getrlimit(RLIMIT_AS, &space) != 0 || size > space.rlim_cur / 64)
        return NULL;

    void *mapping = mmap(NULL, mapping_bytes(size), PROT_READ, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    /* Of no bytes, this only asks whether the kernel knows the advice. */
    if (madvise(mapping, 0, MADV_POPULATE_READ) == 0)
        return mapping;
    pgw_scratch_unmap(mapping, size);
    return NULL;
}

pgw_status pgw_scratch_read_mapped(pgw_engine *engine, const void *mapping, uint64_t mapped_size,
                                   void *bytes, uint64_t size, uint64_t offset, pgw_error *error)
{
    if (offset > mapped_size || size > mapped_size - offset)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a read goes past the end of a scratch file");
    return read_payload(engine, &(scratch){-1, mapping, mapped_size}, bytes, size, offset, error);
}

void pgw_scratch_unmap(const void *mapping, uint64_t size)
{
    if (mapping)
        munmap((void *)mapping, mapping_bytes(size));
}
