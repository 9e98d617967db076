/*
 * Stands between a task and the kernel, with a seccomp filter on the task's thread. Unlike a linker
 * wrap, that also meets the calls which stdio and zlib make. It lasts as long as the process.
 */
#ifndef PGW_TESTS_FAULTS_INTERCEPT_H
#define PGW_TESTS_FAULTS_INTERCEPT_H

#include "support/support.h"

typedef enum call_kind {
    CALL_OPEN,
    CALL_READ,
    CALL_WRITE,
    CALL_SYNC,
    CALL_RENAME,
    CALL_LOOKUP, /* stat, access, flock and mkdir */
    CALL_REMOVE,
    CALL_CONTROL, /* fcntl */
    CALL_KINDS,
} call_kind;

typedef struct call {
    call_kind kind;
    long number;
    const uint64_t *arguments;
} call;

/* Gives the errno that a call meets, or 0 to let it through. */
typedef int call_judge(const call *made);

/*
 * Starts a new thread, and intercepts these kinds (a bit each) on it and on all that it starts.
 * Fails the test if the host does not allow that. Syncs there succeed without being carried out.
 */
void intercept_start(unsigned kinds);

/* Runs `task` on that thread, and judges its calls on this one. */
void intercept_run(void (*task)(void), call_judge *judge);

#endif
