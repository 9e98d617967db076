/* Checks of the pager's inside, for an engine in a simulation. */
#ifndef PGW_TESTS_FAULTS_PAGER_INVARIANTS_H
#define PGW_TESTS_FAULTS_PAGER_INVARIANTS_H

#include "faults/simulation.h"

/* The invariants of pager/frame.h, and the sums that the budget is kept by. */
void check_pager(pgw_engine *engine);

/* The same, and what holds when no iterator is open and no page is retained. */
void check_idle_pager(pgw_engine *engine);

/* For simulation_begin: watches the budget always, and calls check_pager often. */
void inspect_pager(pgw_engine *engine);
void begin_inspections(void);

/* Asserts that the checks so far have seen the pager in each of its interesting situations. */
void check_pager_coverage(void);

#endif
