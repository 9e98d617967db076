/*
 * Threads that share an engine wait for its memory.
 *
 * A build or a training plans for all the memory that it sees, and two that hold half each could
 * wait for one another for good. So where the budget is tight they take turns: see pgw_turn_take.
 * Whoever is short of memory after that waits while another thread is at work.
 *
 * Progress: a thread is at work only if it waits for nothing here, and has reported progress
 * lately. So nobody waits for a thread that is idle, or that is waiting in a callback for the
 * waiter.
 */
#ifndef PGW_BASE_TURNS_H
#define PGW_BASE_TURNS_H

#include "base/common.h"

#include <pthread.h>

typedef struct pgw_turns {
    pthread_mutex_t lock;
    pgw_turn *threads; /* a record for each that has used the engine lately */
    uint64_t tickets;
} pgw_turns;

void pgw_turns_clear(pgw_turns *turns);

/* Says that the calling thread is at work. */
void pgw_turns_note_progress(pgw_engine *engine);

/* As pgw_turn_take, for work whose needs grow as it goes. No other joins it in a tight budget. */
PGW_CHECKED pgw_status pgw_turn_take_alone(pgw_engine *engine, pgw_turn **turn, pgw_error *error);

/* Tries to get memory, and returns PGW_ERR_BUDGET if there is too little. */
typedef pgw_status pgw_attempt(void *context, pgw_error *error);

/*
 * Repeats the attempt while other threads may yet free memory for it. The caller holds no lock that
 * pgw_engine_stats takes. With a NULL `error` the memory is optional, and nothing waits.
 */
PGW_CHECKED pgw_status pgw_await_memory(pgw_engine *engine, pgw_attempt *attempt, void *context,
                                        pgw_error *error);

#endif
