/*
 * Where a table's rows came from. It tells whether a cache is up to date, how more rows are read,
 * and whether it has them already. It is stored at the end of the table's index.
 */
#ifndef PGW_DATASET_TABLE_HISTORY_H
#define PGW_DATASET_TABLE_HISTORY_H

#include "input/source/shards.h"

typedef struct pgw_setting {
    char *key;
    char *value;
} pgw_setting;

/*
 * The options of a build from files that are not at their defaults, so a later release can add
 * options without making older caches stale. Keys that this one does not know are kept.
 */
typedef struct pgw_settings {
    pgw_setting *list;
    uint32_t count;
} pgw_settings;

/* The rows of the build, or of one append. */
typedef struct pgw_load {
    uint64_t rows;
    uint64_t hash;   /* of those rows; 0 for the build's, until an append has needed it */
    uint64_t shards; /* how many files they came from; 0 for any other source */
} pgw_load;

/* What has become of a table since its build. Stored. */
typedef enum pgw_alteration {
    PGW_UNALTERED,
    PGW_AMENDED, /* the first release stored this for fresh cuts too */
    PGW_RECUT,   /* and never amended */
} pgw_alteration;

/* Zeroed is empty. */
typedef struct pgw_history {
    uint32_t built_parts; /* a bit for each part that the build made */
    uint32_t alteration;  /* a pgw_alteration; pgw_info.amended knows of later amendments too */
    uint64_t cut_rows;    /* that the cuts were made from; 0 if they came from elsewhere */
    pgw_settings settings;
    pgw_load *loads; /* the build's is first */
    uint64_t load_count;
    pgw_shards shards; /* of all loads, in order; the first release stored relative paths */

    /* The features, or PGW_LABEL, that appends have given names since the cuts were made. */
    uint32_t *unsorted;
    uint32_t unsorted_count;
} pgw_history;

/* `copy` starts zeroed, and must be cleared even after a failure. */
PGW_CHECKED pgw_status pgw_history_copy(pgw_engine *engine, const pgw_history *from,
                                        pgw_history *copy, pgw_error *error);
void pgw_history_clear(pgw_history *history);

/* The load gets all the shards that no earlier one has. */
PGW_CHECKED pgw_status pgw_history_add_load(pgw_engine *engine, pgw_history *history, pgw_load load,
                                            pgw_error *error);
PGW_CHECKED pgw_status pgw_history_add_shards(pgw_engine *engine, pgw_history *history,
                                              const pgw_shards *shards, pgw_error *error);
/* Makes the paths of its files absolute, so that they are known from any working directory. */
PGW_CHECKED pgw_status pgw_history_anchor(pgw_engine *engine, pgw_history *history,
                                          pgw_error *error);

PGW_CHECKED pgw_status pgw_history_add_unsorted(pgw_engine *engine, pgw_history *history,
                                                uint32_t feature, pgw_error *error);
bool pgw_history_is_unsorted(const pgw_history *history, uint32_t feature);
uint64_t pgw_appended_rows(const pgw_history *history);

PGW_CHECKED pgw_status pgw_settings_add(pgw_engine *engine, pgw_settings *settings, const char *key,
                                        const char *value, pgw_error *error);
void pgw_settings_clear(pgw_settings *settings);

#endif
