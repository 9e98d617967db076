/* The shortest decimal that reads back as the same number, several times faster than printf. */
#ifndef PGW_CLI_DECIMAL_H
#define PGW_CLI_DECIMAL_H

#ifdef __cplusplus
extern "C" {
#endif

#define DECIMAL_BYTES 32

/* These write fewer than DECIMAL_BYTES, with no NUL, and return the end. */
char *decimal_float(char *text, float value);
char *decimal_double(char *text, double value);

#ifdef __cplusplus
}
#endif

#endif
