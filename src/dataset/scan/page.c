#include "dataset/scan/page.h"

#include "pages/convert.h"

/* A part that is selected has a store. On the device it has a replica, and its pin is not held. */
typedef struct handle {
    pgw_page_view view;
    pgw_dataset *dataset;
    atomic_uint references;
    bool settled;
    pgw_joined *joined; /* the bytes of a page that has no pins */
    uint8_t *joined_marks;
    pgw_pin pins[PGW_PINS];
    pgw_replica *replicas[PGW_PINS];
    pgw_release_hint hints[PGW_PINS];
    uint8_t *blocks[]; /* behind the pins; then the features' on the device */
} handle;

static bool is_on_device(const handle *self)
{
    return self->view.page.device_blocks;
}

/* Other iterators must see what was written now, even if the page is retained. */
static void publish_states(const handle *self)
{
    for (uint32_t part = PGW_PIN_STATES; self->settled && part < PGW_PINS; part++) {
        if (self->replicas[part])
            pgw_replica_note_use(self->replicas[part], self->hints[part]);
        else if (self->hints[part] == PGW_RELEASE_WRITTEN)
            pgw_store_outdate(self->pins[part].store, self->pins[part].page);
    }
}

void pgw_page_drop(pgw_page *page)
{
    handle *self = (handle *)page;

    publish_states(self);
    if (atomic_fetch_sub(&self->references, 1) > 1)
        return;
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_release_hint hint = self->settled ? self->hints[part] : PGW_RELEASE_UNUSED;

        if (self->replicas[part])
            pgw_replica_unpin(self->replicas[part], hint);
        else if (self->pins[part].store && !is_on_device(self))
            pgw_pin_release(&self->pins[part], hint);
        pgw_store_release(self->pins[part].store);
    }
    if (self->joined)
        pgw_joined_clear(self->joined);
    pgw_free(self->joined);
    pgw_free(self->joined_marks);
    pgw_dataset_close(self->dataset);
    pgw_free(self);
}

static void drop_unfinished(handle **self)
{
    if (*self)
        pgw_page_drop(&(*self)->view.page);
}

static uint32_t blocks_of(const pgw_store *store)
{
    return store ? store->blocks_per_page : 0;
}

static pgw_status create(pgw_dataset *dataset, const pgw_selection *selection, uint64_t index,
                         bool on_device, handle **self, pgw_error *error)
{
    uint32_t device_blocks = on_device ? blocks_of(selection->parts[PGW_PIN_FEATURES].store) : 0;
    uint64_t blocks = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        blocks += blocks_of(selection->parts[part].store);
    PGW_TRY(pgw_alloc(pgw_dataset_engine(dataset), self, 1,
                      sizeof **self + (blocks + device_blocks) * sizeof(uint8_t *), "pages",
                      error));
    (*self)->view = (pgw_page_view){
        .page = {selection->kind, pgw_page_rows(pgw_dataset_table(dataset), index), index,
                 pgw_dataset_table(dataset)->base_rows[index],
                 .device_blocks =
                     on_device ? (const uint8_t *const *)(*self)->blocks + blocks : NULL,
                 .device_block_count = device_blocks},
        .binning = pgw_binning_of(dataset),
        .stripes = (*self)->blocks,
        .narrowed = selection->narrowed,
    };
    (*self)->dataset = pgw_dataset_retain(dataset);
    (*self)->references = 1;

    blocks = 0;
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_pin pin = {pgw_part_store(dataset, selection, part, index), index,
                       (*self)->blocks + blocks};

        if (pin.store)
            pgw_store_retain(pin.store);
        (*self)->pins[part] = pin;
        (*self)->hints[part] = selection->parts[part].hint;
        blocks += blocks_of(pin.store);
    }
    return PGW_OK;
}

uint64_t pgw_loading_bytes(const pgw_dataset *dataset, const pgw_selection *selection,
                           uint64_t index)
{
    uint64_t bytes = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (pgw_part_store(dataset, selection, part, index))
            bytes += pgw_store_loading_bytes(selection->parts[part].store, index);
    return bytes;
}

