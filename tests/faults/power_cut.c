#include "faults/power_cut.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NODES_MAX = 96,
    MOMENTS_MAX = 128,
    CHANGES_MAX = 256,
    NAME_BYTES = 64,
    FILE_BYTES_MAX = 2 * MIB,
    SECTOR_BYTES = 512,
    OPEN_DIRECTORIES_MAX = 4,
};

#define NEVER UINT32_MAX

typedef struct contents {
    uint8_t *bytes;
    size_t size;
} contents;

/* A file or a directory. The first is the root. */
typedef struct node {
    int fd; /* held, so that no other file gets its number */
    ino_t number;
    bool is_directory;
    bool is_link;          /* whose contents are its target, and last with its name */
    char name[NAME_BYTES]; /* its latest; empty once that is removed */
    struct node *parent;
    contents seen[MOMENTS_MAX];
    uint32_t synced[MOMENTS_MAX]; /* the moment whose contents are durable, by moment */
} node;

/* The making of a name, its removal, or both at once for a rename. */
typedef struct name_change {
    node *directory;
    node *target;
    char made[NAME_BYTES];
    char removed[NAME_BYTES];
    uint32_t seen_from;
    uint32_t durable_from;
} name_change;

static struct record {
    const char *root;
    bool running;
    bool fails_after_rename;
    bool fails_next_sync;
    uint32_t moments;
    uint32_t node_count;
    uint32_t change_count;
    node nodes[NODES_MAX];
    name_change changes[CHANGES_MAX];
} record;

/* NULL for one that is not in the record. */
static node *find_node(ino_t number)
{
    for (node *at = record.nodes; at < record.nodes + record.node_count; at++)
        if (at->number == number)
            return at;
    return NULL;
}

static node *node_at(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 ? find_node(status.st_ino) : NULL;
}

/* It is seen from the next moment on. An empty `name` is none. */
static void rename_node(node *target, const char *name)
{
    ASSERT(record.change_count < CHANGES_MAX && strlen(name) < NAME_BYTES, "the record is full");

    name_change *change = &record.changes[record.change_count++];

    *change = (name_change){target->parent, target, .seen_from = record.moments,
                            .durable_from = record.moments ? NEVER : 0};
    memcpy(change->removed, target->name, NAME_BYTES);
    memcpy(change->made, name, strlen(name));
    memcpy(target->name, change->made, NAME_BYTES);
}

static int notice(const char *path, const struct stat *status, int type, struct FTW *place)
{
    char directory[PATH_MAX];

    if (find_node(status->st_ino))
        return 0;
    ASSERT(record.node_count < NODES_MAX, "the record is full");

    node *found = &record.nodes[record.node_count++];

    *found = (node){open(path, type == FTW_SL ? O_PATH | O_NOFOLLOW : O_RDONLY), status->st_ino,
                    .is_directory = type == FTW_D, .is_link = type == FTW_SL};
    if (place->level > 0) {
        snprintf(directory, sizeof directory, "%.*s", place->base, path);
        found->parent = node_at(directory);
        rename_node(found, path + place->base);
    }
    return 0;
}

static bool are_equal(contents one, contents other)
{
    return one.size == other.size && (!one.size || memcmp(one.bytes, other.bytes, one.size) == 0);
}

static contents read_contents(const node *file)
{
    static uint8_t bytes[FILE_BYTES_MAX];
    ssize_t size = file->is_directory ? 0
                   : file->is_link    ? readlinkat(file->fd, "", (char *)bytes, sizeof bytes)
                                      : pread(file->fd, bytes, sizeof bytes, 0);

    ASSERT(size >= 0 && size < FILE_BYTES_MAX, "cannot record %s", file->name);
    return (contents){size ? memcpy(malloc(size), bytes, size) : NULL, size};
}

static void record_moment(void)
{
    uint32_t now = record.moments;

    ASSERT(now + 1 < MOMENTS_MAX, "the record is full");
    ASSERT(nftw(record.root, notice, OPEN_DIRECTORIES_MAX, FTW_PHYS) == 0, "cannot list: %m");
    for (node *at = record.nodes; at < record.nodes + record.node_count; at++) {
        at->seen[now] = read_contents(at);
        if (at->is_link)
            at->synced[now] = now;
        at->synced[now + 1] = at->synced[now];
    }
    record.moments++;
}

