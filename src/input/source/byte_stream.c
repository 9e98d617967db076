/*
 * zlib's gzread is of no use here: it takes a damaged header between members for the end of the
 * file, and gives up when a signal interrupts a read.
 */
#include "input/source/byte_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS) /* as inflateInit2 wants it */
#define STORED_BYTES (32 * KIB)
#define POLL_MS 100 /* between chances to cancel, while a pipe is empty */

typedef enum stream_state {
    AT_START,
    IN_PLAIN,
    IN_MEMBER,
    AFTER_MEMBER,
    AT_END,
} stream_state;

struct pgw_byte_stream {
    pgw_engine *engine;
    pgw_meter *meter;
    const char *name;
    int fd;
    bool is_regular;
    stream_state state;
    uint64_t stored_bytes; /* read so far */
    uint64_t member_end;   /* of the last whole one, in those bytes */
    z_stream zlib;         /* its input and output serve plain bytes too */
    pgw_error fault;
    unsigned char stored[STORED_BYTES];
};

static pgw_status report_progress(pgw_byte_stream *self, pgw_error *error)
{
    return pgw_progress(self->engine, "reading", self->meter->done, self->meter->total, error);
}

pgw_status pgw_byte_stream_open(pgw_engine *engine, const char *path, const char *name,
                                pgw_meter *meter, pgw_byte_stream **stream, pgw_error *error)
{
    struct stat file;

    PGW_TRY(pgw_alloc(engine, stream, 1, sizeof **stream, "reading a file", error));

    pgw_byte_stream *self = *stream;

    self->engine = engine;
    self->meter = meter;
    self->name = name;
    /* Opening a named pipe waits for its writer. */
    while ((self->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(path, O_RDONLY | O_CLOEXEC)) < 0 &&
           errno == EINTR)
        PGW_TRY(report_progress(self, error));
    if (self->fd < 0 || fstat(self->fd, &file) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot read %s", name);
    /* A descriptor that is not open for reading would never be ready. */
    if ((fcntl(self->fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return PGW_FAIL_ERRNO(error, EBADF, "cannot read %s", name);
    self->is_regular = S_ISREG(file.st_mode);
    posix_fadvise(self->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return PGW_OK;
}

void pgw_byte_stream_close(pgw_byte_stream *stream)
{
    if (!stream)
        return;
    if (stream->fd >= 0)
        close(stream->fd);
    inflateEnd(&stream->zlib);
    pgw_free(stream);
}

#define END_WITH(self, ...) ((self)->state = AT_END, pgw_error_set(&(self)->fault, __VA_ARGS__))

/* One read that gives something, or nothing at the end or at a fault. */
static pgw_status read_stored(pgw_byte_stream *self, unsigned char *bytes, size_t size, size_t *got,
                              pgw_error *error)
{
    for (;;) {
        struct pollfd wanted = {self->fd, .events = POLLIN};
        int ready = self->is_regular ? 1 : poll(&wanted, 1, POLL_MS);
        ssize_t result = ready > 0 ? read(self->fd, bytes, size) : -1;

        if (result >= 0 || (ready != 0 && errno != EINTR && errno != EAGAIN)) {
            if (result < 0)
                self->fault.status =
                    PGW_FAIL_ERRNO(&self->fault, errno, "cannot read %s", self->name);
            *got = (size_t)MAX(result, 0);
            self->stored_bytes += *got;
            self->meter->done += *got;
            return PGW_OK;
        }
        PGW_TRY(report_progress(self, error));
    }
}

/* Gives zlib `least` bytes of input, or all that there are. */
static pgw_status take_input(pgw_byte_stream *self, uInt least, pgw_error *error)
{
    z_stream *zlib = &self->zlib;

    for (size_t got = 1; got > 0 && zlib->avail_in < least; zlib->avail_in += (uInt)got) {
        if (zlib->avail_in)
            memmove(self->stored, zlib->next_in, zlib->avail_in);
        zlib->next_in = self->stored;
        PGW_TRY(read_stored(self, self->stored + zlib->avail_in, STORED_BYTES - zlib->avail_in,
                            &got, error));
    }
    return PGW_OK;
}

static bool is_at_member(const z_stream *zlib)
{
    return zlib->avail_in >= 2 && zlib->next_in[0] == 0x1F && zlib->next_in[1] == 0x8B;
}

static void note_inflation(pgw_byte_stream *self, int code)
{
    if (code == Z_STREAM_END) {
        self->state = AFTER_MEMBER;
        self->member_end = self->stored_bytes - self->zlib.avail_in;
    } else if (code == Z_BUF_ERROR) {
        END_WITH(self, PGW_ERR_INPUT, "%s: the gzip data is truncated", self->name);
    } else if (code == Z_MEM_ERROR) {
        END_WITH(self, PGW_ERR_MEMORY, "the system has no memory to read %s", self->name);
    } else if (code != Z_OK) {
        END_WITH(self, PGW_ERR_INPUT, "%s: the gzip data is damaged: %s", self->name,
                 self->zlib.msg ? self->zlib.msg : zError(code));
    }
}

static void begin_member(pgw_byte_stream *self)
{
    int code = self->state == AT_START ? inflateInit2(&self->zlib, GZIP_WINDOW)
                                       : inflateReset(&self->zlib);

    self->state = IN_MEMBER;
    note_inflation(self, code);
}

/* Zeros may be a tape's padding, but are also what a crash leaves of a member. */
static void end_members(pgw_byte_stream *self)
{
    self->state = AT_END;
    if (self->zlib.avail_in > 0)
        END_WITH(self, PGW_ERR_INPUT,
                 "%s: the gzip data is damaged: what follows its first %" PRIu64
                 " bytes is not gzip%s",
                 self->name, self->member_end,
                 *self->zlib.next_in ? "" : "; if those zeros are only padding, truncate it there");
}

static pgw_status copy_plain(pgw_byte_stream *self, pgw_error *error)
{
    z_stream *zlib = &self->zlib;
    size_t got = MIN(zlib->avail_in, zlib->avail_out);

    if (got > 0) {
        memcpy(zlib->next_out, zlib->next_in, got);
        zlib->next_in += got;
        zlib->avail_in -= (uInt)got;
    } else {
        PGW_TRY(read_stored(self, zlib->next_out, zlib->avail_out, &got, error));
    }
    zlib->next_out += got;
    zlib->avail_out -= (uInt)got;
    self->state = got ? IN_PLAIN : AT_END;
    return PGW_OK;
}

static pgw_status step(pgw_byte_stream *self, pgw_error *error)
{
    if (self->state == IN_PLAIN)
        return copy_plain(self, error);
    PGW_TRY(take_input(self, self->state == IN_MEMBER ? 1 : 2, error));
    if (self->fault.status != PGW_OK)
        self->state = AT_END;
    else if (self->state == IN_MEMBER)
        note_inflation(self, inflate(&self->zlib, Z_NO_FLUSH));
    else if (is_at_member(&self->zlib))
        begin_member(self);
    else if (self->state == AT_START)
        self->state = self->zlib.avail_in ? IN_PLAIN : AT_END;
    else
        end_members(self);
    return PGW_OK;
}

pgw_status pgw_byte_stream_read(pgw_byte_stream *stream, void *bytes, size_t size, size_t *got,
                                pgw_error *error)
{
    stream->zlib.next_out = bytes;
    stream->zlib.avail_out = (uInt)size;
    while (stream->zlib.avail_out > 0 && stream->state != AT_END)
        PGW_TRY(step(stream, error));
    *got = size - stream->zlib.avail_out;
    /* Before any fault is told, because Ctrl-C also kills the writer of a pipe. */
    return report_progress(stream, error);
}

pgw_status pgw_byte_stream_check_end(const pgw_byte_stream *stream, pgw_error *error)
{
    return stream->fault.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &stream->fault);
}
