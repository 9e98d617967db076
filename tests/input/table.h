/* Gathers what pgw_input_read delivers, after checking it against that function's promises. */
#ifndef PGW_TESTS_INPUT_TABLE_H
#define PGW_TESTS_INPUT_TABLE_H

#include "input/reader/input.h"
#include "support/support.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Zero means the default: two threads and 4 MiB. */
typedef struct request {
    char unused;              /* C11 has no empty initialiser, and READ() needs one */
    const char *const *paths; /* default: the file that write_data wrote */
    pgw_file_options options;
    const pgw_schema *expected;
    bool labels_wanted;
    uint32_t threads;
    uint64_t memory_bytes;
    uint32_t cancel_at; /* the progress report, from 1, that asks to stop */
} request;

/* Every batch, joined, in CSR form without missing values. */
typedef struct table {
    pgw_engine *engine;
    pgw_schema *schema;
    char last_place[PGW_PLACE_BYTES]; /* of the last row */
    uint64_t rows;
    uint64_t entries;
    uint64_t *offsets;
    uint32_t *indices;
    float *values;
    float *labels;
    float *weights;
    float *upper_bounds;
    uint64_t *qids;
    uint32_t features; /* of the last batch */

    char warnings[4096];
    char notes[4096];
    uint32_t reports_left;
    uint64_t progress_done;
    uint64_t progress_total;
} table;

/* The outcome of the last read. */
extern table result;

pgw_status read_table(request wanted);

/* Frees the result, and asserts that nothing stays charged to the budget. */
void forget_table(void);

/* Writes the file "data". */
void write_data(const char *text);
void write_text(const char *path, const char *text);

/*
 * The result's rows as "label*weight#qid: a,b,c" joined by " | ". Categories appear as <name>, and
 * missing values as nothing. Valid until the next call.
 */
const char *rows_text(void);

/* The result's feature names, joined by commas. Valid until the next call. */
const char *names_text(void);

/* A schema from names; one that begins with '<' is categorical. Valid until the next call. */
const pgw_schema *make_schema(const char *const *names, const char *label, const char *weight);

/* Designated initialisers of a request follow the fixed arguments. */
#define READ(...) read_table((request){.unused = 0, __VA_ARGS__})

#define ASSERT_ROWS(text, rows, ...)                                                               \
    do {                                                                                           \
        write_data(text);                                                                          \
        ASSERT_OK(READ(__VA_ARGS__));                                                              \
        ck_assert_str_eq(rows_text(), rows);                                                       \
    } while (0)

#define ASSERT_REFUSED(text, message, ...)                                                         \
    do {                                                                                           \
        write_data(text);                                                                          \
        ASSERT_FAILS(READ(__VA_ARGS__), PGW_ERR_INPUT, message);                                   \
    } while (0)

#define ASSERT_WARNED(text)                                                                        \
    ck_assert_msg(strstr(result.warnings, text), "no \"%s\" in \"%s\"", text, result.warnings)

#define ASSERT_NO_WARNING() ck_assert_str_eq(result.warnings, "")

#endif