pgw_status pgw_page_acquire(pgw_dataset *dataset, const pgw_selection *selection, uint64_t index,
                            pgw_page **page, pgw_error *error)
{
    PGW_CLEANUP(drop_unfinished) handle *self = NULL;

    PGW_TRY(create(dataset, selection, index, false, &self, error));
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_pin *pin = &self->pins[part];

        if (!pin->store)
            continue;
        PGW_TRY(pgw_store_recall(pin->store, pin->page, self->hints[part] == PGW_RELEASE_WRITTEN,
                                 error));
        PGW_TRY(pgw_pin_acquire(pin, selection->parts[part].wanted, error));
    }
    *page = pgw_steal(&self);
    return PGW_OK;
}

/* The one block of a field or of row state, or NULL. */
static uint8_t *block_of(const handle *self, uint32_t pin)
{
    if (self->replicas[pin])
        return self->replicas[pin]->bytes;
    return self->pins[pin].store ? self->pins[pin].blocks[0] : NULL;
}

/* Where the host can read how that block starts. */
static const uint8_t *head_of(const handle *self, uint32_t pin)
{
    return self->replicas[pin] ? self->replicas[pin]->head : block_of(self, pin);
}

static uint32_t pin_of(pgw_part field)
{
    return PGW_PIN_FIELDS + field - PGW_PART_LABEL;
}

static const float *floats_of(const handle *self, pgw_part field)
{
    return (const float *)block_of(self, pin_of(field));
}

static void fill_in(handle *self)
{
    pgw_page *page = &self->view.page;
    uint32_t qid = pin_of(PGW_PART_QID);

    if (page->kind == PGW_KIND_SPARSE)
        page->sparse =
            pgw_sparse_view_at(head_of(self, PGW_PIN_FEATURES), block_of(self, PGW_PIN_FEATURES));
    page->selected = block_of(self, PGW_PIN_MARKS);
    page->row_numbers = (const uint64_t *)block_of(self, PGW_PIN_ROW_NUMBERS);
    page->labels = floats_of(self, PGW_PART_LABEL);
    page->weights = floats_of(self, PGW_PART_WEIGHT);
    page->base_margins = floats_of(self, PGW_PART_BASE_MARGIN);
    page->lower_bounds = floats_of(self, PGW_PART_LOWER_BOUND);
    page->upper_bounds = floats_of(self, PGW_PART_UPPER_BOUND);
    if (block_of(self, qid))
        page->groups = pgw_groups_view_at(head_of(self, qid), block_of(self, qid));
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        page->states[i] = block_of(self, PGW_PIN_STATES + i);
    self->settled = true;
}

static pgw_status settle_page(void *pages, uint64_t i, uint32_t thread, pgw_error *error)
{
    handle *self = (handle *)((pgw_page **)pages)[i];

    (void)thread;
    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (self->pins[part].store)
            PGW_TRY(pgw_pin_settle(&self->pins[part], error));
    fill_in(self);
    return PGW_OK;
}

pgw_status pgw_settle_pages(pgw_engine *engine, pgw_page **pages, uint32_t count, pgw_error *error)
{
    return pgw_parallel(engine, UINT32_MAX, count, settle_page, pages, error);
}

pgw_status pgw_page_upload(const pgw_page *page, bool urgent, const bool *wanted,
                           pgw_replica **excerpt, pgw_error *error)
{
    const handle *self = (const handle *)page;

    for (uint32_t part = 0; part < PGW_PINS; part++) {
        const pgw_pin *pin = &self->pins[part];

        if (pin->store && wanted && part == PGW_PIN_FEATURES)
            PGW_TRY(pgw_replica_excerpt(pin, wanted, urgent, excerpt, error));
        else if (pin->store)
            PGW_TRY(pgw_replica_upload(pin, self->hints[part], urgent, error));
    }
    return PGW_OK;
}

pgw_status pgw_device_page_create(pgw_dataset *dataset, const pgw_selection *selection,
                                  uint64_t index, pgw_page **page, pgw_error *error)
{
    return create(dataset, selection, index, true, (handle **)page, error);
}

