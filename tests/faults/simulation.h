/*
 * An engine on a simulated disk, in which a seed decides what happens when.
 *
 * The disk completes requests wherever a back end's thread could: when the pager lets go of its
 * lock, and when it waits. Callers' threads are real, but only one runs at a time, and they change
 * turns at those same points. A wait that nothing can end fails the test.
 *
 * There is one simulation at a time. Its program wraps the functions in `simulation_wraps`.
 */
#ifndef PGW_TESTS_FAULTS_SIMULATION_H
#define PGW_TESTS_FAULTS_SIMULATION_H

#include "faults/simulated_disk.h"

#define SIMULATION_CALLERS_MAX 3

extern simulated_disk simulation_disk;

/* Opens the engine. `inspect`, unless NULL, runs each time before the pager's lock is let go. */
pgw_engine *simulation_begin(uint64_t seed, uint64_t memory_bytes, void (*inspect)(pgw_engine *));

/* Runs `work` as the callers 0 to `count` - 1, until all have returned. */
void simulation_run(uint32_t count, void (*work)(uint32_t caller));

/* Lets the disk and the other callers go on, as they may while this one computes. */
void simulation_pause(void);

/* Asserts that the engine has ended, and left nothing behind. */
void simulation_end(void);

#endif
