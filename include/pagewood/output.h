/* Writing a result, such as a model, so that its file is whole or absent. */
#ifndef PAGEWOOD_OUTPUT_H
#define PAGEWOOD_OUTPUT_H

#include <pagewood/engine.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes to `file`, and leaves it open. `name` is the full path, for messages. */
typedef pgw_status pgw_output_fill(void *context, FILE *file, const char *name, pgw_error *error);

/*
 * Replaces the file at `path` by what `fill` writes, durably, or leaves it as it was. A symbolic
 * link stays, and the file that it names is replaced. Pipes, devices, /dev/stdout and /dev/fd/N are
 * written in place. A file-size limit is an error, not a signal.
 *
 * Until it is whole, NAME is ".NAME.pagewood-new". If the process is killed, the next call removes
 * that; if it is still being written, the next call fails with PGW_ERR_LOCKED.
 */
PGW_API PGW_CHECKED pgw_status pgw_output_write(const char *path, pgw_output_fill *fill,
                                                void *context, pgw_error *error);

typedef enum pgw_output_effect {
    PGW_OUTPUT_CREATES,  /* there is no file, or an empty one */
    PGW_OUTPUT_REPLACES, /* a file that has contents */
    PGW_OUTPUT_STREAMS,  /* it writes in place, so a second write would follow the first */
} pgw_output_effect;

/*
 * Finds what would stop pgw_output_write, so that a mistake need not wait for long work, and what
 * it would do otherwise.
 */
PGW_API PGW_CHECKED pgw_status pgw_output_check(const char *path, pgw_output_effect *effect,
                                                pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
