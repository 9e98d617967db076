/*
 * Going on from a model file. All that one round leaves to the next is the rows' margins and the
 * bounds on those, and the trees give both again: one pass takes each window of rows down them all.
 *
 * The record tells other parameters, labels, weights and cuts, but nothing short of a pass could
 * tell other values under the same cuts. So the file's last round is not replayed but grown again,
 * and must come out the same. A finished model has no later rounds that could make up for what
 * one round overlooks, such as two labels swapped within a leaf, so it has several grown again.
 */
#ifndef PGW_BOOST_TRAIN_RESUME_H
#define PGW_BOOST_TRAIN_RESUME_H

#include "train/trainer.h"

/* Brings a started trainer to where it was after its model's last round, if that has any. */
PGW_CHECKED pgw_status pgw_resume(pgw_trainer *trainer, pgw_error *error);

#endif
