/* The names by which a directory is known for a cache. */
#ifndef PGW_PAGER_CACHE_NAMES_H
#define PGW_PAGER_CACHE_NAMES_H

#include "pager/system.h"

#define PGW_MANIFEST_NAME "pagewood.manifest"
#define PGW_NEW_MANIFEST_NAME "pagewood.manifest.new"
#define PGW_LOCK_NAME "pagewood.lock"
#define PGW_GROWING_NAME "pagewood.growing"

/* The cache of several ranks is a directory of caches, their shares, named by this and a number. */
#define PGW_SHARE_PREFIX "rank-"

/* A directory that cannot be searched is not thereby foreign, nor its files fit to be removed. */
bool pgw_may_exist(const char *directory, const char *name);

bool pgw_has_cache_files(const char *path); /* as pgw_is_cache, but not for such a directory */
bool pgw_is_share_name(const char *name);
bool pgw_is_in_any_directory(const char *name); /* even the root of a new file system */

/* Refuses `path` for any other use if a cache has that name or may take it, also behind a link. */
PGW_CHECKED pgw_status pgw_refuse_cache_name(const char *path, pgw_error *error);

/* Finds that of the lowest rank, and leaves `share` alone if there is none. */
bool pgw_find_any_share(const char *path, pgw_path *share);

#endif
