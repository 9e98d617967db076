/*
 * Asynchronous I/O. A back end only moves bytes; transfers sit above it and deal, once, with short
 * counts, interruptions and file systems that refuse O_DIRECT late.
 */
#ifndef PGW_PAGER_IO_IO_H
#define PGW_PAGER_IO_IO_H

#include "base/fork.h"
#include "base/threads.h"

/* Of address, offset and length. No disk in use needs more for O_DIRECT. */
#define PGW_IO_ALIGN UINT64_C(4096)

#define PGW_IO_WORKERS 8 /* of the threads back end: the queue depth that one disk sees */

typedef struct pgw_request {
    int fd;
    bool write;
    uint8_t *buffer;
    uint64_t offset;
    uint32_t length;
    /* Runs once, on a back end's thread, with the bytes moved or a negative errno. May submit. */
    void (*done)(struct pgw_request *request, int64_t result);
    struct pgw_request *next; /* the back end's own */
} pgw_request;

typedef struct pgw_io_backend {
    pgw_io kind;
    /* Queues a request, and never blocks or fails. Requests complete in any order. */
    void (*submit)(struct pgw_io_backend *backend, pgw_request *request);
    /* Every request must have completed. */
    void (*destroy)(struct pgw_io_backend *backend);
    /* Unless NULL, is told that a file lies on this many disks, each of which needs a queue. */
    void (*widen)(struct pgw_io_backend *backend, uint32_t disks);
    atomic_bool buffered; /* some file has had to do without O_DIRECT */
} pgw_io_backend;

PGW_CHECKED pgw_status pgw_io_backend_uring(pgw_io_backend **backend, pgw_error *error);
PGW_CHECKED pgw_status pgw_io_backend_threads(pgw_io_backend **backend, pgw_error *error);

/* One of those two. PGW_IO_AUTO takes threads where the host refuses io_uring. */
PGW_CHECKED pgw_status pgw_io_backend_open(pgw_io io, pgw_io_backend **backend, pgw_error *error);

/* A transfer's result when the file ends before its last byte. Any other failure is an errno. */
#define PGW_IO_TRUNCATED (-1)

/* One aligned extent, moved whole or not at all. */
typedef struct pgw_transfer {
    pgw_request request; /* the caller sets fd, write, buffer and offset */
    uint64_t remaining;  /* and this */
    void (*done)(struct pgw_transfer *transfer, int result); /* and this; 0 is success */
    pgw_io_backend *backend;
    uint64_t fork_clock; /* when the request was submitted */
    uint32_t fruitless;  /* attempts in a row that made no progress */
    bool retried_buffered;
} pgw_transfer;

void pgw_transfer_start(pgw_io_backend *backend, pgw_transfer *transfer);

/* What the back ends share: a first-in, first-out list. */
typedef struct pgw_request_queue {
    pgw_request *head;
    pgw_request *tail;
} pgw_request_queue;

static inline void pgw_queue_push(pgw_request_queue *queue, pgw_request *request)
{
    request->next = NULL;
    if (queue->head)
        queue->tail->next = request;
    else
        queue->head = request;
    queue->tail = request;
}

static inline pgw_request *pgw_queue_pop(pgw_request_queue *queue)
{
    pgw_request *request = queue->head;

    if (request)
        queue->head = request->next;
    return request;
}

#endif
