/*
 * The io_uring back end. One thread owns the ring, since requests die with the thread that
 * submitted them and callers' threads come and go. It reaps while they compute, and they wake it
 * through an eventfd on which it always has a read pending.
 */
#include "pager/io/io.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define RING_ENTRIES 128

typedef struct uring {
    pgw_io_backend backend;
    pthread_t thread;
    int wake_fd;

    pthread_mutex_t lock;
    pgw_request_queue queue;
    bool stopping;

    /* The thread's own. */
    struct io_uring ring;
    uint32_t in_flight; /* not counting the read of wake_fd */
    bool listening;
    eventfd_t wake_count;
} uring;

/* Moves queued requests into the ring. Returns false when it is time to stop. */
static bool fill_ring(uring *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->queue.head && self->in_flight < RING_ENTRIES - 1) {
        pgw_request *request = pgw_queue_pop(&self->queue);
        struct io_uring_sqe *entry = io_uring_get_sqe(&self->ring);

        io_uring_prep_rw(request->write ? IORING_OP_WRITE : IORING_OP_READ, entry, request->fd,
                         request->buffer, request->length, request->offset);
        io_uring_sqe_set_data(entry, request);
        self->in_flight++;
    }
    bool stopping = self->stopping;
    pthread_mutex_unlock(&self->lock);

    if (self->listening)
        return true; /* the kernel may yet write to wake_count */
    if (stopping)
        return false;

    struct io_uring_sqe *entry = io_uring_get_sqe(&self->ring);

    io_uring_prep_read(entry, self->wake_fd, &self->wake_count, sizeof self->wake_count, 0);
    io_uring_sqe_set_data(entry, NULL);
    self->listening = true;
    return true;
}

static void reap(uring *self)
{
    struct io_uring_cqe *completion;

    while (io_uring_peek_cqe(&self->ring, &completion) == 0) {
        pgw_request *request = io_uring_cqe_get_data(completion);
        int result = completion->res;

        io_uring_cqe_seen(&self->ring, completion);
        if (request) {
            self->in_flight--;
            request->done(request, result);
        } else {
            self->listening = false;
        }
    }
}

static void *serve(void *argument)
{
    uring *self = argument;

    while (fill_ring(self)) {
        int result = io_uring_submit_and_wait(&self->ring, 1);

        /* The kernel is short of something. What it did not take stays in the ring. */
        if (result < 0 && result != -EINTR)
            usleep(1000);
        reap(self);
    }
    return NULL;
}

static void submit(pgw_io_backend *backend, pgw_request *request)
{
    uring *self = (uring *)backend;

    pthread_mutex_lock(&self->lock);
    /* Whoever made the queue non-empty has woken the thread, or a full ring soon will. */
    if (!self->queue.head)
        eventfd_write(self->wake_fd, 1);
    pgw_queue_push(&self->queue, request);
    pthread_mutex_unlock(&self->lock);
}

static void release(uring *self)
{
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    io_uring_queue_exit(&self->ring);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void destroy(pgw_io_backend *backend)
{
    uring *self = (uring *)backend;

    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    eventfd_write(self->wake_fd, 1);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    release(self);
}

/* A sandbox may let a ring be made, and deny its use. Returns an errno. */
static int try_ring(struct io_uring *ring)
{
    struct io_uring_cqe *completion;

    io_uring_prep_nop(io_uring_get_sqe(ring));

    int result = io_uring_submit(ring);

    if (result != 1)
        return result < 0 ? -result : EIO;
    do
        result = io_uring_wait_cqe(ring, &completion);
    while (result == -EINTR);
    if (result == 0)
        io_uring_cqe_seen(ring, completion);
    return -result;
}

/* Rings came with Linux 5.1, but plain reads and writes only with 5.6. Returns an errno. */
static int start(uring *self)
{
    struct io_uring_probe *probe = io_uring_get_probe_ring(&self->ring);
    bool can_read = probe && io_uring_opcode_supported(probe, IORING_OP_READ);

    io_uring_free_probe(probe);
    if (!can_read)
        return ENOSYS;

    int code = try_ring(&self->ring);

    if (code)
        return code;
    self->wake_fd = eventfd(0, EFD_CLOEXEC);
    if (self->wake_fd < 0)
        return errno;
    return pgw_thread_start(&self->thread, serve, self);
}

pgw_status pgw_io_backend_uring(pgw_io_backend **backend, pgw_error *error)
{
    uring *self = calloc(1, sizeof *self);
    int code;

    *backend = NULL;
    if (!self)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for io_uring");
    code = -io_uring_queue_init(RING_ENTRIES, &self->ring, 0);
    if (code) {
        free(self);
        return PGW_FAIL_ERRNO(error, code, "io_uring is not available");
    }
    self->backend = (pgw_io_backend){.kind = PGW_IO_URING, .submit = submit, .destroy = destroy};
    self->wake_fd = -1;
    pthread_mutex_init(&self->lock, NULL);
    code = start(self);
    if (code) {
        release(self);
        return PGW_FAIL_ERRNO(error, code, "io_uring is not available");
    }
    *backend = &self->backend;
    return PGW_OK;
}
