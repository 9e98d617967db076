/* Opening an iterator, which first makes the binned pages that it asks for if they are absent. */
#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"

static pgw_status ensure_kind(pgw_dataset *dataset, pgw_kind kind, pgw_error *error)
{
    pgw_store *store = pgw_dataset_store(dataset, (pgw_part)kind);
    bool is_absent = !store;

    pgw_store_release(store);
    return is_absent ? pgw_dataset_prepare(dataset, kind, NULL, error) : PGW_OK;
}

pgw_status pgw_iter_restart_sized(pgw_iter *iter, const pgw_iter_options *options, size_t size,
                                  pgw_error *error)
{
    pgw_dataset *dataset = pgw_iter_dataset(iter);
    pgw_iter_options given;

    PGW_TRY(pgw_refuse_inherited(dataset->info.engine, error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(pgw_check_iter_options(dataset, &given, error));
    if (pgw_part_is_binned((pgw_part)given.kind))
        PGW_TRY(ensure_kind(dataset, given.kind, error));
    return pgw_iter_start(iter, &given, error);
}

pgw_status pgw_iter_open_sized(pgw_dataset *dataset, const pgw_iter_options *options, size_t size,
                               pgw_iter **iter, pgw_error *error)
{
    PGW_TRY(pgw_iter_create(dataset, iter, error));

    pgw_status status = pgw_iter_restart_sized(*iter, options, size, error);

    if (status != PGW_OK) {
        pgw_iter_close(*iter);
        *iter = NULL;
    }
    return status;
}
