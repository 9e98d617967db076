/*
 * The parameters of training. Each is a member of pgw_train_options and a line of table.c, from
 * which follow its default, its check, its place in the model's record, the command's option and
 * help, Python's keyword and its row in docs/parameters.md.
 *
 * 1. A model's record lists parameters in the table's order, which is thus part of its bytes.
 * 2. A new parameter is recorded only when it makes a difference to the trees, so that older
 * checkpoints still resume.
 */
#ifndef PGW_BOOST_PARAMETER_H
#define PGW_BOOST_PARAMETER_H

#include "objective/quantiles.h"

#define PGW_PARAMETERS_MAX 64
#define PGW_ROUND_TREES_MAX 10000 /* over all outputs */

/* When the model's record has a parameter. */
typedef enum pgw_recording {
    PGW_RECORD_IF_CHANGED,
    PGW_RECORD_ALWAYS,
    PGW_RECORD_IF_NOT_ZERO,
    PGW_RECORD_IF_TAKEN,  /* by the objective */
    PGW_RECORD_IF_CUSTOM, /* the caller gives the gradients */
    PGW_RECORD_NEVER,     /* a resumed run may change it, or it is one of the facts in record.h */
} pgw_recording;

typedef struct pgw_parameter {
    pgw_option option;
    double initial; /* the default of any but a text. If it is NaN, NaN is in range. */
    double low;     /* these two count if there is an option.range */
    double high;
    pgw_recording recording;
    const char *misplaced; /* refuses a change under an objective that does not take it */
} pgw_parameter;

/* NULL beyond the last, or if there is none. */
const pgw_parameter *pgw_parameter_at(size_t place);
const pgw_parameter *pgw_parameter_find(const char *name);

/* The value in `options`. A choice counts as its place, and any other pointer as 0 or 1. */
double pgw_parameter_value(const pgw_parameter *parameter, const pgw_train_options *options);

/* That of the first NULL, if `text` is NULL or not among them. */
size_t pgw_place_of_choice(pgw_choices *choices, const char *text);

/* Checks the parameters, alone and together, and fills in the defaults that the objective decides.
 */
PGW_CHECKED pgw_status pgw_settle_parameters(pgw_train_options *options, pgw_error *error);

/* These two take options that have been settled. */
bool pgw_parameter_is_recorded(const pgw_parameter *parameter, const pgw_train_options *options);
pgw_objective_parameters pgw_parameters_of(const pgw_train_options *options);

pgw_objective_parameters pgw_default_parameters(const pgw_objective *objective);

/* A member of an objective's parameters, as pgw_parameter_value would give it. Not quantiles. */
double pgw_field_get(const pgw_objective_field *field, const pgw_objective_parameters *parameters);
void pgw_field_set(const pgw_objective_field *field, pgw_objective_parameters *parameters,
                   double value);

#endif
