/* Copying pages from one set to the end of another. */
#include "dataset/table/page_set.h"

#include "pager/tier.h"

PGW_DEFINE_AUTO(pgw_draft_discard)

typedef struct copier {
    pgw_pin pin;
    pgw_store *into;
    uint32_t *sizes; /* of each block */
    pgw_page_editor *edit;
    void *context;
} copier;

static pgw_status append_pinned(copier *self, pgw_error *error)
{
    const pgw_pin *pin = &self->pin;
    const pgw_store *from = pin->store;
    PGW_AUTO(pgw_draft_discard) pgw_frame *draft = NULL;
    uint8_t *start;

    PGW_TRY(pgw_pin_settle(pin, error));
    PGW_TRY(
        pgw_draft_create(self->into, pgw_store_page_bytes(from, pin->page), &draft, &start, error));

    uint8_t *bytes = start;

    for (uint32_t i = 0; i < from->blocks_per_page; i++) {
        self->sizes[i] = from->blocks[pin->page * from->blocks_per_page + i].size;
        memcpy(bytes, pin->blocks[i], self->sizes[i]);
        bytes += round_up(self->sizes[i], PGW_BLOCK_ALIGN);
    }
    if (self->edit)
        PGW_TRY(self->edit(self->context, pin->page, start, error));
    pgw_draft_seal(draft, self->sizes);
    return pgw_draft_append(pgw_steal(&draft), error);
}

static pgw_status copy_page(copier *self, const char *stage, pgw_error *error)
{
    pgw_pin *pin = &self->pin;

    PGW_TRY(pgw_progress(pgw_store_engine(self->into), stage, pin->page, pin->store->pages, error));
    PGW_TRY(pgw_store_recall(pin->store, pin->page, false, error));
    PGW_TRY(pgw_pin_acquire(pin, NULL, error));

    pgw_status status = append_pinned(self, error);

    pgw_pin_release(pin, PGW_RELEASE_READ);
    return status;
}

pgw_status pgw_copy_pages(const pgw_page_set *from, pgw_page_set *into, pgw_page_editor *edit,
                          void *context, const char *stage, pgw_error *error)
{
    uint32_t blocks = from->store->blocks_per_page;
    copier self = {{.store = from->store}, into->store, .edit = edit, context};
    pgw_status status = PGW_OK;

    PGW_TRY(pgw_alloc(pgw_store_engine(from->store), &self.pin.blocks, blocks,
                      sizeof(uint8_t *) + sizeof(uint32_t), "pages", error));
    self.sizes = (uint32_t *)(self.pin.blocks + blocks);
    for (; status == PGW_OK && self.pin.page < from->store->pages; self.pin.page++)
        status = copy_page(&self, stage, error);
    pgw_free(self.pin.blocks);
    into->recodings.plain_pages += from->store->pages;
    return status;
}
