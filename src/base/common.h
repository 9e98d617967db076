/* Small helpers that every layer of the engine uses. */
#ifndef PGW_BASE_COMMON_H
#define PGW_BASE_COMMON_H

#include <pagewood/plumbing.h>

#include <assert.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <time.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pages are used as they are stored");

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define HUGE_PAGE_BYTES (2 * MIB)
#define PGW_PAGE_BYTES_MAX (2047 * MIB) /* lz4 counts in int, and one read moves no more */
#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a body that its callers specialise by passing constants. */
#define PGW_INLINE static inline __attribute__((always_inline))

/* PGW_FAIL for a failed system call: adds the text of `code` to the message. */
#define PGW_FAIL_ERRNO(error, code, ...) (pgw_error_set_errno(error, code, __VA_ARGS__), PGW_ERR_IO)
void pgw_error_set_errno(pgw_error *error, int code, const char *format, ...) PGW_PRINTF(3, 4);

/* Whether such a failure was for lack of memory or descriptors, and says nothing of the file. */
bool pgw_error_is_shortage(const pgw_error *error);

/* Hands on an error that was recorded elsewhere. */
static inline pgw_status pgw_error_copy(pgw_error *error, const pgw_error *from)
{
    if (error)
        *error = *from;
    return from->status;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return divide_up(value, unit) * unit;
}

/* The bits needed to write `value`; 0 for 0. */
static inline uint32_t bit_length(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

/* How many of `count` rising keys, `stride` words apart, are below `key`. */
PGW_ANYWHERE uint32_t count_below(const uint32_t *keys, size_t stride, uint32_t count, uint64_t key)
{
    uint32_t at = 0;

    for (uint32_t left = count; left > 0; left /= 2) {
        uint32_t step = (left + 1) / 2;

        at += keys[(at + step - 1) * stride] < key ? step : 0;
    }
    return at;
}

static inline uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Refuses bytes of a caller's struct that are not zero, where this release has no member. */
PGW_CHECKED pgw_status pgw_check_reserved(const void *bytes, size_t size, pgw_error *error);

/* XXH3, on the processor's widest vectors. */
uint64_t pgw_hash(const void *bytes, size_t length, uint64_t seed);

#endif
