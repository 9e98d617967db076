#include "dataset/scan/row_state.h"

#include "dataset/table/dataset.h"

PGW_DEFINE_AUTO(pgw_state_close)

pgw_status pgw_state_create(pgw_dataset *dataset, uint32_t row_bytes, pgw_state **state,
                            pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_table *table = pgw_dataset_table(dataset);
    PGW_AUTO(pgw_state_close) pgw_state *self = NULL;

    *state = NULL;
    PGW_TRY(pgw_alloc(info->engine, &self, 1, sizeof *self, "row state", error));
    self->dataset = pgw_dataset_retain(dataset);
    if (row_bytes == 0 || round_up(info->page_rows_max, 64) * row_bytes > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "row state must have at least a byte a row, and under 2 GiB a page");
    PGW_TRY(pgw_directory_store(&(table->source ? table->source : table)->directory, NULL,
                                PGW_KIND_STATE, PGW_ACCESS_CREATE, 1, &self->store, error));
    self->store->favored = table->favored;
    PGW_TRY(pgw_store_reserve(self->store, info->pages, error));
    for (uint64_t page = 0; page < info->pages; page++) {
        uint32_t rows = (uint32_t)round_up(pgw_page_rows(table, page), 64);

        pgw_store_add_zeros(self->store, rows * row_bytes);
    }

    /* State that cannot spill is taken now, so that a booster plans with what is really left. */
    for (uint64_t page = 0; pgw_store_in_memory(self->store) && page < info->selected_pages;
         page++) {
        pgw_pin pin = {self->store, pgw_selected_page(dataset, page), &(uint8_t *){NULL}};

        PGW_TRY(pgw_pin_acquire(&pin, NULL, error));
        pgw_pin_release(&pin, PGW_RELEASE_UNUSED);
    }
    *state = pgw_steal(&self);
    return PGW_OK;
}

void pgw_state_close(pgw_state *state)
{
    if (!state || pgw_is_inherited(pgw_dataset_engine(state->dataset)))
        return;
    pgw_store_release(state->store);
    pgw_dataset_close(state->dataset);
    pgw_free(state);
}
