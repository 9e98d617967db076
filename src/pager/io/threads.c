/* The back end for hosts without io_uring: workers that block in pread and pwrite. */
#include "pager/io/io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define WORKERS_MAX 64

typedef struct workers {
    pgw_io_backend backend;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pgw_request_queue queue;
    bool stopping;
    uint32_t started;
    pthread_t threads[WORKERS_MAX];
} workers;

/* NULL once the back end is stopping. */
static pgw_request *take(workers *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->queue.head && !self->stopping)
        pthread_cond_wait(&self->wake, &self->lock);
    pgw_request *request = pgw_queue_pop(&self->queue);
    pthread_mutex_unlock(&self->lock);
    return request;
}

static void *work(void *argument)
{
    for (pgw_request *request; (request = take(argument));) {
        off_t offset = (off_t)request->offset;
        ssize_t moved = request->write
                            ? pwrite(request->fd, request->buffer, request->length, offset)
                            : pread(request->fd, request->buffer, request->length, offset);

        request->done(request, moved < 0 ? -errno : moved);
    }
    return NULL;
}

static void submit(pgw_io_backend *backend, pgw_request *request)
{
    workers *self = (workers *)backend;

    pthread_mutex_lock(&self->lock);
    pgw_queue_push(&self->queue, request);
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

/* Returns an errno. */
static int start_workers(workers *self, uint32_t count)
{
    int code = 0;

    while (!code && self->started < count) {
        code = pgw_thread_start(&self->threads[self->started], work, self);
        self->started += !code;
    }
    return code;
}

/* The pager's lock keeps callers apart. Fewer workers are only slower. */
static void widen(pgw_io_backend *backend, uint32_t disks)
{
    start_workers((workers *)backend, MIN(disks * PGW_IO_WORKERS / 2, WORKERS_MAX));
}

static void destroy(pgw_io_backend *backend)
{
    workers *self = (workers *)backend;

    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
    for (uint32_t i = 0; i < self->started; i++)
        pthread_join(self->threads[i], NULL);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

pgw_status pgw_io_backend_threads(pgw_io_backend **backend, pgw_error *error)
{
    workers *self = calloc(1, sizeof *self);

    *backend = NULL;
    if (!self)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for I/O threads");
    self->backend = (pgw_io_backend){
        .kind = PGW_IO_THREADS, .submit = submit, .destroy = destroy, .widen = widen};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->wake, NULL);

    int code = start_workers(self, PGW_IO_WORKERS);

    if (code) {
        destroy(&self->backend);
        return PGW_FAIL_ERRNO(error, code, "cannot start an I/O thread");
    }
    *backend = &self->backend;
    return PGW_OK;
}
