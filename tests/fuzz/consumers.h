/* All that can be done with a cache or a model that the readers have accepted. */
#ifndef PGW_TESTS_FUZZ_CONSUMERS_H
#define PGW_TESTS_FUZZ_CONSUMERS_H

#include "dataset/table/pieces.h"

#include <pagewood/boost.h>

/*
 * Keeps the first failure, so that the other consumers still run. Aborts on one that no content
 * could excuse, such as that of a system call.
 */
void keep_first(pgw_error *first, pgw_status status, const pgw_error *error);

/* Reads, converts and sums the pages of one kind, from copies that end where a block does. */
pgw_status consume_pages(pgw_dataset *dataset, pgw_kind kind, pgw_error *error);

/* Does that for all kinds; and counts, rebins, trains and predicts. */
pgw_status consume_dataset(pgw_dataset *dataset, pgw_error *error);

/* Predicts from raw pages and from bins. */
pgw_status consume_model(const pgw_model *model, pgw_dataset *dataset, pgw_error *error);

/* Saves the model as saved.json, which must load as the same trees. Only a name may prevent it. */
pgw_status check_saving(pgw_engine *engine, const pgw_model *model, pgw_error *error);

#endif
