/* A page as it is handed out: pins on the blocks of its features, metadata and row state. */
#ifndef PGW_DATASET_SCAN_PAGE_H
#define PGW_DATASET_SCAN_PAGE_H

#include "dataset/table/dataset.h"
#include "pager/tier.h"

enum {
    PGW_PIN_FEATURES,
    PGW_PIN_MARKS,
    PGW_PIN_ROW_NUMBERS,
    PGW_PIN_FIELDS,
    PGW_PIN_STATES = PGW_PIN_FIELDS + PGW_FIELDS,
    PGW_PINS = PGW_PIN_STATES + PGW_STATES_MAX,
};

/* What to take of each page. */
typedef struct pgw_selection {
    pgw_kind kind;
    bool narrowed; /* by a view's features alone */
    struct {
        pgw_store *store; /* NULL for a part that is left out */
        const bool *wanted;
        pgw_release_hint hint;
    } parts[PGW_PINS];
} pgw_selection;

/* The store of one part of a page, or NULL. A page that is wholly in a view has no marks. */
static inline pgw_store *pgw_part_store(const pgw_dataset *dataset, const pgw_selection *selection,
                                        uint32_t part, uint64_t index)
{
    return part == PGW_PIN_MARKS && pgw_selected_rows(dataset, index) ==
                                        pgw_page_rows(pgw_dataset_table(dataset), index)
               ? NULL
               : selection->parts[part].store;
}

/* The host memory that loading a page takes. */
uint64_t pgw_loading_bytes(const pgw_dataset *dataset, const pgw_selection *selection,
                           uint64_t index);

/* Pins a page, and starts its reads. It has one reference, the iterator's. */
PGW_CHECKED pgw_status pgw_page_acquire(pgw_dataset *dataset, const pgw_selection *selection,
                                        uint64_t index, pgw_page **page, pgw_error *error);

/* Waits for pages, checks them and fills in their fields, on the engine's threads. */
PGW_CHECKED pgw_status pgw_settle_pages(pgw_engine *engine, pgw_page **pages, uint32_t count,
                                        pgw_error *error);

/* Starts to copy a settled page to the device. Given `wanted`, its features become an excerpt. */
PGW_CHECKED pgw_status pgw_page_upload(const pgw_page *page, bool urgent, const bool *wanted,
                                       pgw_replica **excerpt, pgw_error *error);

/* The same three steps for a page on the device. Pinning takes the parts that are there so far. */
PGW_CHECKED pgw_status pgw_device_page_create(pgw_dataset *dataset, const pgw_selection *selection,
                                              uint64_t index, pgw_page **page, pgw_error *error);
bool pgw_device_page_pin(pgw_page *page, pgw_replica *excerpt); /* whether it has them all */

/* Returns the page's host_blocks. */
const uint8_t *const *pgw_device_page_hand_out(pgw_page *page, pgw_tickets *tickets);

/* Drops the iterator's reference. */
void pgw_page_drop(pgw_page *page);

#endif
