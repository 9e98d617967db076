#include "pager/disks.h"

#include "base/engine.h"
#include "pager/cache_names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A default page of bins is about four of these, and disks read at full rate in such requests. */
#define STRIPE_BYTES (256 * KIB)
#define PIECE_MARK ".disk"

const char *pgw_disk_of(const pgw_disks *disks, uint32_t piece)
{
    const char *directory = disks->directories;

    while (--piece > 0)
        directory += strlen(directory) + 1;
    return directory;
}

static pgw_status add_disk(pgw_disks *disks, const char *directory, pgw_error *error)
{
    size_t used = (size_t)(pgw_disk_of(disks, ++disks->striping.last_piece) - disks->directories);

    if (used + strlen(directory) + PGW_DISKS_MAX > sizeof disks->directories)
        return PGW_FAIL_ERRNO(error, ENAMETOOLONG, "cannot stripe a cache over %s", directory);
    memcpy(disks->directories + used, directory, strlen(directory));
    return PGW_OK;
}

pgw_status pgw_disks_choose(const char *const *names, pgw_disks *disks, pgw_error *error)
{
    *disks = (pgw_disks){0};
    for (uint32_t i = 0; names && names[i]; i++) {
        if (i + 1 == PGW_DISKS_MAX || !*names[i])
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "`disks` takes the paths of up to %d directories", PGW_DISKS_MAX - 1);
        disks->striping.stripe_bytes = STRIPE_BYTES;
        PGW_TRY(add_disk(disks, pgw_path_absolute(names[i]).text, error));
    }
    return PGW_OK;
}

static const char *base_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* Of an absolute path. */
static pgw_path parent_of(pgw_path path)
{
    path.text[MAX(1, base_of(path.text) - 1 - path.text)] = '\0';
    return path;
}

/* How the names of a cache's pieces begin: `place` and then `owner`. */
typedef struct prefix {
    char place[128]; /* for people, and to know what an earlier cache at this path has left */
    char owner[24];
} prefix;

/* Returns an errno. Inodes are reused, so the time of birth counts too, where it is known. */
static int find_prefix(const char *cache, prefix *found)
{
    struct statx directory = {0};
    int code = statx(AT_FDCWD, cache, 0, STATX_INO | STATX_BTIME, &directory) ? errno : 0;
    bool is_dated = directory.stx_mask & STATX_BTIME;
    uint64_t identity[] = {directory.stx_ino, is_dated ? (uint64_t)directory.stx_btime.tv_sec : 0,
                           is_dated ? directory.stx_btime.tv_nsec : 0};
    const char *name = base_of(cache);

    snprintf(found->place, sizeof found->place, "%s.%08" PRIx32,
             strlen(name) <= 100 ? name : "pagewood", (uint32_t)pgw_hash(cache, strlen(cache), 0));
    snprintf(found->owner, sizeof found->owner, "-%016" PRIx64 ".",
             pgw_hash(identity, sizeof identity, 0));
    return code;
}

/* A cache that was removed looks the same from here as one that was moved, so its pieces stay. */
static pgw_status look_for_strays(pgw_engine *engine, const char *disk, const char *cache,
                                  pgw_error *error)
{
    prefix own = {0};
    int code = *cache ? find_prefix(cache, &own) : 0;
    DIR *listing = code ? NULL : opendir(disk);
    size_t place = strlen(own.place);

    if (!listing)
        return PGW_FAIL_ERRNO(error, code ? code : errno, "cannot stripe a cache over %s", disk);
    for (struct dirent *entry; *cache && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, own.place, place) != 0 || strstr(entry->d_name, own.owner))
            continue;
        pgw_warn(engine,
                 "an earlier cache at %s has left pages on another disk: once no cache links to "
                 "them, remove %s/%.*s*",
                 cache, disk, (int)(place + strlen(own.owner)), entry->d_name);
        break;
    }
    closedir(listing);
    return PGW_OK;
}

pgw_status pgw_disks_check(pgw_engine *engine, const pgw_disks *disks, const char *cache,
                           pgw_error *error)
{
    for (uint32_t piece = 1; piece <= disks->striping.last_piece; piece++) {
        const char *disk = pgw_disk_of(disks, piece);

        PGW_TRY(look_for_strays(engine, disk, cache, error));
        if (pgw_is_in_ram(disk))
            pgw_warn(engine, "%s is on tmpfs, so the cache takes RAM beyond the budget", disk);
    }
    return PGW_OK;
}

pgw_path pgw_piece_path(const char *cache, const char *file, uint32_t piece)
{
    char name[NAME_MAX + 1];

    snprintf(name, sizeof name, "%.*s" PIECE_MARK "%u.pages", (int)strcspn(file, "."), file, piece);
    return pgw_path_join(cache, piece ? name : file);
}

