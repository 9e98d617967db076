/* quantile_alpha as text. */
#ifndef PGW_BOOST_QUANTILES_H
#define PGW_BOOST_QUANTILES_H

#include "math/decimal.h"
#include "objective/objective.h"

#define PGW_QUANTILES_BYTES (PGW_QUANTILES_MAX * PGW_DECIMAL_BYTES)

/* Takes "0.1,0.9" or "[0.1, 0.9]", and NULL for the median. Returns NULL, or what it must be. */
const char *pgw_parse_quantiles(const char *text, pgw_quantiles *quantiles);

/* As "0.1,0.9", which is the same text however they were spelt. Returns `text`. */
const char *pgw_print_quantiles(const pgw_quantiles *quantiles, char text[PGW_QUANTILES_BYTES]);

#endif
