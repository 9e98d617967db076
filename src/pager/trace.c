/*
 * Writing the trace. Events are recorded when they end, and gather in one fixed buffer. Each write
 * of it is followed by the brackets that close the JSON, and the next write starts on top of those.
 * So between writes the file is whole, however the process ends.
 */
#include "pager/trace.h"

#include "pager/cache_names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES (64 * KIB)
#define RECORD_BYTES_MAX (2 * KIB) /* an event, with the counters and the thread's name */
#define NAME_BYTES_MAX 64
#define WRITE_INTERVAL_NS 250000000 /* so that a slow run that is killed loses little */

/* A trace of Pagewood's is known by its opening. */
static const char opening[] =
    "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":\"Pagewood\"}";
static const char closing[] = "\n]}\n";

struct pgw_trace {
    pgw_engine *engine;
    int fd;
    pid_t process;
    uint64_t origin_ns; /* which also tells one trace of the process from another */

    pthread_mutex_t lock;
    uint64_t file_bytes; /* without the closing */
    uint64_t written_ns;
    uint64_t next_id;
    uint64_t counted_bytes; /* the memory counter's last value */
    int write_errno;        /* the first failure, after which nothing is recorded */
    bool reported;
    pgw_emitter json; /* writes to the buffer, inside the list of events */
    char buffer[BUFFER_BYTES];
    char path[];
};

/* Times are in microseconds. They are printed from integers, since %f follows the locale. */
static void emit_time(pgw_trace *trace, const char *key, uint64_t ns)
{
    pgw_emit(&trace->json, key, "%" PRIu64 ".%03" PRIu64, ns / 1000, ns % 1000);
}

/* Opens an event's object. */
static void open_event(pgw_trace *trace, const char *phase, const char *name, uint64_t at_ns)
{
    char ascii[NAME_BYTES_MAX + 1] = "";

    for (size_t i = 0; i < NAME_BYTES_MAX && name[i]; i++)
        ascii[i] = (char)((uint8_t)name[i] < 128 ? name[i] : '?');
    pgw_emit_line(&trace->json);
    pgw_emit_open(&trace->json, NULL, '{');
    pgw_emit_text(&trace->json, "ph", phase);
    pgw_emit_text(&trace->json, "name", ascii);
    pgw_emit(&trace->json, "pid", "%d", trace->process);
    emit_time(trace, "ts", at_ns - MIN(at_ns, trace->origin_ns));
}

/* Ends an event with its arguments. */
static void close_event(pgw_emitter *json, const pgw_event *event, int64_t index)
{
    pgw_emit_open(json, "args", '{');
    if (index >= 0)
        pgw_emit(json, "index", "%" PRId64, index);
    if (event->kind)
        pgw_emit_text(json, "kind", event->kind);
    if (event->pages)
        pgw_emit(json, "page", "%" PRIu64, event->page);
    if (event->pages > 1)
        pgw_emit(json, "pages", "%" PRIu64, event->pages);
    if (event->bytes)
        pgw_emit(json, "bytes", "%" PRIu64, event->bytes);
    if (event->failed)
        pgw_emit(json, "failed", "true");
    if (event->untimed)
        pgw_emit(json, "untimed", "true");
    pgw_emit_close(json, '}');
    pgw_emit_close(json, '}');
}

static void emit_counter(pgw_trace *trace, const char *name, uint64_t bytes, uint64_t at_ns)
{
    open_event(trace, "C", name, at_ns);
    pgw_emit(&trace->json, "args", "{\"bytes\":%" PRIu64 "}", bytes);
    pgw_emit_close(&trace->json, '}');
}

static void write_buffer(pgw_trace *trace)
{
    uint64_t length = (uint64_t)ftell(trace->json.file);

    if (trace->write_errno || length == 0)
        return;
    fputs(closing, trace->json.file);
    rewind(trace->json.file); /* which flushes it */
    trace->write_errno =
        pgw_write_at(trace->fd, trace->buffer, length + strlen(closing), trace->file_bytes);
    trace->written_ns = now_ns();
    if (!trace->write_errno) {
        trace->file_bytes += length;
    } else if (ftruncate(trace->fd, (off_t)trace->file_bytes) == 0 && trace->file_bytes > 0) {
        /* The closing had this room before, so even a full disk is likely to take it. */
        pgw_write_at(trace->fd, closing, strlen(closing), trace->file_bytes);
    }
}

/* Takes the lock, unless nothing is to be recorded. A child's copy of it may be held for good. */
static bool begin_record(pgw_trace *trace)
{
    if (pgw_is_inherited(trace->engine))
        return false;
    pthread_mutex_lock(&trace->lock);
    if (trace->write_errno) {
        pthread_mutex_unlock(&trace->lock);
        return false;
    }
    flockfile(trace->json.file); /* against the host's fflush(NULL) */
    return true;
}

static void end_record(pgw_trace *trace)
{
    uint64_t used = trace->engine->used_bytes;
    uint64_t now = now_ns();

    if (used != trace->counted_bytes)
        emit_counter(trace, "memory", used, now);
    trace->counted_bytes = used;
    if ((uint64_t)ftell(trace->json.file) > BUFFER_BYTES - RECORD_BYTES_MAX ||
        now - trace->written_ns > WRITE_INTERVAL_NS)
        write_buffer(trace);
    funlockfile(trace->json.file);
    pthread_mutex_unlock(&trace->lock);
}

