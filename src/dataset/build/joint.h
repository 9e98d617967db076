/*
 * Building as one of several ranks. From its opening to its end, a writer is joint work. Each rank
 * reads its rows alone; when all have, they agree on what one process would have found.
 * All of these functions are collective.
 */
#ifndef PGW_DATASET_BUILD_JOINT_H
#define PGW_DATASET_BUILD_JOINT_H

#include "dataset/build/intake.h"
#include "dataset/build/page_writer.h"

typedef struct pgw_joint {
    bool is_under_way;        /* it has begun joint work, and not ended it */
    char *new_directory;      /* of all the shares, if there was none before */
    uint32_t first_with_rows; /* once the rows are agreed on, as is the next */
    bool from_arrow;          /* whether that rank's rows were */
} pgw_joint;

/* Begins the change of this rank's share. */
PGW_CHECKED pgw_status pgw_joint_begin(pgw_joint *joint, pgw_engine *engine, const char *path,
                                       const pgw_build_options *options, pgw_change *change,
                                       pgw_error *error);
/* Marks the table of a build that has just begun as this rank's share. */
PGW_CHECKED pgw_status pgw_joint_mark_share(pgw_engine *engine, const pgw_cuts *given_cuts,
                                            pgw_table *table, pgw_error *error);
/* After the page builder has ended. Refuses a source in which no rank has rows. */
PGW_CHECKED pgw_status pgw_joint_agree_on_rows(pgw_joint *joint, pgw_intake *intake,
                                               pgw_page_writer *pages, pgw_table *table,
                                               pgw_error *error);
/* `*found` is NULL or a reference to the names of files or streams. It may be replaced. */
PGW_CHECKED pgw_status pgw_joint_agree_on_names(const pgw_joint *joint, pgw_intake *intake,
                                                const pgw_table *table, pgw_schema **found,
                                                pgw_error *error);
/* Ends the joint work, if there is any, and returns the outcome of all ranks. */
PGW_CHECKED pgw_status pgw_joint_end(pgw_joint *joint, pgw_engine *engine, pgw_status status,
                                     pgw_error *error);

#endif
