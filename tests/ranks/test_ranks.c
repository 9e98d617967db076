#include "ranks/suites.h"

void test_suite(TCase *tests)
{
    add_collective_tests(tests);
    add_file_tests(tests);
    add_batch_tests(tests);
    add_training_tests(tests);
    add_mpi_tests(tests);
}
