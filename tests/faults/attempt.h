/* A run of training that saves to a path, and may be stopped on the way. */
#ifndef PGW_TESTS_FAULTS_ATTEMPT_H
#define PGW_TESTS_FAULTS_ATTEMPT_H

#include "boost/fixtures.h"

typedef struct attempt {
    pgw_train_options options;
    pgw_engine_options machine;
    const char *data;  /* the path of a cache */
    const char *valid; /* likewise, or NULL */
    /* The progress callback stops the run after this round, from 1, or at this call; 0: never. */
    uint32_t stop_round;
    uint64_t stop_call;
} attempt;

typedef struct attempted {
    pgw_status status;
    uint32_t first_round; /* that was reported, from 0 */
    uint32_t rounds;      /* how many were */
    uint32_t best_round;  /* by the scores reported */
    double best_score;
    uint64_t calls;
    uint64_t pages; /* of bins, that were handed out */
} attempted;

/* Saves to `path`. Asserts that the budget held, and that nothing stays charged. */
attempted attempt_run(attempt self, const char *path);

/* Stops after `round` with a checkpoint at "resumed". */
void attempt_stop(attempt self, uint32_t round);

/* Goes on from "resumed", and asserts that it ends as the file "unbroken". */
attempted attempt_resume(attempt self);

/* Builds the cache "valid" with the cuts of "cache". */
void write_valid(const matrix *data, uint32_t page_rows);

/* Those that the file at `path` has; 0 if there is none. */
uint32_t rounds_in(const char *path);

#endif
