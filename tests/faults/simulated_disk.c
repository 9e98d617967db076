#include "faults/simulated_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SCRIBBLE 0xdb

/* Every request is a transfer's. */
static bool is_direct(const pgw_request *request)
{
    return !((const pgw_transfer *)request)->retried_buffered;
}

static uint64_t hash_to_write(const pgw_request *request)
{
    return request->write ? pgw_hash(request->buffer, request->length, 0) : 0;
}

static void submit(pgw_io_backend *backend, pgw_request *request)
{
    simulated_disk *disk = (simulated_disk *)backend;
    uint64_t bits = (uintptr_t)request->buffer | request->offset | request->length;

    ASSERT(!is_direct(request) || bits % PGW_IO_ALIGN == 0, "a request is not aligned");
    ASSERT(request->length > 0, "a request is empty");
    ASSERT(disk->pending_count < DISK_PENDING_MAX, "too many requests are pending");
    /* A recycled buffer may hold the right bytes by chance, and hide a reader that is too early. */
    if (!request->write)
        memset(request->buffer, SCRIBBLE, request->length);
    disk->pending[disk->pending_count++] = (struct disk_pending){request, hash_to_write(request)};
}

void disk_init(simulated_disk *disk, uint64_t seed)
{
    *disk = (simulated_disk){.backend = {.kind = PGW_IO_THREADS, .submit = submit}, .random = seed};
}

/* Through the kernel's cache, which is quick and takes any length. */
static int64_t move(const pgw_request *request, uint64_t length)
{
    int flags = fcntl(request->fd, F_GETFL);
    off_t offset = (off_t)request->offset;

    ASSERT(fcntl(request->fd, F_SETFL, flags & ~O_DIRECT) == 0, "a request's file is closed");

    ssize_t moved = request->write ? pwrite(request->fd, request->buffer, length, offset)
                                   : pread(request->fd, request->buffer, length, offset);

    ASSERT(moved >= 0 && fcntl(request->fd, F_SETFL, flags) == 0, "the real disk failed: %m");
    return moved;
}

static int64_t follow_script(const simulated_disk *disk, const pgw_request *request)
{
    int64_t answer = disk->script[MIN(disk->completions, disk->script_length - 1)];

    return answer < 0 ? answer : move(request, MIN(answer, request->length));
}

/* DISK_FAULTS for none. */
static disk_fault draw_fault(simulated_disk *disk, const pgw_request *request)
{
    double draw = test_uniform(&disk->random);
    disk_fault fault = 0;

    while (fault < DISK_FAULTS && (draw -= disk->chances[request->write][fault]) > 0)
        fault++;
    if (fault == (request->write ? DISK_GARBLED : DISK_ENOSPC) ||
        (fault == DISK_EINVAL && !is_direct(request)))
        return DISK_FAULTS;
    return fault;
}

static int64_t follow_chance(simulated_disk *disk, const pgw_request *request)
{
    static const int codes[DISK_FAULTS] = {[DISK_EINTR] = EINTR,
                                           [DISK_EAGAIN] = EAGAIN,
                                           [DISK_EINVAL] = EINVAL,
                                           [DISK_EIO] = EIO,
                                           [DISK_ENOSPC] = ENOSPC};
    disk_fault fault = draw_fault(disk, request);
    uint64_t part = test_random(&disk->random) % request->length;

    if (fault == DISK_FAULTS)
        return move(request, request->length);
    disk->faults[request->write][fault]++;

    /* A request that fails may have moved some bytes all the same. */
    int64_t moved = move(request, fault == DISK_GARBLED ? request->length : part + 1);

    if (fault == DISK_GARBLED)
        request->buffer[part] ^= 1;
    return codes[fault] ? -codes[fault] : moved;
}

bool disk_complete_one(simulated_disk *disk)
{
    if (disk->pending_count == 0)
        return false;

    uint64_t at = test_random(&disk->random) % disk->pending_count;
    struct disk_pending taken = disk->pending[at];
    pgw_request *request = taken.request;

    memmove(&disk->pending[at], &disk->pending[at + 1],
            (--disk->pending_count - at) * sizeof taken);
    ASSERT(hash_to_write(request) == taken.hash, "a buffer changed while it was being written");

    int64_t result = (disk->script ? follow_script(disk, request) : follow_chance(disk, request));
    uint64_t event[] = {request->write, request->offset, request->length, (uint64_t)result};

    disk->trace = pgw_hash(event, sizeof event, disk->trace);
    disk->completions++;
    disk->overtakings += at > 0;
    request->done(request, result);
    return true;
}
