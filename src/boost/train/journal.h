/*
 * The rounds that a checkpoint has beyond its model file. Writing the whole file each time would
 * cost the square of its size, so most checkpoints only add their new trees to a journal beside it.
 *
 * An entry is a JSON array of the new trees and then the record of the training, whose digest
 * covers all trees from the first. So an entry that is torn, stale or of another run is known, and
 * it is always safe to pass over a journal: training only has more rounds to grow again.
 */
#ifndef PGW_BOOST_TRAIN_JOURNAL_H
#define PGW_BOOST_TRAIN_JOURNAL_H

#include "model/save.h"

/* Adds what `printed` has beyond `earlier` to the journal of the model file at `path`, durably. */
PGW_CHECKED pgw_status pgw_journal_append(const pgw_model *model, const pgw_printed *earlier,
                                          const pgw_printed *printed, const char *path,
                                          pgw_error *error);

/* Adds to the model from `path` the entries that follow on from it and end before `rounds`. */
PGW_CHECKED pgw_status pgw_journal_replay(pgw_model *model, const char *path, uint32_t rounds,
                                          pgw_error *error);

void pgw_journal_remove(const char *path);

#endif
