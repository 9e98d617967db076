/*
 * Reads a JSON file one value at a time. Jansson alone would hold the whole document, at about ten
 * times the size of the file; here it decodes only the strings.
 *
 *     PGW_TRY(pgw_json_enter(json, '[', &list));
 *     while (pgw_json_more(json, &list))
 *         PGW_TRY(pgw_json_float(json, &value));
 *     PGW_TRY(pgw_json_leave(json, &list));
 */
#ifndef PGW_BOOST_JSON_READER_H
#define PGW_BOOST_JSON_READER_H

#include "math/decimal.h"

#include <pagewood/engine.h>

typedef struct pgw_json {
    pgw_engine *engine;
    const char *path;
    pgw_error *error; /* where every function here describes a failure */
    int fd;
    int read_error; /* an errno, once a read has failed */
    locale_t c_locale;
    int next;        /* the byte at `offset`, or EOF */
    uint64_t offset; /* between calls, where a token starts */
    uint32_t width;  /* of `next` in the file: more than 1 if it is escaped */
    bool in_string;  /* the JSON that is being read is the contents of a string */
    char *text;      /* the last string or key, decoded */

    /* Not a FILE, whose position the exit of a forked child would move. */
    uint64_t buffer_offset;
    size_t buffered;
    unsigned char buffer[4096];
} pgw_json;

/* An array or object that is being read. */
typedef struct pgw_json_list {
    char closer;
    uint64_t count; /* of the items begun */
} pgw_json_list;

/* The reader must be closed, even after a failure. */
PGW_CHECKED pgw_status pgw_json_open(pgw_json *json, pgw_engine *engine, const char *path,
                                     pgw_error *error);
void pgw_json_close(pgw_json *json);

/* Goes to where the reader was earlier. */
PGW_CHECKED pgw_status pgw_json_seek(pgw_json *json, uint64_t offset, bool in_string);

/* Between these two, the contents of a string are read as JSON. */
PGW_CHECKED pgw_status pgw_json_enter_string(pgw_json *json);
PGW_CHECKED pgw_status pgw_json_leave_string(pgw_json *json);

/* Describes damage at the reader's offset, and evaluates to PGW_ERR_DAMAGED. */
#define PGW_JSON_FAIL(json, ...) (pgw_json_describe(json, __VA_ARGS__), PGW_ERR_DAMAGED)
void pgw_json_describe(const pgw_json *json, const char *format, ...) PGW_PRINTF(2, 3);

/* `opener` is '[' or '{'. An object's item is a key and then a value. */
PGW_CHECKED pgw_status pgw_json_enter(pgw_json *json, char opener, pgw_json_list *list);
bool pgw_json_more(pgw_json *json, pgw_json_list *list);
PGW_CHECKED pgw_status pgw_json_leave(pgw_json *json, const pgw_json_list *list);

/* These two leave their result in json->text. */
PGW_CHECKED pgw_status pgw_json_key(pgw_json *json);
PGW_CHECKED pgw_status pgw_json_string(pgw_json *json);

/* A number may be in quotes, as XGBoost's parameters are. */
PGW_CHECKED pgw_status pgw_json_integer(pgw_json *json, int32_t least, int32_t most,
                                        int32_t *value);
PGW_CHECKED pgw_status pgw_json_float(pgw_json *json, float *value);

/* A string of hexadecimal digits. */
PGW_CHECKED pgw_status pgw_json_hash(pgw_json *json, uint64_t *hash);

/* Passes over any value. */
PGW_CHECKED pgw_status pgw_json_skip(pgw_json *json);

#endif
