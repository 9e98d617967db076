/* What the tests of a device share. Each program is linked for the stand-in, and for a GPU. */
#ifndef PGW_TESTS_DEVICE_DEVICE_H
#define PGW_TESTS_DEVICE_DEVICE_H

#include "device/controls.h"
#include "support/support.h"

/* An engine on device 0, as test_engine's. */
pgw_engine *test_device_engine(uint64_t memory_bytes, uint64_t device_bytes);

/* As test_engine_close, and nothing is still on the device. */
void test_device_engine_close(pgw_engine *engine);

/* A copy in memory from pgw_device_reserve; and one from the device, for free(). */
void *test_to_device(pgw_engine *engine, const void *bytes, uint64_t size);
void *test_from_device(pgw_engine *engine, pgw_stream stream, const void *bytes, uint64_t size);

/* A program adds no tests, and is skipped, without one. */
bool test_has_device(void);

#endif
