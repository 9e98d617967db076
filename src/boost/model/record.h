/*
 * What a model says of the training that made it, so that a later run can go on from it. Nothing
 * here depends on pages, budget, threads, device or the order of the rows.
 */
#ifndef PGW_BOOST_RECORD_H
#define PGW_BOOST_RECORD_H

#include "model/json_reader.h"
#include "parameter/parameter.h"

#include <pagewood/plumbing.h>

/* What two runs must agree on. Each is kept as text, and is empty where it does not apply. */
typedef enum pgw_fact {
    PGW_FACT_INIT_MODEL, /* a hash; it comes first, since it decides others */
    PGW_FACT_PARAMETERS, /* the first of the parameter table, whose others follow */
    PGW_FACT_EARLY_STOPPING = PGW_FACT_PARAMETERS + PGW_PARAMETERS_MAX,
    PGW_FACT_EVAL_METRIC,
    PGW_FACT_ROWS,
    PGW_FACT_FEATURES,
    PGW_FACT_VALID_ROWS,
    PGW_FACT_NUM_CLASS,
    /* From here on they are hashes. */
    PGW_FACT_LABELS,
    PGW_FACT_WEIGHTS,
    PGW_FACT_BOUNDS,
    PGW_FACT_GROUPS,
    PGW_FACT_BASE_MARGINS,
    PGW_FACT_CUTS,
    PGW_FACT_FEATURE_WEIGHTS,
    PGW_FACT_VALID_LABELS,
    PGW_FACT_VALID_WEIGHTS,
    PGW_FACTS,
} pgw_fact;

/* Small letters, digits and "+-.,:_@" only, so it needs no escapes. */
typedef struct pgw_word {
    char text[32];
} pgw_word;

typedef struct pgw_record {
    uint32_t rounds; /* that were trained, be they cut off or not; 0 if there is no record */
    uint64_t digest; /* pgw_record_digest, when the model was saved */
    pgw_word facts[PGW_FACTS];

    /* Only with early stopping. */
    uint32_t cut; /* 1 if training has ended, and the trees after the best round are gone */
    uint32_t best_round;
    double best_score;
    double last_score; /* of the last round that the model has */
} pgw_record;

static inline bool pgw_record_stops_early(const pgw_record *record)
{
    return record->facts[PGW_FACT_EARLY_STOPPING].text[0] != '\0';
}

/* As the model file names it; NULL for a place that no record fills. */
const char *pgw_fact_key(pgw_fact fact);

/* Notes the facts that are parameters. `options` have been settled. */
void pgw_record_parameters(pgw_record *record, const pgw_train_options *options, locale_t c_locale);

/* A hash of the trees, whose own is given, and of how far training has come. */
uint64_t pgw_record_digest(const pgw_record *record, uint64_t tree_digest);

/* The shortest decimal that gives `value` back. `c_locale` is the locale "C". */
pgw_word pgw_word_of_real(double value, locale_t c_locale);

/* The text itself; or if no word can hold that, "hash:" and its hash. */
pgw_word pgw_word_of_text(const char *text);

pgw_word pgw_word_of_count(uint64_t count);
pgw_word pgw_word_of_hash(uint64_t hash);

/* Refuses, by naming the first difference, unless the file at `path` has the facts of `own`. */
PGW_CHECKED pgw_status pgw_record_compare(const pgw_record *found, const pgw_record *own,
                                          const char *path, pgw_error *error);

/* As a JSON object whose values are all strings. */
void pgw_record_write(const pgw_record *record, pgw_emitter *json, const char *key);
PGW_CHECKED pgw_status pgw_record_read(pgw_record *record, pgw_json *json);

/* The place of a parameter that is in the table. */
pgw_word *pgw_record_parameter(pgw_record *record, const char *name);

#endif
