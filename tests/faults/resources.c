#include "faults/resources.h"

#include <dlfcn.h>
#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's and ld's names */
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#define COUNTS_BLOCKS false
#else
#define REAL(name) __libc_##name
#define COUNTS_BLOCKS true
#endif
/* The sanitizer allocates before it is ready to check. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define REPLACEMENT UNCHECKED __attribute__((visibility("default")))

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

__typeof__(mmap) __real_mmap64, __wrap_mmap64;
__typeof__(munmap) __real_munmap, __wrap_munmap;
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;
__typeof__(pthread_join) __real_pthread_join, __wrap_pthread_join;
void *__real_mremap(void *address, size_t size, size_t new_size, int flags, void *target);
__typeof__(__real_mremap) __wrap_mremap;
__typeof__(json_loadb) __real_json_loadb, __wrap_json_loadb;

bool (*_Atomic refuses_memory)(void);
bool (*_Atomic refuses_thread)(void);

static atomic_int_fast64_t blocks;
static atomic_int_fast64_t mapped_bytes;
static atomic_int_fast64_t threads;
static atomic_int starting_threads; /* which a sanitizer sets up with memory that it must get */

/* LeakSanitizer knows the loader's blocks by the caller of malloc, which is now this file. */
const char *__lsan_default_suppressions(void);
REPLACEMENT const char *__lsan_default_suppressions(void)
{
    return "leak:/ld-linux";
}

/* The allocation that Jansson must get during the call at hand, or 0. */
static _Thread_local size_t spared_bytes;

/*
 * Jansson's parser copies a string into a buffer that doubles from 16 bytes, and drops the byte for
 * which it cannot. If that is the closing quote, it then reads and writes past its buffers. It has
 * like trouble with part of an escape, which the jobs' names do not need.
 */
json_t *__wrap_json_loadb(const char *text, size_t length, size_t flags, json_error_t *error)
{
    spared_bytes = length >= 16 && (length & (length - 1)) == 0 ? 2 * length : 0;

    json_t *value = __real_json_loadb(text, length, flags, error);

    spared_bytes = 0;
    return value;
}

/* OpenMP and the loader end the process when they are refused, so they are spared too. */
UNCHECKED static bool is_refused(size_t size, const void *caller)
{
    bool (*refuses)(void) = refuses_memory;
    Dl_info place;

    if (!refuses || starting_threads || !refuses() || (spared_bytes && size == spared_bytes))
        return false;
    if (caller && dladdr(caller, &place) &&
        (strstr(place.dli_fname, "libgomp") || strstr(place.dli_fname, "/ld-")))
        return false;
    errno = ENOMEM;
    return true;
}

UNCHECKED static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

REPLACEMENT void *malloc(size_t size)
{
    return is_refused(size, __builtin_return_address(0)) ? NULL : counted(REAL(malloc)(size));
}

REPLACEMENT void *calloc(size_t count, size_t size)
{
    return is_refused(count * size, __builtin_return_address(0))
               ? NULL
               : counted(REAL(calloc)(count, size));
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size)
{
    return is_refused(size, __builtin_return_address(0)) ? NULL
                                                         : counted(REAL(memalign)(alignment, size));
}

REPLACEMENT void *memalign(size_t alignment, size_t size);
REPLACEMENT void *memalign(size_t alignment, size_t size)
{
    return counted(REAL(memalign)(alignment, size)); /* which only OpenMP calls */
}

REPLACEMENT void *realloc(void *block, size_t size)
{
    if (is_refused(size, __builtin_return_address(0)))
        return NULL;
    blocks -= block != NULL;
    return counted(REAL(realloc)(block, size));
}

REPLACEMENT void free(void *block)
{
    blocks -= block != NULL;
    REAL(free)(block);
}

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *mapping = is_refused(size, NULL)
                        ? MAP_FAILED
                        : __real_mmap64(address, size, protection, flags, fd, offset);

    mapped_bytes += mapping == MAP_FAILED ? 0 : (int64_t)size;
    return mapping;
}

void *__wrap_mremap(void *address, size_t size, size_t new_size, int flags, void *target)
{
    void *mapping =
        is_refused(size, NULL) ? MAP_FAILED : __real_mremap(address, size, new_size, flags, target);

    mapped_bytes += mapping == MAP_FAILED ? 0 : (int64_t)(new_size - size);
    return mapping;
}

int __wrap_munmap(void *address, size_t size)
{
    mapped_bytes -= (int64_t)size;
    return __real_munmap(address, size);
}

typedef struct launch {
    void *(*run)(void *);
    void *argument;
    sem_t begun;
} launch;

static void *begin_thread(void *context)
{
    launch *self = context;
    void *(*run)(void *) = self->run;
    void *argument = self->argument;

    sem_post(&self->begun);
    return run(argument);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    bool (*refuses)(void) = refuses_thread;
    launch self = {.run = run, .argument = argument};

    if (refuses && refuses())
        return EAGAIN;
    sem_init(&self.begun, 0, 0);
    starting_threads++;

    int code = __real_pthread_create(thread, attributes, begin_thread, &self);

    if (code == 0)
        sem_wait(&self.begun);
    starting_threads--;
    threads += code == 0;
    return code;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    threads--;
    return __real_pthread_join(thread, result);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

resources resources_held(void)
{
    resources held = {COUNTS_BLOCKS ? blocks : 0, mapped_bytes, threads, 0};
    struct pollfd descriptors[64] = {0};

    for (size_t fd = 0; fd < LENGTH_OF(descriptors); fd++)
        descriptors[fd].fd = (int)fd;
    poll(descriptors, LENGTH_OF(descriptors), 0);
    for (size_t fd = 0; fd < LENGTH_OF(descriptors); fd++)
        held.descriptors += !(descriptors[fd].revents & POLLNVAL);
    return held;
}
