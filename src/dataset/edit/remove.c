/* Removing a whole cache, with what it has on other disks. */
#include "dataset/format/change.h"
#include "dataset/format/share.h"

#include <errno.h>
#include <unistd.h>

pgw_status pgw_cache_remove(pgw_engine *engine, const char *path, pgw_error *error)
{
    pgw_path share;

    PGW_TRY(pgw_refuse_inherited(engine, error));
    if (!path)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "removing a cache needs its path");
    if (access(path, F_OK) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path);
    if (pgw_rank_count(engine) == 1 && pgw_has_cache_files(path))
        return pgw_change_remove(engine, path, error);
    if (pgw_share_exists(engine, path, &share))
        PGW_TRY(pgw_change_remove(engine, share.text, error));
    else if (pgw_rank_count(engine) > 1 || !pgw_is_cache(path))
        return PGW_FAIL(error, PGW_ERR_FOREIGN, "%s is not a Pagewood cache, so it is left alone",
                        share.text);
    while (pgw_rank_count(engine) == 1 && pgw_find_any_share(path, &share))
        PGW_TRY(pgw_change_remove(engine, share.text, error));
    rmdir(path); /* which is empty for the last rank */
    return PGW_OK;
}
