/* Copying from the host into device memory that is reserved as needed. */
#ifndef PGW_DEVICE_UPLOAD_H
#define PGW_DEVICE_UPLOAD_H

#include <pagewood/device.h>
#include <string.h>

/* As pgw_device_reserve of `*pointer`, and then pgw_device_write to it. */
static inline pgw_status pgw_upload(pgw_engine *engine, pgw_stream stream, void *pointer,
                                    const void *from, uint64_t bytes, const char *what,
                                    pgw_error *error)
{
    void *to;

    PGW_TRY(pgw_device_reserve(engine, pointer, bytes, 1, what, error));
    memcpy(&to, pointer, sizeof to);
    return pgw_device_write(engine, stream, to, from, bytes, error);
}

#endif
