/*
 * What LightGBM and XGBoost call their parameters, objectives and metrics, where that is not a name
 * of Pagewood's own. foreign.c has the tables, and translate.c applies them. Lists end with NULL.
 */
#ifndef PGW_BOOST_FOREIGN_H
#define PGW_BOOST_FOREIGN_H

#include <pagewood/boost.h>

#define PGW_ANY_VALUE "*"

typedef struct pgw_foreign_parameter {
    const char *const *names;   /* with the aliases */
    const char *const *neutral; /* the values that ask for nothing; the first is for messages */
    const char *becomes;        /* an option, or a rule of translate.c, for any other value; */
    const char *advice;         /* without which that is refused, with this unless it is NULL */
} pgw_foreign_parameter;

/* An objective or a metric. */
typedef struct pgw_foreign_value {
    const char *const *names;
    const char *becomes; /* NULL if it is refused */
    const char *advice;
    pgw_named_value implies; /* the peer's default for a parameter that belongs to it */
} pgw_foreign_value;

/* Each gives NULL for a name that is not in its table. In a parameter, a dash is an underscore. */
const pgw_foreign_parameter *pgw_lightgbm_parameter(const char *name);
const pgw_foreign_parameter *pgw_xgboost_parameter(const char *name);
const pgw_foreign_value *pgw_foreign_objective(const char *name);
const pgw_foreign_value *pgw_foreign_metric(const char *name);

#endif
