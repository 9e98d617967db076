/* What a test can do to the stand-in. On a GPU these do nothing. */
#ifndef PGW_TESTS_DEVICE_CONTROLS_H
#define PGW_TESTS_DEVICE_CONTROLS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

bool stand_in_is_used(void);

/* Chooses when queued work runs, and in which order a block's threads do. 0 delays all it can. */
void stand_in_seed(uint64_t seed);

/* The memory of each of its two devices, and the shared memory of a block. */
void stand_in_limit(uint64_t memory_bytes, uint32_t shared_bytes);

/* Makes a call of the runtime fail, counting from 1; 0 for none. Returns the calls since the last.
 */
uint64_t stand_in_fail_call(uint64_t number);

#ifdef __cplusplus
}
#endif

#endif
