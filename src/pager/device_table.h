/* What the pager needs of a GPU's runtime. src/device fills it in. */
#ifndef PGW_PAGER_DEVICE_TABLE_H
#define PGW_PAGER_DEVICE_TABLE_H

#include <pagewood/device.h>

#define PGW_DEVICE_OUT_OF_MEMORY (-1)

/* Functions that return int give 0, PGW_DEVICE_OUT_OF_MEMORY or a code for `describe`. */
typedef struct pgw_device_table {
    const char *(*describe)(int code);

    /* Fills in `info` from its number. The heap is where the device's memory then comes from. */
    pgw_status (*open)(pgw_device_info *info, uint64_t *free_bytes, void **heap, pgw_error *error);
    void (*close)(void *heap);

    uint32_t (*count)(void); /* 0 if there is no device to use */

    /* The device whose memory this is, or PGW_NONE. */
    uint32_t (*locate)(const void *pointer);

    /* The rest work on the thread's current device, which this sets. */
    int (*select)(uint32_t number);
    int (*wait_for_all)(void);

    /* In stream order: what is released may at once be allocated again on the same stream. */
    int (*allocate)(void *heap, uint64_t bytes, pgw_stream stream, void **memory);
    int (*release)(void *memory, pgw_stream stream);
    int (*trim)(void *heap);

    /* A copy from or to host memory that is locked does not hold up the calling thread. */
    int (*lock_host)(void *memory, uint64_t bytes);
    int (*unlock_host)(void *memory);

    int (*copy)(void *to, const void *from, uint64_t bytes, pgw_stream stream);
    int (*put)(void *to, const void *from, uint64_t bytes, pgw_stream stream); /* reads at once */
    int (*zero)(void *to, uint64_t bytes, pgw_stream stream);

    int (*stream_create)(pgw_stream *stream);
    int (*stream_destroy)(pgw_stream stream);
    int (*stream_wait)(pgw_stream stream);
    int (*stream_follow)(pgw_stream stream, void *event); /* its later work waits for the event */

    int (*event_create)(void **event);
    int (*event_destroy)(void *event);
    int (*event_record)(void *event, pgw_stream stream);
    int (*event_poll)(void *event, bool *passed);
    int (*event_wait)(void *event);

    /* An event that also notes when it passes, and the time between two that have. */
    int (*timer_create)(void **event);
    int (*timer_between)(void *start, void *end, float *milliseconds);
} pgw_device_table;

#endif