static void sync_node(node *synced)
{
    synced->synced[record.moments] = record.moments - 1;
    for (name_change *at = record.changes; at < record.changes + record.change_count; at++)
        if (at->directory == synced)
            at->durable_from = MIN(at->durable_from, record.moments);
}

static int remove_with(int (*call)(const char *), const char *path)
{
    if (!record.running)
        return call(path);
    record_moment();

    node *removed = node_at(path);
    int result = call(path);

    if (removed && result == 0)
        rename_node(removed, "");
    return result;
}

/* The linker chooses these names. NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
__typeof__(fsync) __wrap_fsync;
__typeof__(rename) __wrap_rename, __real_rename;
__typeof__(unlink) __wrap_unlink, __real_unlink;
__typeof__(rmdir) __wrap_rmdir, __real_rmdir;
__typeof__(statx) __wrap_statx;

/* A directory that a cut puts back stands for the same one, though its inode is new. */
int __wrap_statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
    (void)directory, (void)path, (void)flags, (void)mask;
    *status = (struct statx){0};
    return 0;
}

int __wrap_fsync(int fd)
{
    struct stat status;

    if (!record.running)
        return 0;
    if (record.fails_next_sync) {
        record.fails_next_sync = false;
        errno = EIO;
        return -1;
    }
    record_moment();
    ASSERT(fstat(fd, &status) == 0 && find_node(status.st_ino), "a file elsewhere is synced");
    sync_node(find_node(status.st_ino));
    return 0;
}

int __wrap_rename(const char *from, const char *to)
{
    if (!record.running)
        return __real_rename(from, to);
    record_moment();
    ASSERT(__real_rename(from, to) == 0, "cannot rename %s: %m", from);
    rename_node(node_at(to), strrchr(to, '/') + 1);
    record.fails_next_sync = record.fails_after_rename;
    record.fails_after_rename = false;
    return 0;
}

int __wrap_unlink(const char *path)
{
    return remove_with(__real_unlink, path);
}

