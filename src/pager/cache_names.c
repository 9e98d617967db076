#include "pager/cache_names.h"

#include <pagewood/dataset.h>

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool pgw_may_exist(const char *directory, const char *name)
{
    pgw_path path = pgw_path_join(directory, name);

    return access(path.text, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool pgw_has_cache_files(const char *path)
{
    return pgw_may_exist(path, PGW_MANIFEST_NAME) || pgw_may_exist(path, PGW_LOCK_NAME);
}

bool pgw_is_share_name(const char *name)
{
    size_t start = strlen(PGW_SHARE_PREFIX);

    return strncmp(name, PGW_SHARE_PREFIX, start) == 0 && name[start] &&
           !name[start + strspn(name + start, "0123456789")] && strlen(name) < start + 8;
}

bool pgw_is_in_any_directory(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0;
}

bool pgw_find_any_share(const char *path, pgw_path *share)
{
    DIR *listing = opendir(path);
    long lowest = LONG_MAX;

    if (!listing)
        return false;
    for (struct dirent *entry; (entry = readdir(listing));) {
        long rank = pgw_is_share_name(entry->d_name)
                        ? strtol(entry->d_name + strlen(PGW_SHARE_PREFIX), NULL, 10)
                        : LONG_MAX;

        if (rank < lowest && pgw_has_cache_files(pgw_path_join(path, entry->d_name).text)) {
            *share = pgw_path_join(path, entry->d_name);
            lowest = rank;
        }
    }
    closedir(listing);
    return lowest < LONG_MAX;
}

bool pgw_is_cache(const char *path)
{
    pgw_path share;

    return pgw_has_cache_files(path) || pgw_find_any_share(path, &share);
}

static bool is_cache_name(const char *directory, const char *name)
{
    static const char *const marks[] = {PGW_MANIFEST_NAME, PGW_NEW_MANIFEST_NAME, PGW_LOCK_NAME,
                                        PGW_GROWING_NAME};
    pgw_path share;

    /* Anywhere, since these would make a user's directory pass for a cache. */
    for (size_t i = 0; i < LENGTH_OF(marks); i++)
        if (strcmp(name, marks[i]) == 0)
            return true;
    if (pgw_is_share_name(name))
        return pgw_find_any_share(directory, &share);
    return fnmatch("+([a-z_])-+([0-9]).@(index|?(disk+([0-9]).)pages)", name, FNM_EXTMATCH) == 0 &&
           pgw_has_cache_files(directory);
}

static bool names_cache_file(const char *path)
{
    char directory[PATH_MAX];
    char name[PATH_MAX];

    snprintf(directory, sizeof directory, "%s", path);
    snprintf(name, sizeof name, "%s", path);
    return is_cache_name(dirname(directory), basename(name));
}

pgw_status pgw_refuse_cache_name(const char *path, pgw_error *error)
{
    char target[PATH_MAX];

    if (names_cache_file(path) || (realpath(path, target) && names_cache_file(target)))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s has a name that a cache uses, so it is left alone: choose another",
                        path);
    return PGW_OK;
}
