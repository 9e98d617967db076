/* The index files: all that describes each part of a cache but its pages. */
#ifndef PGW_DATASET_FORMAT_INDEX_H
#define PGW_DATASET_FORMAT_INDEX_H

#include "dataset/table/page_set.h"

/* Writes the synced index file of one of the dataset's parts, and fills in `listing`. */
PGW_CHECKED pgw_status pgw_index_write(pgw_dataset *dataset, pgw_part part, uint64_t generation,
                                       pgw_listing *listing, pgw_error *error);

/* Gives the dataset a part. It must have the table, and the schema and cuts that the part needs. */
PGW_CHECKED pgw_status pgw_index_read(pgw_dataset *dataset, const pgw_listing *listing,
                                      pgw_error *error);
/* Reads the table's index into an empty table that has its directory. */
PGW_CHECKED pgw_status pgw_index_read_table(pgw_table *table, const pgw_listing *listing,
                                            pgw_error *error);
/*
 * Opens the pages of a part, however long their file is, and does not give them to the dataset. If
 * `blind`, that need only have its directory, and pages are checked by their checksums alone.
 */
PGW_CHECKED pgw_status pgw_index_open_set(const pgw_dataset *dataset, const pgw_listing *listing,
                                          bool blind, pgw_page_set **set, pgw_error *error);

/* Tests an index file's checksum. `facts` is NULL, or gets those of a part that has pages. */
PGW_CHECKED pgw_status pgw_index_check(const pgw_directory *directory, const pgw_listing *listing,
                                       pgw_set_facts *facts, pgw_error *error);
/* That of listed binned pages, or the default if their index is lost. */
double pgw_listed_sparse_threshold(const pgw_directory *directory, const pgw_listing *listing);

#endif
