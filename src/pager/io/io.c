#include "pager/io/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#define REQUEST_BYTES_MAX (1024 * MIB)
#define FRUITLESS_MAX 1000
#define REREADS_MAX 3

pgw_status pgw_io_backend_open(pgw_io io, pgw_io_backend **backend, pgw_error *error)
{
    if (io == PGW_IO_URING)
        return pgw_io_backend_uring(backend, error);
    if (io == PGW_IO_AUTO && pgw_io_backend_uring(backend, NULL) == PGW_OK)
        return PGW_OK;
    return pgw_io_backend_threads(backend, error);
}

static void submit_rest(pgw_transfer *transfer)
{
    transfer->request.length = (uint32_t)MIN(transfer->remaining, REQUEST_BYTES_MAX);
    transfer->fork_clock = pgw_fork_clock();
    transfer->backend->submit(transfer->backend, &transfer->request);
}

/* Some file systems accept O_DIRECT at open and refuse it at the first read or write. */
static bool fall_back_to_buffered(pgw_transfer *transfer)
{
    int flags = fcntl(transfer->request.fd, F_GETFL);

    if (transfer->retried_buffered || flags < 0 ||
        fcntl(transfer->request.fd, F_SETFL, flags & ~O_DIRECT) < 0)
        return false;
    transfer->retried_buffered = true;
    transfer->backend->buffered = true;
    return true;
}

/*
 * Before Linux 5.8, a write beside a buffer after a fork copies their whole huge page, and a direct
 * read that is under way fills the old copy. MADV_DONTFORK would prevent that, but would take the
 * pages that a child holds from under it. So such a read is made again; checksums do the rest.
 */
static bool may_be_lost_to_fork(const pgw_transfer *transfer)
{
    return !transfer->request.write && transfer->fork_clock != pgw_fork_clock() &&
           transfer->fruitless < REREADS_MAX;
}

/* A write that crosses RLIMIT_FSIZE is only cut short, and would be again on every retry. */
static bool reached_size_limit(const pgw_request *request, int64_t result)
{
    struct rlimit limit;

    return request->write && result > 0 && result < request->length &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           request->offset + (uint64_t)result >= limit.rlim_cur;
}

static void on_completion(pgw_request *request, int64_t result)
{
    pgw_transfer *transfer = (pgw_transfer *)request;

    if (reached_size_limit(request, result))
        result = -EFBIG;

    int failure = result < 0 ? (int)-result : request->write ? ENOSPC : PGW_IO_TRUNCATED;
    /* A retry must be aligned as well, so a ragged end is moved again. */
    uint64_t moved = result > 0 && !may_be_lost_to_fork(transfer)
                         ? (uint64_t)result / PGW_IO_ALIGN * PGW_IO_ALIGN
                         : 0;
    bool worth_retrying = result > 0 || failure == EINTR || failure == EAGAIN ||
                          (failure == EINVAL && fall_back_to_buffered(transfer));

    request->buffer += moved;
    request->offset += moved;
    transfer->remaining -= moved;
    transfer->fruitless = moved ? 0 : transfer->fruitless + 1;
    if (transfer->remaining == 0)
        transfer->done(transfer, 0);
    else if (worth_retrying && transfer->fruitless < FRUITLESS_MAX)
        submit_rest(transfer);
    else
        transfer->done(transfer, failure);
}

void pgw_transfer_start(pgw_io_backend *backend, pgw_transfer *transfer)
{
    transfer->backend = backend;
    transfer->fruitless = 0;
    transfer->retried_buffered = false;
    transfer->request.done = on_completion;
    submit_rest(transfer);
}
