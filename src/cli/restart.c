/*
 * OpenMP's runtime reads its settings as the program loads, so the program starts again with
 * others. If it cannot, it goes on as it is.
 *
 * The runtime's threads spin for milliseconds while they wait. Beside another busy program that
 * makes training ten times slower, and on an idle machine it gains nothing. And the variables that
 * bind threads, which a cluster sets for other programs, would start every run on the same core.
 */
#include "cli.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static cpu_set_t affinity;

static void note_affinity(void)
{
    sched_getaffinity(0, sizeof affinity, &affinity);
}

/* This runs before the constructors of libraries, one of which binds the first thread. */
__attribute__((section(".preinit_array"), used)) static void (*first_step)(void) = note_affinity;

void restart_with_own_settings(char **argv)
{
    static const char *const bindings[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"};
    bool restarts = !getenv("GOMP_SPINCOUNT") && !getenv("OMP_WAIT_POLICY") &&
                    setenv("GOMP_SPINCOUNT", "4000", 1) == 0;
    char program[PATH_MAX];

    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++) {
        if (getenv(bindings[i]) && unsetenv(bindings[i]) == 0) {
            sched_setaffinity(0, sizeof affinity, &affinity);
            restarts = true;
        }
    }
    if (restarts && realpath("/proc/self/exe", program))
        execv(program, argv);
}