uint32_t pgw_piece_in(const char *name)
{
    const char *mark = strstr(name, PIECE_MARK);

    return mark ? (uint32_t)strtoul(mark + strlen(PIECE_MARK), NULL, 10) : 0;
}

/* Returns an errno. Where there is no link, the target is empty. */
static int read_link(const char *cache, const char *link, pgw_path *target)
{
    *target = (pgw_path){0};
    if (readlink(link, target->text, PATH_MAX) < 0)
        return errno == EINVAL || errno == ENOENT ? 0 : errno;
    if (*target->text != '/')
        *target = pgw_path_join(cache, target->text);
    return 0;
}

pgw_status pgw_disks_find(const char *cache, const char *file, pgw_striping striping,
                          pgw_disks *disks, pgw_error *error)
{
    *disks = (pgw_disks){.striping.stripe_bytes = striping.stripe_bytes};
    for (uint32_t piece = 1; piece <= striping.last_piece; piece++) {
        pgw_path link = pgw_piece_path(cache, file, piece);
        pgw_path target;
        int code = read_link(cache, link.text, &target);

        if (code)
            return PGW_FAIL_ERRNO(error, code, "cannot read %s", link.text);
        PGW_TRY(add_disk(disks, *target.text ? parent_of(target).text : "", error));
    }
    return PGW_OK;
}

static pgw_path target_for(const char *disk, const prefix *own, const char *link)
{
    char name[NAME_MAX + 1];

    snprintf(name, sizeof name, "%s%s%.64s", own->place, own->owner, base_of(link));
    return pgw_path_join(disk, name);
}

static pgw_status make_links(const pgw_disks *disks, const char *cache, const char *file,
                             prefix *own, pgw_error *error)
{
    int code = find_prefix(cache, own);

    for (uint32_t piece = 1; !code && piece <= disks->striping.last_piece; piece++) {
        const char *disk = pgw_disk_of(disks, piece);
        pgw_path link = pgw_piece_path(cache, file, piece);

        if (*disk && symlink(target_for(disk, own, link.text).text, link.text) != 0)
            code = errno;
    }
    if (!code)
        code = pgw_sync_names_at(cache);
    if (!code && !pgw_may_exist(cache, PGW_MANIFEST_NAME))
        code = pgw_sync_names_at(pgw_path_join(cache, "..").text);
    return code ? PGW_FAIL_ERRNO(error, code, "cannot link %s/%s to other disks", cache, file)
                : PGW_OK;
}

pgw_status pgw_pieces_create(const pgw_disks *disks, const char *cache, const char *file,
                             pgw_striped_file *opened, pgw_error *error)
{
    prefix own;

    PGW_TRY(make_links(disks, cache, file, &own, error));
    for (uint32_t piece = 1; piece <= disks->striping.last_piece; piece++) {
        const char *disk = pgw_disk_of(disks, piece);
        pgw_path path = pgw_piece_path(cache, file, piece);

        if (*disk) {
            path = target_for(disk, &own, path.text);
            unlink(path.text); /* which stayed if its link went while the disk was away */
        }

        int fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        int code = fd < 0 ? errno : *disk ? pgw_sync_names_at(disk) : 0;

        if (fd >= 0)
            opened->fds[opened->opened++] = fd;
        if (code)
            return PGW_FAIL_ERRNO(error, code, "cannot write %s", path.text);
    }
    return PGW_OK;
}

/* Returns an errno. A link with a second name is also in a copy that was made by hard links. */
static int examine(const char *cache, const char *link, pgw_path *target, bool *is_own)
{
    int code = read_link(cache, link, target);
    struct stat status;
    prefix own;

    *is_own = false;
    if (code || !*target->text)
        return code;
    if (lstat(link, &status) != 0)
        return errno;
    code = find_prefix(cache, &own);

    const char *owner = strstr(base_of(target->text), own.owner);

    *is_own = !code && status.st_nlink == 1 && owner &&
              strcmp(owner + strlen(own.owner), base_of(link)) == 0;
    return code;
}

bool pgw_piece_is_own(const char *cache, const char *link)
{
    pgw_path target;
    bool is_own;

    return examine(cache, link, &target, &is_own) == 0 && is_own;
}

void pgw_piece_remove(pgw_engine *engine, const char *cache, const char *name)
{
    pgw_path link = pgw_path_join(cache, name);
    pgw_path target;
    bool is_own;

    if (examine(cache, link.text, &target, &is_own) != 0)
        return; /* for the next change */
    if (is_own && unlink(target.text) == 0)
        pgw_sync_names_at(parent_of(target).text);
    else if (is_own && errno != ENOENT)
        pgw_warn(engine, "cannot remove %s: %s", target.text, strerror(errno));
    else if (!is_own && *target.text && access(target.text, F_OK) == 0)
        pgw_warn(engine,
                 "%s no longer uses %s, but a cache that it is a copy of, or that is a copy of it, "
                 "may: remove that file once none does",
                 cache, target.text);
    unlink(link.text);
}
