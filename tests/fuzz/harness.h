/* What the fuzz targets share. */
#ifndef PGW_TESTS_FUZZ_HARNESS_H
#define PGW_TESTS_FUZZ_HARNESS_H

#include <pagewood/files.h>

/*
 * The first line of `data` has a letter for each option (see apply_option), and the rest is the
 * file. Reads it in small chunks and in large ones, and aborts unless both reads keep the promises
 * of pgw_input_read, give back all their memory, and agree. Returns their status.
 */
pgw_status fuzz_read(pgw_format format, const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
