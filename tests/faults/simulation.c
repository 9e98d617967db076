#include "faults/simulation.h"

#include "pager/frame.h"

#include <semaphore.h>
#include <unistd.h>

#define IDLE_TURNS_MAX 1000
#define PAUSES_MAX 10000000
#define SLEEP_MS 40

simulated_disk simulation_disk;

static struct simulation {
    pgw_engine *engine; /* NULL once it has ended */
    void (*inspect)(pgw_engine *);
    uint64_t random;
    double completion_chance; /* at a pause, and again after each completion */
    double turn_chance;
    bool completing;
    uint64_t broadcasts;
    void (*destroy_engine)(pgw_engine *);
    uint64_t pauses;
    uint64_t clock_ms;
    uint32_t idle_turns; /* in a row, in which everyone could only wait */

    void (*work)(uint32_t);
    uint32_t running; /* a bit for each caller */
    uint32_t current;
    sem_t turns[SIMULATION_CALLERS_MAX];
} now;

/* The linker chooses these names. NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
__typeof__(pgw_io_backend_threads) __wrap_pgw_io_backend_threads;
__typeof__(pthread_mutex_lock) __wrap_pthread_mutex_lock, __real_pthread_mutex_lock;
__typeof__(pthread_mutex_unlock) __wrap_pthread_mutex_unlock, __real_pthread_mutex_unlock;
__typeof__(pthread_cond_wait) __wrap_pthread_cond_wait, __real_pthread_cond_wait;
__typeof__(pthread_cond_broadcast) __wrap_pthread_cond_broadcast, __real_pthread_cond_broadcast;
__typeof__(usleep) __wrap_usleep, __real_usleep;
__typeof__(clock_gettime) __wrap_clock_gettime, __real_clock_gettime;

static bool happens(double chance)
{
    return test_uniform(&now.random) < chance;
}

static void await_turn(uint32_t caller)
{
    while (sem_wait(&now.turns[caller]) != 0)
        continue;
}

/* Gives the turn to any running caller, and returns when this one has it again, or has finished. */
static void change_turns(void)
{
    uint32_t self = now.current;
    bool finished = !(now.running >> self & 1);

    if (!now.running)
        return;
    do
        now.current = test_random(&now.random) % SIMULATION_CALLERS_MAX;
    while (!(now.running >> now.current & 1));
    sem_post(&now.turns[now.current]);
    if (!finished)
        await_turn(self);
}

static bool complete_one(void)
{
    now.completing = true;

    bool completed = disk_complete_one(&simulation_disk);

    now.completing = false;
    return completed;
}

void simulation_pause(void)
{
    ASSERT(++now.pauses < PAUSES_MAX, "the engine is busy without end");
    now.idle_turns = 0;
    while (happens(now.completion_chance) && complete_one())
        continue;
    if (happens(now.turn_chance))
        change_turns();
}

/* One step of a wait for the disk or for another caller. */
static void stand_by(void)
{
    ASSERT(++now.idle_turns < IDLE_TURNS_MAX, "every caller waits, and nothing is pending");
    if (happens(now.turn_chance) || !complete_one())
        change_turns();
    else
        now.idle_turns = 0;
}

static bool is_pager_lock(const pthread_mutex_t *mutex)
{
    return now.engine && mutex == &now.engine->pager->lock;
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (!now.engine)
        return __real_pthread_mutex_lock(mutex);
    while (pthread_mutex_trylock(mutex) != 0)
        stand_by();
    return 0;
}

static int unlock(pthread_mutex_t *mutex)
{
    if (now.inspect && is_pager_lock(mutex))
        now.inspect(now.engine);
    return __real_pthread_mutex_unlock(mutex);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    int code = unlock(mutex);

    if (is_pager_lock(mutex) && !now.completing)
        simulation_pause();
    return code;
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
    now.broadcasts++;
    return __real_pthread_cond_broadcast(condition);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    uint64_t broadcasts = now.broadcasts;

    if (!now.engine)
        return __real_pthread_cond_wait(condition, mutex);
    unlock(mutex);
    while (now.broadcasts == broadcasts)
        stand_by();
    simulation_pause();
    return __wrap_pthread_mutex_lock(mutex);
}

/* Time passes only while a caller waits for memory, and then in long steps. */
int __wrap_usleep(useconds_t time)
{
    if (!now.engine)
        return __real_usleep(time);
    now.clock_ms += SLEEP_MS;
    simulation_pause();
    change_turns();
    return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!now.engine || clock != CLOCK_MONOTONIC)
        return __real_clock_gettime(clock, time);
    *time = (struct timespec){1000 + (time_t)(now.clock_ms / 1000),
                              (long)(now.clock_ms % 1000) * 1000000};
    return 0;
}

static void end_backend(pgw_io_backend *backend)
{
    (void)backend;
    ASSERT(simulation_disk.pending_count == 0, "the back end ends with requests pending");
}

static void end_engine(pgw_engine *engine)
{
    ASSERT(now.engine->used_bytes == now.engine->evictable_bytes && now.engine->retained_bytes == 0,
           "the engine ends with memory charged");
    now.engine = NULL;
    now.destroy_engine(engine);
}

pgw_status __wrap_pgw_io_backend_threads(pgw_io_backend **backend, pgw_error *error)
{
    (void)error;
    *backend = &simulation_disk.backend;
    return PGW_OK;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

pgw_engine *simulation_begin(uint64_t seed, uint64_t memory_bytes, void (*inspect)(pgw_engine *))
{
    pgw_engine_options options = {
        .memory_bytes = memory_bytes, .threads = 1, .io = PGW_IO_THREADS, .scratch_dir = "."};
    pgw_engine *engine;

    now = (struct simulation){.inspect = inspect, .random = seed};
    now.completion_chance = (double[]){0, 0.02, 0.2, 0.9}[test_random(&now.random) % 4];
    now.turn_chance = (double[]){0.01, 0.04, 0.15}[test_random(&now.random) % 3];
    disk_init(&simulation_disk, ~now.random);
    simulation_disk.backend.destroy = end_backend;
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    now.destroy_engine = engine->destroy;
    engine->destroy = end_engine;
    return now.engine = engine;
}

void simulation_end(void)
{
    ASSERT(!now.engine, "the engine outlives all that was made from it");
}

static void *run_caller(void *turn)
{
    uint32_t caller = (uint32_t)((sem_t *)turn - now.turns);

    await_turn(caller);
    now.work(caller);
    now.running &= ~(1U << caller);
    change_turns();
    return NULL;
}

void simulation_run(uint32_t count, void (*work)(uint32_t caller))
{
    pthread_t threads[SIMULATION_CALLERS_MAX];

    now.work = work;
    now.running = (1U << count) - 1;
    now.current = 0;
    for (uint32_t i = 0; i < count; i++)
        sem_init(&now.turns[i], 0, i == 0);
    for (uint32_t i = 1; i < count; i++)
        ASSERT(pthread_create(&threads[i], NULL, run_caller, &now.turns[i]) == 0, "no thread");
    run_caller(&now.turns[0]);
    for (uint32_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}
