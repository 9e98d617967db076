/* The definition of cuts at the top of src/sketch/buckets.h, by brute force. */
#ifndef PGW_TESTS_ORACLE_H
#define PGW_TESTS_ORACLE_H

#include "pages/matrix.h"

/*
 * Writes a feature's thresholds, fewer than `max_bin`, and returns how many there are. The weights
 * that are not zero must lie within 2^56 of each other.
 */
uint32_t oracle_thresholds(const matrix *data, uint32_t feature, uint32_t max_bin,
                           float *thresholds);

#endif
