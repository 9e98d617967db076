/* fast_float, for C. */
#ifndef PGW_INPUT_SOURCE_NUMBER_H
#define PGW_INPUT_SOURCE_NUMBER_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Reads the decimal number that `text` begins with, correctly rounded whatever the locale, and
 * returns where it ends, or NULL if there is none. What is too large becomes an infinity.
 */
const char *pgw_parse_float(const char *text, const char *end, float *value);

/* The same in double precision, for text that pgw_parse_float has accepted. */
double pgw_parse_double(const char *text, const char *end);

#ifdef __cplusplus
}
#endif

#endif
