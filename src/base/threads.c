/*
 * libgomp ends the process if it cannot start a thread. It keeps, for each thread that leads
 * parallel regions, the team of its last region of several threads, and starts only those that the
 * next one lacks. So before a team grows, as many threads are started here, and OpenMP is given the
 * places of those that the host allowed.
 *
 * Holding forks also keeps the library's other threads from taking those places meanwhile.
 */
#include "base/threads.h"

#include "base/engine.h"
#include "base/fork.h"
#include "base/host.h"

#include <omp.h>
#include <signal.h>
#include <unistd.h>

#define EXIT_WAIT_NS 1000000000 /* only a debugger keeps an ended thread for that long */
#define STACK_BYTES MIB         /* of our own threads; `ulimit -v` counts all of it */

static int start(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                 void *argument)
{
    sigset_t all;
    sigset_t old;

    /* Signals are the host's business, and a blocked SIGXFSZ leaves just the error. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int code = pthread_create(thread, attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code;
}

int pgw_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    cpu_set_t processors;
    bool is_bound = pgw_host_affinity(&processors);

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pgw_hold_forks();
    int code = start(thread, &attributes, run, argument);
    pgw_allow_forks();
    pthread_attr_destroy(&attributes);
    if (code == 0 && is_bound)
        pthread_setaffinity_np(*thread, sizeof processors, &processors);
    return code;
}

uint64_t pgw_thread_stack_bytes(void)
{
    pthread_attr_t attributes;
    size_t bytes;

    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    pthread_attr_destroy(&attributes);
    return bytes;
}

typedef struct probe {
    pthread_t thread;
    pid_t id;
} probe;

static pthread_mutex_t probing = PTHREAD_MUTEX_INITIALIZER;

static void *hold_a_place(void *id)
{
    *(pid_t *)id = gettid();
    pthread_mutex_lock(&probing);
    pthread_mutex_unlock(&probing);
    return NULL;
}

/* How many more threads can run at once, up to `wanted`. */
static uint32_t count_places(uint32_t wanted)
{
    static probe probes[PGW_THREADS_MAX];
    uint32_t count = 0;

    pthread_mutex_lock(&probing);
    while (count < wanted &&
           start(&probes[count].thread, NULL, hold_a_place, &probes[count].id) == 0)
        count++;
    pthread_mutex_unlock(&probing);
    for (uint32_t i = 0; i < count; i++)
        pthread_join(probes[i].thread, NULL);

    /* A joined thread still counts against the limits, for as long as the kernel knows its id. */
    uint64_t deadline = now_ns() + EXIT_WAIT_NS;

    for (uint32_t i = 0; i < count; i++)
        while (tgkill(getpid(), probes[i].id, 0) == 0 && now_ns() < deadline)
            sched_yield();
    return count;
}

/* New threads would inherit the one core to which OpenMP has bound their leader. */
static uint32_t grow_team(uint32_t size, uint32_t wanted)
{
    cpu_set_t processors;
    bool is_bound = pgw_host_affinity(&processors);

    pgw_hold_forks();
    size += count_places(wanted - size);
#pragma omp parallel num_threads(size)
    if (is_bound && omp_get_thread_num() > 0)
        sched_setaffinity(0, sizeof processors, &processors);
    pgw_allow_forks();
    return size;
}

uint32_t pgw_team(pgw_engine *engine, uint32_t wanted)
{
    wanted = MIN(MIN(wanted, engine->options.threads), (uint32_t)omp_get_thread_limit());
    /* A region inside another would start a whole team anew each time. */
    if (wanted <= 1 || omp_get_level() > 0)
        return 1;
    pgw_kept_team = wanted <= pgw_kept_team ? wanted : grow_team(pgw_kept_team, wanted);
    if (pgw_kept_team < wanted && !atomic_exchange(&engine->short_of_threads, true))
        pgw_warn(engine,
                 "the system allows only %u of %u threads (see ulimit -u and the cgroup's "
                 "pids.max), so the work goes on with fewer",
                 pgw_kept_team, wanted);
    return pgw_kept_team;
}

pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count, pgw_work *work,
                        void *context, pgw_error *error)
{
    pgw_status first = PGW_OK;
    uint64_t next = 0;

    /* The whole team comes, and its surplus idles; see pgw_team. */
#pragma omp parallel num_threads(pgw_team(engine, MIN(threads, count) > 1 ? UINT32_MAX : 1))
    for (uint32_t thread = (uint32_t)omp_get_thread_num(); thread < threads;) {
        uint64_t item = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
        pgw_status none = PGW_OK;
        pgw_error own;

        if (item >= count || __atomic_load_n(&first, __ATOMIC_RELAXED) != PGW_OK)
            break;

        pgw_status status = work(context, item, thread, &own);

        if (status != PGW_OK && __atomic_compare_exchange_n(&first, &none, status, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            pgw_error_set(error, status, "%s", own.message);
    }
    return first;
}
