/* Folders named key=value, which give columns to the files in them. */
#ifndef PGW_DATASET_TABLE_PARTITIONS_H
#define PGW_DATASET_TABLE_PARTITIONS_H

#include <pagewood/dataset.h>

/*
 * Whether two files lie in folders named key=value that give a column of `dataset`
 * (NULL: any column) different values. Their rows then differ even if their bytes do not.
 */
bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other);

#endif
