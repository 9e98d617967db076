/* Numbers as the shortest decimals that read back the same, several times faster than printf. */
#ifndef PGW_CLI_NUMBERS_H
#define PGW_CLI_NUMBERS_H

#include <pagewood/plumbing.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DECIMAL_BYTES 32

/* Writes fewer than DECIMAL_BYTES, with no NUL, and returns the end. */
char *decimal_float(char *text, float value);

/* As values of JSON. One that is not finite becomes null. */
void emit_integer(pgw_emitter *json, const char *key, uint64_t value);
void emit_float(pgw_emitter *json, const char *key, float value);
void emit_double(pgw_emitter *json, const char *key, double value);
void emit_bool(pgw_emitter *json, const char *key, bool value);

#ifdef __cplusplus
}
#endif

#endif
