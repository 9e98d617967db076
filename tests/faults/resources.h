/*
 * Counts the memory, mappings and threads that the process holds, and can refuse it more. malloc is
 * replaced, so that libc, zlib and Jansson are refused too; the rest needs `wrapped` in
 * meson.build.
 */
#ifndef PGW_TESTS_FAULTS_RESOURCES_H
#define PGW_TESTS_FAULTS_RESOURCES_H

#include "support/support.h"

/* While not NULL, these are asked before each allocation or mapping, and each thread's start. */
extern bool (*_Atomic refuses_memory)(void);
extern bool (*_Atomic refuses_thread)(void);

typedef struct resources {
    int64_t blocks; /* from malloc; 0 under a sanitizer, which finds such leaks itself */
    int64_t mapped_bytes;
    int64_t threads;
    int64_t descriptors;
} resources;

resources resources_held(void);

#endif
