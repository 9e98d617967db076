/* The options of a build: their checks, and how the history keeps those of a build from files. */
#ifndef PGW_DATASET_BUILD_SETTINGS_H
#define PGW_DATASET_BUILD_SETTINGS_H

#include "dataset/table/history.h"

#include <pagewood/files.h>

/* Fills in the defaults too. */
PGW_CHECKED pgw_status pgw_check_build_options(const char *path, pgw_build_options *options,
                                               pgw_error *error);

/* `settings` starts zeroed, and must be cleared even after a failure. */
PGW_CHECKED pgw_status pgw_settings_of(pgw_engine *engine, const pgw_file_options *reading,
                                       const pgw_build_options *building, pgw_settings *settings,
                                       pgw_error *error);

/*
 * Notes the names of columns that options gave by number, since later files may have another order.
 * `names` has one for each role, or NULL.
 */
PGW_CHECKED pgw_status pgw_settings_name_columns(pgw_engine *engine, pgw_settings *settings,
                                                 char *const *names, pgw_error *error);

/* Covers the options for reading files, and not those for the build. */
uint64_t pgw_settings_hash_reading(const pgw_settings *settings);
/* If they differ, the message of `why` says where they first do. */
bool pgw_settings_differ(const pgw_settings *old, const pgw_settings *now, pgw_error *why);

/*
 * Fills in the options that are left out, but for those that a schema holds, and refuses settings
 * that it does not know. The caller frees `*ignored`, the list behind options->ignore, even after a
 * failure.
 */
PGW_CHECKED pgw_status pgw_settings_inherit(pgw_engine *engine, const pgw_settings *settings,
                                            pgw_file_options *options, const char ***ignored,
                                            pgw_error *error);

#endif
