/* A sink that joins plain batches into one dense table, and checks what they promise. */
#ifndef PGW_TESTS_INPUT_ARRAYS_GATHERED_H
#define PGW_TESTS_INPUT_ARRAYS_GATHERED_H

#include "input/arrays/arrow.h"
#include "input/arrays/batches.h"
#include "support/support.h"

#include <math.h>

#define ARRAY(type, ...) ((const type[]){__VA_ARGS__})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELD(field, c_type, ...)                                                                  \
    {                                                                                              \
        field, ARRAY(c_type, __VA_ARGS__), .count = LENGTH_OF(ARRAY(c_type, __VA_ARGS__))          \
    }
#define FIELDS(...)                                                                                \
    .fields = ARRAY(pgw_field, __VA_ARGS__), .field_count = LENGTH_OF(ARRAY(pgw_field, __VA_ARGS__))

typedef struct gathering {
    pgw_engine *engine;
    pgw_schema *schema; /* that batches must match */
    pgw_batches *batches;
    pgw_arrow *arrow;

    uint64_t rows;
    uint64_t chunks;
    uint64_t chunk_bytes_max; /* of values and indices */
    pgw_plain_batch last;     /* whose arrays have ended */
    float *values;
    float *labels;
    float *weights;
    float *base_margins;
    float *lower_bounds;
    float *upper_bounds;
    uint64_t *qids;
} gathering;

extern gathering gathered;

/* Starts afresh, with a 16 MiB budget. Arrow streams are matched to the schema if `expected`. */
void gather_start(uint32_t features, const char *const *names, bool expected);

/* Asserts that nothing stays charged. */
void gather_end(void);

pgw_status push_batch(pgw_batch batch);
#define PUSH(...) push_batch((pgw_batch){__VA_ARGS__})

/* "1,,3": NaN is nothing. Valid until the next call. */
const char *floats_text(const float *values, size_t count);

#define ASSERT_FLOATS(values, count, text) ck_assert_str_eq(floats_text(values, count), text)
#define ASSERT_VALUES(text)                                                                        \
    ASSERT_FLOATS(gathered.values, gathered.rows *gathered.last.features, text)

/* Equal, or both NaN. */
void assert_same_floats(const float *found, const float *wanted, size_t count);

/* Writes `value` as a `type`, and returns that type's size. */
size_t store_number(void *cell, pgw_type type, double value);

#endif
