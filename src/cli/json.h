/*
 * Writes JSON as it comes, so that a million names or cuts take no memory. `key` is a plain word
 * inside an object, and NULL elsewhere. A failed write shows in the file's error flag.
 */
#ifndef PGW_CLI_JSON_H
#define PGW_CLI_JSON_H

#include <pagewood/engine.h>
#include <stdio.h>

typedef struct json_writer {
    FILE *file;
    uint32_t depth;
    bool comma; /* whether one must come before the next value */
} json_writer;

/* `bracket` is one of {[ and then of ]}. The outermost value ends its line. */
void put_open(json_writer *json, const char *key, char bracket);
void put_close(json_writer *json, char bracket);

void put_integer(json_writer *json, const char *key, uint64_t value);
void put_bool(json_writer *json, const char *key, bool value);

/* NULL, text that is not UTF-8 and a number that is not finite become null. */
void put_text(json_writer *json, const char *key, const char *text);
void put_float(json_writer *json, const char *key, float value);
void put_double(json_writer *json, const char *key, double value);

/* An object with a count for each kind of page, from an array that pgw_kind indexes. */
void put_kinds(json_writer *json, const char *key, const uint64_t *counts);

#endif
