/* Scratch files. They have no names, so they leave nothing behind, however the process ends. */
#ifndef PGW_PAGER_SCRATCH_H
#define PGW_PAGER_SCRATCH_H

#include "pager/system.h"

/* The full path of where they go. `cache` is the directory that they serve, or empty. */
pgw_path pgw_scratch_directory(const pgw_engine *engine, const char *cache);

PGW_CHECKED pgw_status pgw_open_nameless(const char *directory, int *fd, pgw_error *error);

#endif
