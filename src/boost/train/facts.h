/* The facts of a model's record: what a run must share with the one that it resumes. */
#ifndef PGW_BOOST_TRAIN_FACTS_H
#define PGW_BOOST_TRAIN_FACTS_H

#include "train/labels.h"
#include "tree/numbering.h"
#include "tree/splits.h"

/* Collective. Notes them in a new model, and refuses ranks whose facts differ. */
PGW_CHECKED pgw_status pgw_note_facts(const pgw_config *config, const pgw_label_summary *labels,
                                      const pgw_split_rules *rules, const pgw_numbering *numbering,
                                      pgw_model *model, pgw_error *error);

#endif
