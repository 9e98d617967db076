/*
 * A model's record and its file: resuming, counting rounds, early stopping and saving.
 *
 * A run that saves checkpoints writes each tree as JSON once, to a scratch file, and a checkpoint
 * copies that text. So a save goes at the disk's speed, and never asks whether to stop.
 */
#ifndef PGW_BOOST_TRAIN_CHECKPOINT_H
#define PGW_BOOST_TRAIN_CHECKPOINT_H

#include "common/config.h"
#include "model/save.h"

/* Releases may round otherwise, and a record does not say which of them made it. */
#define PGW_OR_EARLIER_RELEASE "or an earlier release trained it; `init_model` trains on from it"

typedef struct pgw_checkpointer {
    const pgw_config *config;
    pgw_model *model;         /* the one in training, from pgw_checkpointer_adopt on */
    pgw_model *found;         /* to resume, until then */
    bool path_was_ours;       /* at the start, options.path had a model or nothing */
    pgw_printed printed;      /* the finished rounds; fd is -1 unless the run saves checkpoints */
    pgw_printed printed_best; /* those up to the best */
    pgw_printed printed_safe; /* those of the last checkpoint */
    uint64_t saved_bytes;     /* of all the model files that checkpoints have written */
    uint32_t saved_rounds;    /* of the model at options.path, if this run saved or resumed it */
} pgw_checkpointer;

/* Comes before any work. Checks options.path, and loads what is there to resume. */
PGW_CHECKED pgw_status pgw_checkpointer_open(pgw_checkpointer *self, const pgw_config *config,
                                             pgw_error *error);

/* Collective. Gives the new model the trees and the record that were found, if of the same run. */
PGW_CHECKED pgw_status pgw_checkpointer_adopt(pgw_checkpointer *self, pgw_model *model,
                                              pgw_error *error);

/* Counts the round as finished, and saves a checkpoint if one is due. Until then, a checkpoint
 * leaves its trees out. */
PGW_CHECKED pgw_status pgw_checkpointer_record(pgw_checkpointer *self, const pgw_round *round,
                                               pgw_error *error);

/* Cuts and saves the model, or saves what a run that ends with a failed `status` has finished. Call
 * it even after a failed open. */
PGW_CHECKED pgw_status pgw_checkpointer_close(pgw_checkpointer *self, pgw_status status,
                                              pgw_error *error);

/* For a file whose trees and record do not agree. */
PGW_CHECKED pgw_status pgw_refuse_damaged(const pgw_config *config, pgw_error *error);

bool pgw_training_is_over(const pgw_config *config, const pgw_model *model);

/* What early stopping goes by, of a round that has been scored. */
static inline const pgw_metric *pgw_stopping_metric(const pgw_round *round)
{
    return &round->metrics[round->metric_count - 1];
}

static inline bool pgw_is_better(const pgw_metric *metric, double best)
{
    return metric->higher_is_better ? metric->value > best : metric->value < best;
}

#endif
