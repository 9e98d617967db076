#include "dataset/format/share.h"

#include "dataset/table/dataset.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static pgw_path directory_of(const char *path, uint32_t rank)
{
    char name[32];

    snprintf(name, sizeof name, PGW_SHARE_PREFIX "%u", rank);
    return pgw_path_join(path, name);
}

static pgw_status take_path(const char *path, pgw_path *found, pgw_error *error)
{
    if (strlen(path) >= PATH_MAX)
        return PGW_FAIL_ERRNO(error, ENAMETOOLONG, "cannot open %s", path);
    memcpy(found->text, path, strlen(path) + 1);
    return PGW_OK;
}

bool pgw_share_exists(const pgw_engine *engine, const char *path, pgw_path *own)
{
    if (take_path(path, own, NULL) != PGW_OK)
        return false;
    if (pgw_rank_count(engine) > 1)
        *own = directory_of(path, pgw_rank(engine));
    return pgw_has_cache_files(own->text);
}

pgw_status pgw_share_find(pgw_engine *engine, const char *path, pgw_path *found, pgw_error *error)
{
    if (pgw_rank_count(engine) > 1 && pgw_has_cache_files(path))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s is the cache of one process, not of %u ranks: ingest it again with "
                        "that many, to another path",
                        path, pgw_rank_count(engine));
    if (pgw_share_exists(engine, path, found))
        return PGW_OK;
    PGW_TRY(take_path(path, found, error));
    /* Another rank's share can say how many ranks there should be. */
    pgw_find_any_share(path, found);
    return PGW_OK;
}

/* Whatever else is there is not ours to mix with. */
static pgw_status check_only_shares(const char *path, pgw_error *error)
{
    DIR *listing = opendir(path);
    bool foreign = !listing;

    if (!listing && errno != ENOTDIR)
        return PGW_FAIL_ERRNO(error, errno, "cannot list %s", path);
    for (struct dirent *entry; !foreign && (entry = readdir(listing));)
        foreign = !pgw_is_share_name(entry->d_name) && !pgw_is_in_any_directory(entry->d_name);
    if (listing)
        closedir(listing);
    if (foreign)
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s exists and is not a cache of several ranks, so it is left alone", path);
    return PGW_OK;
}

pgw_status pgw_share_place(pgw_engine *engine, const char *path, pgw_path *found, pgw_error *error)
{
    PGW_TRY(pgw_refuse_cache_name(path, error));
    if (pgw_rank_count(engine) == 1 && !pgw_has_cache_files(path) &&
        pgw_find_any_share(path, found))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s is a cache of several ranks, so it is left alone", path);
    PGW_TRY(take_path(path, found, error));
    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return PGW_FAIL_ERRNO(error, errno, "cannot make %s", path);
    *found = directory_of(path, pgw_rank(engine));
    if (pgw_rank(engine) == 0 &&
        pgw_has_cache_files(directory_of(path, pgw_rank_count(engine)).text))
        pgw_warn(engine,
                 "%s has shares from a build by more ranks: those from " PGW_SHARE_PREFIX
                 "%u on will be of no use, and can be removed",
                 path, pgw_rank_count(engine));
    return check_only_shares(path, error);
}

pgw_status pgw_share_check(const pgw_table *table, const char *path, pgw_error *error)
{
    const pgw_engine *engine = table->directory.engine;
    const pgw_rank_share *share = &table->share;
    uint32_t ranks = MAX(share->ranks, 1);

    if (ranks != pgw_rank_count(engine))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s was built by %u %s, and cannot be opened by %u: run pagewood-mpi with "
                        "that many, or ingest again",
                        path, ranks, ranks == 1 ? "rank" : "ranks", pgw_rank_count(engine));
    if (share->rank != pgw_rank(engine))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s does not have this rank's share here, but that of rank %u; with disks "
                        "of their own, machines must have the ranks that they had in the build",
                        path, share->rank);
    return PGW_OK;
}

pgw_status pgw_share_count(pgw_engine *engine, pgw_table *table, uint64_t groups, pgw_error *error)
{
    static const char what[] = "the size of the table";
    pgw_totals *totals = &table->totals;

    PGW_TRY(pgw_ranks_add_up(engine, table->base_rows[table->pages], &totals->rows, what, error));
    PGW_TRY(pgw_ranks_add_up(engine, groups, &totals->groups, what, error));
    if (totals->rows.all > PGW_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "there are more rows than the limit of 2^40");
    PGW_TRY(pgw_copy_array(engine, &totals->entries, table->entries, table->features,
                           sizeof(uint64_t), what, error));
    return pgw_allreduce(engine, (int64_t *)totals->entries, table->features, PGW_REDUCE_SUM, what,
                         error);
}

/* Binned kinds are left out: a rank makes what it lacks. */
static uint64_t hash_parts(const pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    uint64_t parts[3 + PGW_FIELDS] = {info->cuts ? info->cuts->fingerprint : 0,
                                      pgw_has_raw_pages(dataset), info->feature_weights != NULL};

    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        parts[3 + field] = pgw_dataset_set(dataset, PGW_PART_LABEL + field) != NULL;
    return pgw_hash(parts, sizeof parts, 0);
}

pgw_status pgw_share_join(const pgw_dataset *dataset, pgw_table *table, pgw_error *error)
{
    pgw_engine *engine = table->directory.engine;
    uint64_t parts = hash_parts(dataset);

    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    PGW_TRY(pgw_ranks_compare(engine, &table->share.build, sizeof table->share.build,
                              "the builds that their shares of the cache are from", error));
    PGW_TRY(pgw_ranks_compare(engine, &parts, sizeof parts,
                              "the cuts, fields or raw pages that their shares of the cache have",
                              error));
    return pgw_share_count(engine, table, pgw_dataset_info(dataset)->groups, error);
}

pgw_status pgw_refuse_share(const pgw_table *table, const char *action, pgw_error *error)
{
    if (!table->share.ranks)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT, "a cache of several ranks cannot %s: ingest it again",
                    action);
}
