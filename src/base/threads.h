/* Starting threads, where the host may refuse them. pgw_team is in plumbing.h. */
#ifndef PGW_BASE_THREADS_H
#define PGW_BASE_THREADS_H

#include "base/common.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define PGW_THREADS_MAX 1024

/* Starts a thread that takes no signals, and has a small stack. Returns an errno. */
int pgw_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* The addresses that a thread of OpenMP takes for its stack. */
uint64_t pgw_thread_stack_bytes(void);

#endif
