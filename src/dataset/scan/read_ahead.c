#include "dataset/scan/read_ahead.h"

void pgw_read_up_to(pgw_prefetcher *self, uint64_t position)
{
    for (; self->unread < MIN(position, self->ahead); self->unread++)
        self->ahead_bytes -= self->prefetched_bytes[self->unread % PGW_AHEAD_PAGES_MAX];
    self->unread = MAX(self->unread, position);
    self->ahead = MAX(self->ahead, position);
}

void pgw_read_ahead(pgw_prefetcher *self, uint64_t bytes_max)
{
    uint64_t end = MIN(pgw_ahead_end(self->scan), self->unread + PGW_AHEAD_PAGES_MAX);

    while (self->ahead < end && self->ahead_bytes < bytes_max) {
        uint64_t index = pgw_index_at(self->scan, self->ahead);
        uint64_t bytes = 0;

        for (uint32_t part = 0; part < PGW_PINS; part++) {
            pgw_store *store = pgw_store_at(self->scan, part, index);

            if (store &&
                (!self->scan->on_device || pgw_replica_presence(store, index) == PGW_ABSENT) &&
                !pgw_store_prefetch(store, index, self->scan->selection.parts[part].wanted, &bytes))
                return;
        }
        self->prefetched_bytes[self->ahead++ % PGW_AHEAD_PAGES_MAX] = bytes;
        self->ahead_bytes += bytes;
    }
}

void pgw_stop_reading_ahead(pgw_prefetcher *self)
{
    if (self->scan->info->selected_pages == 0)
        return;
    /* That includes a window that failed, and the page at which memory ran out. */
    for (uint64_t position = MIN(self->scan->next, self->unread); position <= self->ahead;
         position++)
        for (uint32_t part = 0; part < PGW_PINS; part++)
            if (pgw_store_at(self->scan, part, pgw_index_at(self->scan, position)))
                pgw_store_cancel_prefetch(self->scan->selection.parts[part].store,
                                          pgw_index_at(self->scan, position));
    self->ahead_bytes = 0;
    self->unread = self->ahead = self->scan->next;
}
