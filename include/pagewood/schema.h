/*
 * A schema names a table's features, categories and classes. It is reference-counted, and is not
 * changed once a writer, dataset or model has it. Names are UTF-8 and live until the schema is
 * changed or released.
 */
#ifndef PAGEWOOD_SCHEMA_H
#define PAGEWOOD_SCHEMA_H

#include <pagewood/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_FEATURES_MAX (UINT32_C(1) << 24)
#define PGW_CATEGORIES_MAX (UINT32_C(1) << 24) /* float32 counts exactly to here */
#define PGW_NONE UINT32_MAX                    /* no such feature, category or bin */

/* Stands for the label wherever a function takes a feature: its categories are the classes. */
#define PGW_LABEL (UINT32_MAX - 1)

typedef struct pgw_schema pgw_schema;

/* Makes a schema of `features` numeric features without names. */
PGW_API PGW_CHECKED pgw_status pgw_schema_create(pgw_engine *engine, uint32_t features,
                                                 pgw_schema **schema, pgw_error *error);
PGW_API pgw_schema *pgw_schema_retain(const pgw_schema *schema);
PGW_API void pgw_schema_release(pgw_schema *schema);

/* Names the first feature that has no name. Name all or none; a repeated name is an error. */
PGW_API PGW_CHECKED pgw_status pgw_schema_add_name(pgw_schema *schema, const char *name,
                                                   pgw_error *error);

/* Records which source columns gave the labels and the weights. Either may be NULL. */
PGW_API PGW_CHECKED pgw_status pgw_schema_set_roles(pgw_schema *schema, const char *label,
                                                    const char *weight, pgw_error *error);

/*
 * A text, or NULL, in which the readers note what later rows must share with the first,
 * such as the user's missing tokens. A booster stores it with its model, and need not look inside.
 */
PGW_API PGW_CHECKED pgw_status pgw_schema_set_conventions(pgw_schema *schema, const char *text,
                                                          pgw_error *error);
PGW_API const char *pgw_schema_conventions(const pgw_schema *schema);

/*
 * The whole number that has been taken off a feature's values, so that float32 tells large ones
 * apart; or 0, as for most. Pages, cuts and thresholds all have the differences. It is one of the
 * conventions, and is taken off all rows that are built with this schema.
 */
PGW_API double pgw_schema_origin(const pgw_schema *schema, uint32_t feature);
PGW_API PGW_CHECKED pgw_status pgw_schema_set_origin(pgw_schema *schema, uint32_t feature,
                                                     double origin, pgw_error *error);

/*
 * "dates", "times" or "durations" if a feature's values are the seconds of those; "text" if its
 * categories look like integers, but were strings in a table; and otherwise NULL.
 */
PGW_API const char *pgw_schema_source_type(const pgw_schema *schema, uint32_t feature);

/* Whether later rows may give a numeric feature values of such a type, or numbers for NULL. */
PGW_API bool pgw_schema_takes_type(const pgw_schema *schema, uint32_t feature, const char *type);

/* Whether the user declared this text to stand for a missing value. */
PGW_API bool pgw_schema_is_missing_token(const pgw_schema *schema, const char *text);

/* Counts the numbers that stand for a missing value, and gives up to `room` of them. */
PGW_API uint32_t pgw_schema_missing_numbers(const pgw_schema *schema, double *numbers,
                                            uint32_t room);

/*
 * Makes `feature` categorical, with at least `categories` codes that have no names: its values
 * are their own codes. Pass 0 for a feature whose names follow, or to let the data decide.
 */
PGW_API PGW_CHECKED pgw_status pgw_schema_set_categorical(pgw_schema *schema, uint32_t feature,
                                                          uint32_t categories, pgw_error *error);

/*
 * Gives the code of a category of `feature`, which becomes categorical, adding the name if it is
 * new. `name` need not end in NUL and must not contain one. `code` may be NULL.
 */
PGW_API PGW_CHECKED pgw_status pgw_schema_add_category(pgw_schema *schema, uint32_t feature,
                                                       const char *name, size_t length,
                                                       uint32_t *code, pgw_error *error);

PGW_API uint32_t pgw_schema_features(const pgw_schema *schema);
PGW_API const char *pgw_schema_name(const pgw_schema *schema, uint32_t feature); /* or NULL */
PGW_API uint32_t pgw_schema_find(const pgw_schema *schema, const char *name);    /* or PGW_NONE */
PGW_API const char *pgw_schema_label(const pgw_schema *schema);                  /* or NULL */
PGW_API const char *pgw_schema_weight(const pgw_schema *schema);                 /* or NULL */

PGW_API bool pgw_schema_is_categorical(const pgw_schema *schema, uint32_t feature);
PGW_API uint32_t pgw_schema_categories(const pgw_schema *schema, uint32_t feature);

/* The name of a category, or NULL where values are their own codes. */
PGW_API const char *pgw_schema_category(const pgw_schema *schema, uint32_t feature, uint32_t code);

/* The code for a name, or PGW_NONE. Where values are their own codes, "7" gives 7. */
PGW_API uint32_t pgw_schema_find_category(const pgw_schema *schema, uint32_t feature,
                                          const char *name, size_t length);

/*
 * Gives each category of a feature its code among those of another schema's, or PGW_NONE. A name
 * that is not there may be found in another spelling, as "7.0" is under "7" and "True" under "1".
 */
PGW_API PGW_CHECKED pgw_status pgw_schema_match_categories(const pgw_schema *from, uint32_t feature,
                                                           const pgw_schema *into,
                                                           uint32_t into_feature, uint32_t *codes,
                                                           pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
