/* Finding one value among raw rows, on the processor and on a GPU alike. */
#ifndef PGW_PAGES_LOOKUP_H
#define PGW_PAGES_LOOKUP_H

#include <pagewood/pages.h>

/* Where a row's value of a feature is, or NULL. */
PGW_ANYWHERE const float *pgw_sparse_find(const pgw_sparse *page, uint32_t row, uint32_t feature)
{
    if (feature >= page->width)
        return NULL;
    if (!page->offsets)
        return &page->values[(size_t)row * page->width + feature];
    for (uint32_t low = page->offsets[row], high = page->offsets[row + 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t found = page->indices[middle];

        if (found == feature)
            return &page->values[middle];
        if (found < feature)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

#endif