int __wrap_rmdir(const char *path)
{
    return remove_with(__real_rmdir, path);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

void record_begin(const char *root)
{
    record.root = root;
    record.running = true;
    record_moment();
}

void record_fail_sync_after_rename(void)
{
    record.fails_after_rename = true;
}

uint32_t record_end(void)
{
    record_moment();
    record.running = false;
    return record.moments;
}

void record_free(void)
{
    for (node *at = record.nodes; at < record.nodes + record.node_count; at++) {
        close(at->fd);
        for (uint32_t moment = 0; moment < record.moments; moment++)
            free(at->seen[moment].bytes);
    }
    memset(&record, 0, sizeof record);
}

/* What a cut leaves. */
typedef struct image {
    uint64_t seed;
    uint32_t moment;
    uint32_t unsynced;
    fate contents[NODES_MAX];
    fate changes[CHANGES_MAX];
    uint32_t name_count;
    const name_change *names[CHANGES_MAX]; /* the changes that made them */
} image;

static void remove_name(image *self, const node *directory, const char *name)
{
    for (uint32_t i = 0; i < self->name_count; i++)
        if (self->names[i]->directory == directory && strcmp(self->names[i]->made, name) == 0)
            self->names[i] = self->names[--self->name_count];
}

static fate next_fate(image *self, const power_cut *cut)
{
    ASSERT(self->unsynced < UNSYNCED_MAX, "too much is unsynced");
    return cut->fates[self->unsynced++];
}

static image image_of(const power_cut *cut)
{
    image self = {.seed = cut->seed, .moment = cut->moment};

    for (uint32_t i = 0; i < record.node_count; i++) {
        const node *file = &record.nodes[i];

        if (!are_equal(file->seen[cut->moment], file->seen[file->synced[cut->moment]]))
            self.contents[i] = next_fate(&self, cut);
    }
    for (uint32_t i = 0; i < record.change_count; i++) {
        const name_change *change = &record.changes[i];

        if (change->seen_from > cut->moment)
            break;
        if (change->durable_from > cut->moment)
            self.changes[i] = next_fate(&self, cut);
        if (self.changes[i] != FATE_KEPT)
            continue;
        remove_name(&self, change->directory, change->removed);
        remove_name(&self, change->directory, change->made);
        if (*change->made)
            self.names[self.name_count++] = change;
    }
    return self;
}

/* Valid until the next call. */
static contents tear(contents old, contents new, uint64_t seed)
{
    static uint8_t bytes[FILE_BYTES_MAX];
    size_t least = MIN(old.size, new.size);
    size_t size =
        test_random(&seed) % 2 ? new.size : least + test_random(&seed) % (new.size - least + 1);

    memset(bytes, 0, size);
    for (size_t at = 0; at < size; at += SECTOR_BYTES) {
        contents source = test_random(&seed) % 2 ? new : old;

        if (at < source.size)
            memcpy(bytes + at, source.bytes + at, MIN(SECTOR_BYTES, source.size - at));
    }
    return (contents){bytes, size};
}

static contents contents_in(const image *self, const node *file)
{
    uint32_t index = (uint32_t)(file - record.nodes);
    contents old = file->seen[file->synced[self->moment]];
    contents new = file->seen[self->moment];

    if (self->contents[index] == FATE_TORN)
        return tear(old, new, self->seed + index);
    return self->contents[index] == FATE_KEPT ? new : old;
}

static void write_node(const char *path, const node *written, contents held)
{
    if (written->is_directory) {
        ASSERT(mkdir(path, 0777) == 0, "cannot make %s: %m", path);
        return;
    }

    if (written->is_link) {
        char target[PATH_MAX];

        snprintf(target, sizeof target, "%.*s", (int)held.size, held.bytes);
        ASSERT(symlink(target, path) == 0, "cannot link %s: %m", path);
        return;
    }

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);

    ASSERT(fd >= 0 && (!held.size || write(fd, held.bytes, held.size) == (ssize_t)held.size),
           "cannot write %s: %m", path);
    close(fd);
}

/* Returns a hash of all that is below `directory`, and writes that too if `writing`. */
static uint64_t walk(const image *self, const node *directory, const char *path, bool writing)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < self->name_count; i++) {
        const name_change *name = self->names[i];
        char below[PATH_MAX];

        if (name->directory != directory)
            continue;

        contents held = contents_in(self, name->target);

        snprintf(below, sizeof below, "%s/%s", path, name->made);
        if (writing)
            write_node(below, name->target, held);
        hash += pgw_hash(held.bytes, held.size, pgw_hash(below, strlen(below), 0));
        if (name->target->is_directory)
            hash += walk(self, name->target, below, writing);
    }
    return hash;
}

uint32_t count_unsynced(uint32_t moment)
{
    return image_of(&(power_cut){.moment = moment}).unsynced;
}

uint64_t power_cut_hash(const power_cut *cut)
{
    image left = image_of(cut);

    return walk(&left, record.nodes, record.root, false);
}

static int remove_below_root(const char *path, const struct stat *status, int type,
                             struct FTW *place)
{
    (void)status, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

void power_cut_apply(const power_cut *cut)
{
    image left = image_of(cut);

    ASSERT(nftw(record.root, remove_below_root, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS) == 0,
           "cannot empty %s: %m", record.root);
    walk(&left, record.nodes, record.root, true);
}

const char *power_cut_describe(const power_cut *cut)
{
    static char text[2 * KIB];
    image left = image_of(cut);
    FILE *stream = fmemopen(text, sizeof text - 1, "w");

    fprintf(stream, "a cut at moment %u of %u that loses", cut->moment, record.moments);
    for (const name_change *at = record.changes; at < record.changes + record.change_count; at++) {
        if (left.changes[at - record.changes] != FATE_KEPT)
            fprintf(stream, " [%s -> %s]", at->removed, at->made);
        if (!*at->removed && left.contents[at->target - record.nodes] != FATE_KEPT)
            fprintf(stream, " [bytes of %s]", at->made);
    }
    fclose(stream);
    return text;
}
