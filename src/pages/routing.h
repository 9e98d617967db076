/* Which way a split sends a row, for the partition kernels of both the CPU and the device. */
#ifndef PGW_PAGES_ROUTING_H
#define PGW_PAGES_ROUTING_H

#include "base/common.h"

#include <pagewood/kernels.h>

PGW_ANYWHERE uint32_t child_of(const pgw_split *split, uint32_t bin)
{
    if (bin == PGW_NONE)
        return split->left + !split->missing_left;
    if (split->right_count == 0)
        return split->left + (bin >= split->bin);

    uint32_t at = count_below(split->right_bins, 1, split->right_count, bin);

    return split->left + (at < split->right_count && split->right_bins[at] == bin);
}

#endif