bool pgw_device_page_pin(pgw_page *page, pgw_replica *excerpt)
{
    handle *self = (handle *)page;
    bool whole = true;

    if (excerpt && !self->replicas[PGW_PIN_FEATURES])
        pgw_replica_pin_again(self->replicas[PGW_PIN_FEATURES] = excerpt);
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        if (self->pins[part].store && !self->replicas[part])
            self->replicas[part] = pgw_replica_pin(self->pins[part].store, page->index);
        whole &= !self->pins[part].store || self->replicas[part];
    }
    return whole;
}

const uint8_t *const *pgw_device_page_hand_out(pgw_page *page, pgw_tickets *tickets)
{
    handle *self = (handle *)page;
    const uint8_t **blocks = (const uint8_t **)page->device_blocks;
    const pgw_store *features = self->pins[PGW_PIN_FEATURES].store;
    uint64_t offset = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (self->replicas[part])
            pgw_replica_hand_out(self->replicas[part], tickets);
    for (uint32_t i = 0; i < blocks_of(features); i++) {
        blocks[i] = self->replicas[PGW_PIN_FEATURES]->bytes + offset;
        offset += round_up(features->blocks[page->index * features->blocks_per_page + i].size,
                           PGW_BLOCK_ALIGN);
    }
    fill_in(self);
    return features ? self->replicas[PGW_PIN_FEATURES]->host_blocks : NULL;
}

static pgw_status join_marks(handle *self, const pgw_page *const *pages, uint32_t count,
                             pgw_error *error)
{
    uint32_t rows = self->joined->view.page.rows;

    for (uint32_t i = 0, row = 0; i < count; row += pages[i++]->rows) {
        if (!pages[i]->selected)
            continue;
        if (!self->joined_marks) {
            PGW_TRY(pgw_alloc(pgw_dataset_engine(self->dataset), &self->joined_marks, rows, 1,
                              "pages", error));
            memset(self->joined_marks, 1, rows);
        }
        memcpy(self->joined_marks + row, pages[i]->selected, pages[i]->rows);
    }
    return PGW_OK;
}

pgw_status pgw_pages_join(const pgw_page *const *pages, uint32_t count, pgw_kind kind,
                          const pgw_page **joined, pgw_error *error)
{
    PGW_CLEANUP(drop_unfinished) handle *self = NULL;

    *joined = NULL;
    if (count == 0 || !pages || !pages[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages to join");
    for (uint32_t i = 0; i < count; i++)
        if (pages[i] && pages[i]->device_blocks)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "pages on the device cannot be joined");

    pgw_dataset *dataset = ((const handle *)pages[0])->dataset;
    pgw_engine *engine = pgw_dataset_engine(dataset);

    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, "pages", error));
    self->dataset = pgw_dataset_retain(dataset);
    self->references = 1;
    PGW_TRY(pgw_alloc(engine, &self->joined, 1, sizeof *self->joined, "pages", error));
    PGW_TRY(pgw_join(engine, pages, count, kind, self->joined, error));
    PGW_TRY(join_marks(self, pages, count, error));
    self->view = self->joined->view;
    self->view.page.selected = self->joined_marks;
    *joined = pgw_steal(&self);
    return PGW_OK;
}

static void exempt(const handle *self, int change)
{
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        if (self->replicas[part])
            pgw_replica_exempt(self->replicas[part], change);
        else if (self->pins[part].store)
            pgw_pin_exempt(&self->pins[part], change);
    }
}

void pgw_page_retain(const pgw_page *page)
{
    handle *self = (handle *)page;

    if (pgw_is_inherited(pgw_dataset_engine(self->dataset)))
        return;
    self->references++;
    exempt(self, +1);
}

void pgw_page_release(const pgw_page *page)
{
    const handle *self = (const handle *)page;

    if (!page || pgw_is_inherited(pgw_dataset_engine(self->dataset)))
        return;
    /* It may have been used on any stream since. */
    if (page->device_blocks)
        pgw_tier_wait_for_all(pgw_dataset_engine(self->dataset)->tier);
    exempt(self, -1);
    pgw_page_drop((pgw_page *)page);
}
