/*
 * The one place that decides what a value means. Readers split bytes, name the types that their
 * source declares, and bring each value here, as text or as a number. It comes back as a float: a
 * number, seconds, a category's code or NaN; or as a query's id; or with a problem.
 *
 *     binding.h      which column is which feature or role
 *     conventions.h  what a cache or model remembers of all that
 *     precision.h    what float32 would lose
 *     summary.h      the refusals and warnings that need all rows
 *
 * Invariants:
 * 1. A column's type is set once, by the expected schema, an option or its first values.
 * 2. Categories are numbered as they are met, and spelled as they were. The caller gives them their
 *    codes when all are known; see spellings.h.
 * 3. The pgw_convert functions change nothing, so threads may call them together.
 * 4. A reader may pass by this layer with a feature's number that pgw_is_ordinary accepts.
 */
#ifndef PGW_INPUT_COLUMNS_INTERPRETER_H
#define PGW_INPUT_COLUMNS_INTERPRETER_H

#include "input/columns/precision.h"

#define PGW_DOUBTS_SHOWN 5

/* What the rows are for. */
typedef struct pgw_intent {
    /* NULL, or the features to deliver, in its order and with its types and conventions. */
    const pgw_schema *expected;
    bool labels_wanted;       /* the roles default to those of `expected` */
    bool has_all_classes;     /* `expected` has, so another is refused */
    bool needs_labels;        /* rows that have neither labels nor their bounds are refused */
    bool extends;             /* the rows join the expected ones, so other columns get a warning */
    const uint64_t *entries;  /* NULL, or the values that each expected feature has had */
    pgw_precision *precision; /* may be NULL */
} pgw_intent;

typedef struct pgw_column_list {
    const char *const *names; /* or numbers */
    uint32_t count;
} pgw_column_list;

/* For an option that names one column, or is NULL. */
static inline pgw_column_list pgw_one_column(const char *const *option)
{
    return (pgw_column_list){option, *option != NULL};
}

/* What the user says of the columns. The lists without a count end with NULL, or are NULL. */
typedef struct pgw_column_options {
    pgw_column_list roles[PGW_ROLES];
    const char *const *ignore;
    const char *const *categorical;
    const char *const *missing;
    const char *const *not_missing;
    bool replaces_numbers; /* the expected schema's missing numbers do not apply */
    bool spares_labels;    /* no number is a missing label */
    bool drop_unlabeled;
} pgw_column_options;

/* The text of a column that nobody declared categorical, counted by what it looks like. */
typedef struct pgw_survey {
    uint32_t target;
    uint8_t *looks;                /* for each category, a pgw_look or PGW_LOOK_QUANTITY */
    uint64_t cells[PGW_LOOKS + 1]; /* of each */

    /* The first category that is no number, and where a reader of files met it. */
    uint32_t first_text;
    const char *file;
    uint64_t line;
} pgw_survey;

#define PGW_LOOK_QUANTITY PGW_LOOKS /* a word that begins with a digit, as "3 kg" does */

/* One pass over one source. */
typedef struct pgw_interpreter {
    pgw_engine *engine;
    pgw_intent intent;
    bool is_typed; /* the source tells nulls from text, and text from numbers */
    bool spares_labels;
    bool drop_unlabeled;
    pgw_conventions conventions;
    pgw_precision *precision; /* never NULL */
    pgw_precision no_precision;

    pgw_schema *schema;    /* of what the source has; NULL until its columns are known */
    pgw_reading *readings; /* for each slot; NULL in a source that has nothing but numbers */
    pgw_survey *surveys;
    uint32_t survey_count;

    uint64_t rows;
    uint64_t dropped_rows;
    uint32_t doubts; /* about single columns */
} pgw_interpreter;

/* It must not move afterwards, and must be closed even after a failure. */
PGW_CHECKED pgw_status pgw_interpreter_open(pgw_engine *engine, pgw_intent intent,
                                            const pgw_column_options *options, bool is_typed,
                                            pgw_interpreter *self, pgw_error *error);
void pgw_interpreter_close(pgw_interpreter *self);

/* Whether the rows are for prediction, which needs only their features and base margins. */
static inline bool pgw_is_predicting(const pgw_interpreter *self)
{
    return self->intent.expected && !self->intent.labels_wanted;
}

/* Counts a doubt about a column, and returns whether it is among the few that get a warning. */
static inline bool pgw_doubt(pgw_interpreter *self)
{
    return self->doubts++ < PGW_DOUBTS_SHOWN;
}

/* Makes the schema that of the expected one, with its names and types but no categories. */
PGW_CHECKED pgw_status pgw_adopt_expected(pgw_interpreter *self, pgw_error *error);

/* For a source whose columns have types, once it has a schema. All start unknown. */
PGW_CHECKED pgw_status pgw_begin_types(pgw_interpreter *self, pgw_error *error);

static inline pgw_reading *pgw_reading_of(const pgw_interpreter *self, uint32_t target)
{
    return &self->readings[pgw_column_slot(self->schema->features, target)];
}

/*
 * Says that a column has values of the type `found`, which may be unknown, and `is_declared` if its
 * source calls it categorical. That sets its type if it has none yet, and is refused if it is of
 * another kind. `where` names the column for that message.
 */
PGW_CHECKED pgw_status pgw_find_type(pgw_interpreter *self, uint32_t target, pgw_cell_type found,
                                     bool is_declared, const char *where, pgw_error *error);

void pgw_set_notation(pgw_interpreter *self, uint32_t target, pgw_notation notation,
                      unsigned date_orders);

/* Whether a feature that has no categories and no conventions takes a number as it is. NaN passes.
 */
static inline bool pgw_is_ordinary(const pgw_interpreter *self, uint32_t feature, float value)
{
    return !pgw_may_be_missing_number(&self->conventions.missing, value) &&
           !(fabsf(value) >= PGW_LARGE_VALUE &&
             (isinf(value) || pgw_lists_large(self->precision, feature)));
}

typedef struct pgw_value {
    float value; /* for any target but PGW_QID */
    uint64_t qid;
    pgw_number number; /* for pgw_precision_note */
    pgw_span name;     /* with PGW_PROBLEM_NEW_NAME: in the text that was given, or in `spelling` */
    pgw_quoted spelling;
} pgw_value;

/* NaN is a null. */
pgw_problem pgw_convert_number(const pgw_interpreter *self, uint32_t target, pgw_number number,
                               pgw_value *value);

/* Text in a column whose type is still unknown gives PGW_PROBLEM_NOT_NUMBER. */
pgw_problem pgw_convert_text(const pgw_interpreter *self, uint32_t target, pgw_span text,
                             bool is_sampled, pgw_value *value);

/* If `*problem` is PGW_PROBLEM_NEW_NAME, adds the name, and leaves no problem or another. */
PGW_CHECKED pgw_status pgw_add_name(pgw_interpreter *self, uint32_t target, pgw_value *value,
                                    pgw_problem *problem, pgw_error *error);

/* Every batch comes here on its way out, with what was noted of it. */
PGW_CHECKED pgw_status pgw_finish_batch(pgw_interpreter *self, const pgw_plain_batch *batch,
                                        pgw_remainders *noted, pgw_error *error);

/* Gives a categorical column a survey, unless it has one. */
PGW_CHECKED pgw_status pgw_begin_survey(pgw_interpreter *self, uint32_t target, pgw_error *error);

#endif
