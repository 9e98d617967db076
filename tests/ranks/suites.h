/* The parts of the one test program for ranks. */
#ifndef PGW_TESTS_RANKS_SUITES_H
#define PGW_TESTS_RANKS_SUITES_H

#include "support/ranks.h"

void add_collective_tests(TCase *tests);
void add_file_tests(TCase *tests);
void add_batch_tests(TCase *tests);
void add_training_tests(TCase *tests);
void add_mpi_tests(TCase *tests); /* none unless $PAGEWOOD_MPI names the program */

#endif
