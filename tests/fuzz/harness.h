/* What the fuzz targets share. */
#ifndef PGW_TESTS_FUZZ_HARNESS_H
#define PGW_TESTS_FUZZ_HARNESS_H

#include <pagewood/files.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition);                    \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/*
 * The first line of `data` has a letter for each option (see apply_option), and the rest is the
 * file. Reads it in small chunks and in large ones, and aborts unless both reads keep the promises
 * of pgw_input_read, give back all their memory, and agree. Returns their status.
 */
pgw_status fuzz_read(pgw_format format, const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
