/* Makes Arrow streams from the tests' own buffers. Nothing is copied, and nothing needs freeing. */
#ifndef PGW_TESTS_INPUT_ARRAYS_PRODUCER_H
#define PGW_TESTS_INPUT_ARRAYS_PRODUCER_H

#include "input/arrays/arrow_abi.h"
#include "input/arrays/gathered.h"

#define COLUMNS_MAX 12
#define RECORDS_MAX 8

typedef struct column {
    const char *name;
    const char *format;
    const void *data;
    const void *more[3]; /* the buffers after `data` */
    const void *validity;
    int64_t offset;
    int64_t length; /* default: what the record batch needs */
    const struct column *dictionary;
} column;

/* A record batch. Its columns end at one without a format. */
typedef struct record {
    int64_t rows;
    column columns[COLUMNS_MAX];
    int64_t offset;
    const void *validity;
} record;

typedef struct node {
    struct ArrowSchema schema;
    struct ArrowArray array;
    const void *buffers[5];
} node;

typedef struct producer {
    record records[RECORDS_MAX]; /* they end at one without columns; the first gives the schema */
    int fail_at;                 /* the call, from 1, that fails */
    const char *failure;

    int calls;
    int unreleased; /* streams, schemas and batches */
    node columns[COLUMNS_MAX];
    node dictionaries[COLUMNS_MAX];
    struct ArrowSchema *schemas[COLUMNS_MAX];
    struct ArrowArray *arrays[COLUMNS_MAX];
} producer;

struct ArrowArrayStream stream_of(producer *self);

/* A column, with designated initialisers for what it has besides its data. */
#define COLUMN(title, type, ...)                                                                   \
    {                                                                                              \
        title, type, .data = __VA_ARGS__                                                           \
    }
#define TEXT(title, bytes, ...) COLUMN(title, "u", ARRAY(int32_t, __VA_ARGS__), .more = {bytes})
#define FLOATS(title, ...) COLUMN(title, "f", ARRAY(float, __VA_ARGS__))
#define RECORD(count, ...)                                                                         \
    {                                                                                              \
        count, .columns = { __VA_ARGS__ }                                                          \
    }
#define STREAM(...) (&(producer){.records = {__VA_ARGS__}})

#endif
