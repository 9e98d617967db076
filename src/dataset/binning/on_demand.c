/* Opening an iterator, which first makes the binned pages that it asks for if they are absent. */
#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"

pgw_status pgw_iter_restart_sized(pgw_iter *iter, const pgw_iter_options *options, size_t size,
                                  pgw_error *error)
{
    pgw_dataset *dataset = pgw_iter_dataset(iter);
    pgw_iter_options given;

    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(pgw_check_iter_options(dataset, &given, error));
    if (pgw_part_is_binned((pgw_part)given.kind)) {
        PGW_AUTO(pgw_store_release)
        pgw_store *store = pgw_dataset_store(dataset, (pgw_part)given.kind);

        /* An empty sample has no pages to make others from, and needs none. */
        if (!store &&
            !(pgw_dataset_table(dataset)->source && pgw_dataset_table(dataset)->pages == 0))
            PGW_TRY(pgw_dataset_prepare(dataset, given.kind, NULL, error));
    }
    return pgw_iter_start(iter, &given, error);
}

pgw_status pgw_iter_open_sized(pgw_dataset *dataset, const pgw_iter_options *options, size_t size,
                               pgw_iter **iter, pgw_error *error)
{
    PGW_AUTO(pgw_iter_close) pgw_iter *self = NULL;

    *iter = NULL;
    PGW_TRY(pgw_iter_create(dataset, &self, error));
    PGW_TRY(pgw_iter_restart_sized(self, options, size, error));
    *iter = pgw_steal(&self);
    return PGW_OK;
}
