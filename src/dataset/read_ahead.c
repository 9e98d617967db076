/* Keeping the disk busy with the pages that an iterator will want. */
#include "dataset/iter.h"

uint64_t pgw_loading_bytes(const pgw_dataset *dataset, const pgw_selection *selection,
                           uint64_t index)
{
    uint64_t bytes = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (pgw_part_store(dataset, selection, part, index))
            bytes += pgw_store_loading_bytes(selection->parts[part].store, index);
    return bytes;
}

uint64_t pgw_ahead_end(const pgw_iter *iter)
{
    return iter->last_pass ? iter->pass_end
                           : iter->next + iter->dataset->info.selected_pages - iter->count;
}

void pgw_read_up_to(pgw_iter *iter, uint64_t position)
{
    for (; iter->unread < MIN(position, iter->ahead); iter->unread++)
        iter->ahead_bytes -= iter->prefetched_bytes[iter->unread % PGW_AHEAD_PAGES_MAX];
    iter->unread = MAX(iter->unread, position);
    iter->ahead = MAX(iter->ahead, position);
}

void pgw_read_ahead(pgw_iter *iter, uint64_t bytes_max)
{
    uint64_t end = MIN(pgw_ahead_end(iter), iter->unread + PGW_AHEAD_PAGES_MAX);

    while (iter->ahead < end && iter->ahead_bytes < bytes_max) {
        uint64_t index = pgw_index_at(iter, iter->ahead);
        uint64_t bytes = 0;

        for (uint32_t part = 0; part < PGW_PINS; part++) {
            pgw_store *store = pgw_store_at(iter, part, index);

            if (store && (!iter->on_device || pgw_replica_presence(store, index) == PGW_ABSENT) &&
                !pgw_store_prefetch(store, index, iter->selection.parts[part].wanted, &bytes))
                return;
        }
        iter->prefetched_bytes[iter->ahead++ % PGW_AHEAD_PAGES_MAX] = bytes;
        iter->ahead_bytes += bytes;
    }
}

void pgw_stop_reading_ahead(pgw_iter *iter)
{
    if (iter->dataset->info.selected_pages == 0)
        return;
    /* That includes a window that failed, and the page at which memory ran out. */
    for (uint64_t position = MIN(iter->next, iter->unread); position <= iter->ahead; position++)
        for (uint32_t part = 0; part < PGW_PINS; part++)
            if (pgw_store_at(iter, part, pgw_index_at(iter, position)))
                pgw_store_cancel_prefetch(iter->selection.parts[part].store,
                                          pgw_index_at(iter, position));
    iter->ahead_bytes = 0;
    iter->unread = iter->ahead = iter->next;
}
