#include "dataset/format/archive.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUM_CHUNK_BYTES (64 * KIB)

static pgw_status failed(const pgw_archive *self)
{
    /* It was cut short after it was measured. */
    if (self->file && feof(self->file))
        return pgw_expect(self, false, "it ends too soon");
    return PGW_FAIL_ERRNO(self->error, errno, "cannot %s %s", self->writing ? "write" : "read",
                          self->path.text);
}

pgw_status pgw_archive_open(pgw_archive *self, const pgw_directory *directory, const char *name,
                            bool writing, pgw_error *error)
{
    struct stat file;

    *self = (pgw_archive){.engine = directory->engine,
                          .path = pgw_directory_file(directory, name),
                          .writing = writing,
                          .error = error};
    self->file = pgw_file_withhold(fopen(self->path.text, writing ? "w+bxe" : "rbe"));
    if (!self->file && !writing && errno == ENOENT)
        return PGW_FAIL(error, PGW_ERR_DAMAGED,
                        "%s is missing: the cache is damaged, or its build has not finished",
                        self->path.text);
    if (!self->file)
        return failed(self);
    self->holds_signal = writing && pgw_size_signal_hold();
    if (fstat(fileno(self->file), &file) != 0)
        return pgw_archive_close(self, failed(self));
    self->size = self->unread = (uint64_t)file.st_size;
    return PGW_OK;
}

/* Each chunk is seeded with the hash of those before. */
pgw_status pgw_archive_checksum(const pgw_archive *self, uint64_t size, uint64_t *checksum)
{
    uint8_t chunk[CHECKSUM_CHUNK_BYTES];

    *checksum = 0;
    if (fseeko(self->file, 0, SEEK_SET) != 0)
        return failed(self);
    for (uint64_t length; (length = MIN(size, sizeof chunk)) > 0; size -= length) {
        if (fread(chunk, length, 1, self->file) != 1)
            return failed(self);
        *checksum = pgw_hash(chunk, length, *checksum);
    }
    return fseeko(self->file, 0, SEEK_CUR) == 0 ? PGW_OK : failed(self);
}

pgw_status pgw_archive_close(pgw_archive *self, pgw_status status)
{
    if (status == PGW_OK && !self->writing)
        status = pgw_expect(self, self->unread == 0, "it goes on past its end");
    else if (status == PGW_OK && (fflush(self->file) != 0 || fsync(fileno(self->file)) != 0))
        status = failed(self);
    pgw_file_close(self->file);
    pgw_size_signal_release(self->holds_signal);
    return status;
}

pgw_status pgw_expect_room(const pgw_archive *self, uint64_t count, uint64_t size)
{
    return pgw_expect(self, self->writing || count <= self->unread / size, "it ends too soon");
}

pgw_status pgw_move_bytes(pgw_archive *self, void *bytes, uint64_t size)
{
    if (size == 0)
        return PGW_OK;
    if (self->writing) {
        self->size += size;
        return fwrite(bytes, size, 1, self->file) == 1 ? PGW_OK : failed(self);
    }
    PGW_TRY(pgw_expect_room(self, size, 1));
    self->unread -= size;
    return fread(bytes, size, 1, self->file) == 1 ? PGW_OK : failed(self);
}

pgw_status pgw_move_array(pgw_archive *self, void *pointer, uint64_t count, uint64_t size)
{
    void *array;

    PGW_TRY(pgw_expect_room(self, count, size));
    if (!self->writing)
        PGW_TRY(pgw_alloc(self->engine, pointer, count, size, "the cache's index", self->error));
    memcpy(&array, pointer, sizeof array);
    return pgw_move_bytes(self, array, count * size);
}

/* A length that includes the NUL, or 0 for no text. */
pgw_status pgw_move_text(pgw_archive *self, char **text)
{
    uint64_t size = *text ? strlen(*text) + 1 : 0;

    PGW_TRY(PGW_MOVE(self, size));
    if (size == 0)
        return PGW_OK;
    PGW_TRY(pgw_move_array(self, text, size, 1));
    return pgw_expect(self, (*text)[size - 1] == '\0', "a name has no end");
}

pgw_status pgw_move_names(pgw_archive *self, pgw_names *names)
{
    uint64_t size = pgw_names_text_bytes(names);

    PGW_TRY(PGW_MOVE(self, size));
    PGW_TRY(pgw_move_array(self, &names->text, size, 1));
    self->built_bytes += pgw_names_index_bytes(names->count);
    if (self->writing || size == 0)
        return PGW_OK;
    PGW_TRY(pgw_expect(self, names->text[size - 1] == '\0', "a name has no end"));
    PGW_TRY(pgw_names_index(self->engine, names, size, self->error));

    bool distinct = true;

    for (uint32_t i = 0; distinct && i < names->count; i++)
        distinct = pgw_names_find(names, pgw_names_get(names, i), pgw_names_length(names, i)) == i;
    return pgw_expect(self, distinct, "a name comes twice");
}
