/* One table of floats, in which NaN is missing, laid out in each way that a batch can be. */
#ifndef PGW_TESTS_INPUT_ARRAYS_FORMS_H
#define PGW_TESTS_INPUT_ARRAYS_FORMS_H

#include "input/arrays/gathered.h"

typedef enum arrangement {
    BY_ROW,
    BY_COLUMN,
    PADDED,   /* odd strides from an odd address */
    REVERSED, /* both strides are negative */
    CSR,
    CSC,
    CSC_UNSORTED,
    ARRANGEMENTS,
} arrangement;

typedef struct form {
    pgw_batch batch;
    int64_t strides[2];
    char *memory[3];
} form;

/* Whole numbers below 100, which every type holds; `present` is their share. For free(). */
float *random_table(uint64_t rows, uint32_t features, double present, uint64_t seed);

/* Dense forms write 127 for a missing value. Arrays end where their allocations do. */
void form_make(form *self, const float *table, uint64_t rows, uint32_t features, arrangement how,
               pgw_type value_type, pgw_type index_type);
void form_free(form *self);

#endif
