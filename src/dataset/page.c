#include "dataset/page.h"

#include <inttypes.h>

typedef struct handle {
    pgw_page_view view;
    pgw_dataset *dataset;
    atomic_uint references;
    bool settled;
    pgw_joined *joined; /* the bytes of a page that has no pins */
    pgw_pin pins[PGW_PINS];
    pgw_parting partings[PGW_PINS];
    uint8_t *blocks[]; /* behind the pins */
} handle;

void pgw_page_drop(pgw_page *page)
{
    handle *self = (handle *)page;

    if (atomic_fetch_sub(&self->references, 1) > 1)
        return;
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        if (self->pins[part].store) {
            pgw_pin_release(&self->pins[part],
                            self->settled ? self->partings[part] : PGW_PARTING_UNUSED);
            pgw_store_release(self->pins[part].store);
        }
    }
    if (self->joined)
        pgw_joined_clear(self->joined);
    pgw_free(self->joined);
    pgw_dataset_close(self->dataset);
    pgw_free(self);
}

pgw_status pgw_page_acquire(pgw_dataset *dataset, const pgw_selection *selection, uint64_t index,
                            pgw_page **page, pgw_error *error)
{
    uint64_t blocks = 0;
    handle *self;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        blocks += selection->parts[part].store ? selection->parts[part].store->blocks_per_page : 0;
    PGW_TRY(pgw_alloc(dataset->info.engine, &self, 1, sizeof *self + blocks * sizeof(uint8_t *),
                      "pages", error));
    self->view = (pgw_page_view){
        .page = {selection->kind, pgw_page_rows(dataset->table, index), index,
                 dataset->table->base_rows[index]},
        .binning = pgw_binning_of(dataset),
        .stripes = self->blocks,
    };
    self->dataset = pgw_dataset_retain(dataset);
    self->references = 1;

    blocks = 0;
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_pin pin = {selection->parts[part].store, index, self->blocks + blocks};

        if (!pin.store)
            continue;

        pgw_status status = pgw_pin_acquire(&pin, selection->parts[part].wanted, error);

        if (status != PGW_OK) {
            pgw_page_drop(&self->view.page);
            return status;
        }
        pgw_store_retain(pin.store);
        self->pins[part] = pin;
        self->partings[part] = selection->parts[part].parting;
        blocks += pin.store->blocks_per_page;
    }
    *page = &self->view.page;
    return PGW_OK;
}

/* The one block of a field or of row state, or NULL. */
static void *block_of(const handle *self, uint32_t pin)
{
    return self->pins[pin].store ? self->pins[pin].blocks[0] : NULL;
}

static const void *field_of(const handle *self, pgw_part part)
{
    return block_of(self, PGW_PIN_FIELDS + part - PGW_PART_LABEL);
}

pgw_status pgw_page_settle(pgw_page *page, pgw_error *error)
{
    handle *self = (handle *)page;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (self->pins[part].store)
            PGW_TRY(pgw_pin_settle(&self->pins[part], error));
    if (page->kind == PGW_KIND_SPARSE)
        page->sparse = pgw_sparse_view(self->blocks[0]);
    page->labels = field_of(self, PGW_PART_LABEL);
    page->weights = field_of(self, PGW_PART_WEIGHT);
    page->base_margins = field_of(self, PGW_PART_BASE_MARGIN);
    page->lower_bounds = field_of(self, PGW_PART_LOWER_BOUND);
    page->upper_bounds = field_of(self, PGW_PART_UPPER_BOUND);
    if (field_of(self, PGW_PART_QID))
        page->groups = pgw_groups_view(field_of(self, PGW_PART_QID));
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        page->states[i] = block_of(self, PGW_PIN_STATES + i);
    self->settled = true;
    return PGW_OK;
}

pgw_status pgw_pages_join(const pgw_page *const *pages, uint32_t count, pgw_kind kind,
                          const pgw_page **joined, pgw_error *error)
{
    handle *self;

    *joined = NULL;
    if (count == 0 || !pages || !pages[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages to join");

    pgw_dataset *dataset = ((const handle *)pages[0])->dataset;
    pgw_engine *engine = dataset->info.engine;

    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, "pages", error));
    self->dataset = pgw_dataset_retain(dataset);
    self->references = 1;

    pgw_status status = pgw_alloc(engine, &self->joined, 1, sizeof *self->joined, "pages", error);

    if (status == PGW_OK)
        status = pgw_join(engine, pages, count, kind, self->joined, error);
    if (status != PGW_OK) {
        pgw_page_drop(&self->view.page);
        return status;
    }
    self->view = self->joined->view;
    *joined = &self->view.page;
    return PGW_OK;
}

static void exempt(const handle *self, int change)
{
    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (self->pins[part].store)
            pgw_pin_exempt(&self->pins[part], change);
}

void pgw_page_retain(const pgw_page *page)
{
    handle *self = (handle *)page;

    self->references++;
    exempt(self, +1);
}

void pgw_page_release(const pgw_page *page)
{
    if (!page)
        return;
    exempt((const handle *)page, -1);
    pgw_page_drop((pgw_page *)page);
}

static pgw_status make_state_store(pgw_dataset *dataset, uint32_t row_bytes, pgw_store **store,
                                   pgw_error *error)
{
    const pgw_info *info = &dataset->info;

    if (row_bytes == 0 || round_up(info->page_rows_max, 64) * row_bytes > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "row state must have at least a byte a row, and under 2 GiB a page");
    PGW_TRY(pgw_directory_store(&dataset->table->directory, NULL, PGW_KIND_STATE, true, 1, store,
                                error));
    PGW_TRY(pgw_store_reserve(*store, info->pages, error));
    for (uint64_t page = 0; page < info->pages; page++)
        pgw_store_add_zeros(*store, (uint32_t)round_up(pgw_page_rows(dataset->table, page), 64) *
                                        row_bytes);

    /* State that cannot spill is taken now, so that a booster plans with what is really left. */
    for (uint64_t page = 0; (*store)->fd < 0 && page < info->pages; page++) {
        pgw_pin pin = {*store, page, &(uint8_t *){NULL}};

        PGW_TRY(pgw_pin_acquire(&pin, NULL, error));
        pgw_pin_release(&pin, PGW_PARTING_UNUSED);
    }
    return PGW_OK;
}

pgw_status pgw_state_create(pgw_dataset *dataset, uint32_t row_bytes, pgw_state **state,
                            pgw_error *error)
{
    PGW_TRY(pgw_alloc(dataset->info.engine, state, 1, sizeof **state, "row state", error));
    (*state)->dataset = pgw_dataset_retain(dataset);

    pgw_status status = make_state_store(dataset, row_bytes, &(*state)->store, error);

    if (status != PGW_OK) {
        pgw_state_close(*state);
        *state = NULL;
    }
    return status;
}

void pgw_state_close(pgw_state *state)
{
    if (!state)
        return;
    pgw_store_release(state->store);
    pgw_dataset_close(state->dataset);
    pgw_free(state);
}