static void record_here(pgw_trace *trace, const pgw_event *event, int64_t index)
{
    static _Thread_local uint64_t named_in; /* the last trace that was told this thread's name */
    static _Thread_local pid_t thread;
    uint64_t end = event->end_ns ? event->end_ns : now_ns();

    if (!begin_record(trace))
        return;
    if (named_in != trace->origin_ns) {
        named_in = trace->origin_ns;
        thread = gettid();
        open_event(trace, "M", "thread_name", 0);
        pgw_emit(&trace->json, "tid", "%d", thread);
        pgw_emit(&trace->json, "args", "{\"name\":\"%s\"}",
                 thread == trace->process ? "main" : "worker");
        pgw_emit_close(&trace->json, '}');
    }
    open_event(trace, "X", event->name, event->start_ns);
    emit_time(trace, "dur", end - MIN(end, event->start_ns));
    pgw_emit(&trace->json, "tid", "%d", thread);
    close_event(&trace->json, event, index);
    end_record(trace);
}

void pgw_trace_here(pgw_trace *trace, pgw_event event)
{
    record_here(trace, &event, -1);
}

/* A local id puts the track under the process. Viewers stack those of one name as they overlap. */
static void open_edge(pgw_trace *trace, const char *phase, const char *name, uint64_t at_ns)
{
    open_event(trace, phase, name, at_ns);
    pgw_emit(&trace->json, "tid", "%d", trace->process);
    pgw_emit_text(&trace->json, "cat", "engine");
    pgw_emit(&trace->json, "id2", "{\"local\":\"0x%" PRIx64 "\"}", trace->next_id);
}

void pgw_trace_apart(pgw_trace *trace, pgw_event event)
{
    uint64_t end = event.end_ns ? event.end_ns : now_ns();

    if (!begin_record(trace))
        return;
    trace->next_id++;
    open_edge(trace, "b", event.name, event.start_ns);
    close_event(&trace->json, &event, -1);
    open_edge(trace, "e", event.name, end);
    pgw_emit_close(&trace->json, '}');
    end_record(trace);
}

void pgw_trace_device_memory(pgw_trace *trace, uint64_t bytes)
{
    if (!begin_record(trace))
        return;
    emit_counter(trace, "device memory", bytes, now_ns());
    end_record(trace);
}

pgw_event pgw_page_event(const char *name, pgw_kind kind, uint64_t page, uint64_t bytes,
                         uint64_t start_ns)
{
    static const char *const kinds[PGW_KIND_SLOTS] = {"sparse",  "ghist",    "columns",
                                                      "ellpack", "metadata", "state"};

    return (pgw_event){name,         start_ns,   .kind = kinds[kind],
                       .page = page, .pages = 1, .bytes = bytes};
}

static void record_span(pgw_trace *trace, const char *name, int64_t index, uint64_t start)
{
    record_here(trace, &(pgw_event){.name = name, .start_ns = start}, index);
}

pgw_status pgw_trace_write_out(pgw_trace *trace, pgw_error *error)
{
    pthread_mutex_lock(&trace->lock);
    write_buffer(trace);

    int code = trace->reported ? 0 : trace->write_errno;

    trace->reported = trace->write_errno != 0;
    pthread_mutex_unlock(&trace->lock);
    return code ? PGW_FAIL_ERRNO(error, code, "cannot write the trace %s", trace->path) : PGW_OK;
}

static bool is_trace(int fd)
{
    char head[sizeof opening - 1];

    return pgw_read_at(fd, head, sizeof head, 0) == 0 && memcmp(head, opening, sizeof head) == 0;
}

/* Empties the open file, if that loses nothing but an old trace. */
static pgw_status claim_file(int fd, const char *path, pgw_error *error)
{
    struct stat file;

    if (fstat(fd, &file) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot write the trace %s", path);
    if (!S_ISREG(file.st_mode))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the trace needs a file, and %s is not one", path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return PGW_FAIL(error, PGW_ERR_LOCKED, "%s is being written by another run", path);
    if (file.st_size > 0 && !is_trace(fd))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s exists and is not a trace that Pagewood wrote, so it is left alone: "
                        "remove it, or choose another name",
                        path);
    if (ftruncate(fd, 0) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot write the trace %s", path);
    return PGW_OK;
}

pgw_status pgw_trace_open(pgw_engine *engine, const char *path, pgw_error *error)
{
    PGW_TRY(pgw_refuse_cache_name(path, error));

    size_t path_size = strlen(path) + 1;
    pgw_trace *trace = calloc(1, sizeof *trace + path_size);
    FILE *file = trace ? fmemopen(trace->buffer, BUFFER_BYTES, "w") : NULL;

    if (!file) {
        free(trace);
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a trace");
    }
    trace->json = (pgw_emitter){file, .depth = 2};
    engine->record_span = record_span;
    engine->trace = trace;
    engine->options.trace_path = memcpy(trace->path, path, path_size);
    trace->engine = engine;
    trace->process = getpid();
    trace->origin_ns = now_ns();
    pthread_mutex_init(&trace->lock, NULL);
    trace->fd = pgw_open_withheld(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (trace->fd < 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot write the trace %s", path);
    PGW_TRY(claim_file(trace->fd, path, error));
    pgw_emit(&trace->json, NULL, "%s,\"pid\":%d}", opening, trace->process);
    return pgw_trace_write_out(trace, error);
}

void pgw_trace_close(pgw_trace *trace)
{
    if (!trace)
        return;
    write_buffer(trace);
    fclose(trace->json.file);
    if (trace->fd >= 0)
        pgw_close_withheld(trace->fd);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}
