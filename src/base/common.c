#include "base/common.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#ifdef PGW_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

static void describe(pgw_error *error, pgw_status status, const char *format, va_list arguments)
{
    /* An argument may be the old message itself. */
    char message[sizeof error->message];

    vsnprintf(message, sizeof message, format, arguments);
    memcpy(error->message, message, strlen(message) + 1);
    error->status = status;
}

void pgw_error_set(pgw_error *error, pgw_status status, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    describe(error, status, format, arguments);
    va_end(arguments);
}

void pgw_error_set_errno(pgw_error *error, int code, const char *format, ...)
{
    va_list arguments;
    char cause[128];

    if (!error)
        return;
    va_start(arguments, format);
    describe(error, PGW_ERR_IO, format, arguments);
    va_end(arguments);
    pgw_error_set(error, PGW_ERR_IO, "%s: %s", error->message,
                  strerror_r(code, cause, sizeof cause));
}

bool pgw_error_is_shortage(const pgw_error *error)
{
    static const int codes[] = {ENOMEM, EMFILE, ENFILE};
    const char *cause = strrchr(error->message, ':');
    char text[128];

    for (size_t i = 0; error->status == PGW_ERR_IO && cause && i < LENGTH_OF(codes); i++)
        if (cause[1] == ' ' && strcmp(cause + 2, strerror_r(codes[i], text, sizeof text)) == 0)
            return true;
    return false;
}

uint64_t pgw_hash(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

const char *pgw_version(void)
{
    return PGW_VERSION;
}

pgw_status pgw_check_reserved(const void *bytes, size_t size, pgw_error *error)
{
    for (size_t at = 0; at < size; at++)
        if (((const uint8_t *)bytes)[at])
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "an option is set that Pagewood %s lacks",
                            pgw_version());
    return PGW_OK;
}

pgw_status pgw_take_options(void *own, size_t own_size, const void *given, size_t given_size,
                            pgw_error *error)
{
    memset(own, 0, own_size);
    if (!given)
        return PGW_OK;
    memcpy(own, given, MIN(own_size, given_size));
    if (given_size <= own_size)
        return PGW_OK;
    return pgw_check_reserved((const uint8_t *)given + own_size, given_size - own_size, error);
}
