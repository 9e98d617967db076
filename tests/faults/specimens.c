#include "dataset/table/pieces.h"

#include "faults/specimens.h"
#include "pages/convert.h"

#include <math.h>
#include <stdlib.h>

static table compressible_table(void)
{
    table data = table_noise(20 * 1536 + 1100, 3, 0);

    for (uint64_t row = 0; row < data.rows; row++)
        data.labels[row] = data.values[3 * row] < 0.5F ? 0 : 1;
    /* Every third page stays noise. */
    for (uint64_t i = 0; i < 3 * data.rows; i++)
        if (i / 3 / 1536 % 3 != 0 && i % 100 != 0)
            data.values[i] = (float)(i % 3) / 3;
    return data;
}

/* Its first stripe compresses, so later ones start anywhere in a unit of the disk. */
static table striped_table(void)
{
    table data = table_noise(4 * 640 + 333, SPECIMEN_FEATURES_MAX, 0);

    for (uint64_t i = 0; i < data.rows * data.features; i++)
        if (i % data.features < 80 && i / data.features % 10 != 0 && i / data.features >= 640)
            data.values[i] = i / data.features < 1920 ? 0.5F : data.values[i];
    for (uint64_t i = 0; i < 640 * data.features; i++)
        if (i % data.features < 80)
            data.values[i] = 0.999F * (float)(i / data.features % 2);
    return data;
}

static uint8_t *const *blocks_of(const pgw_page *page)
{
    return ((const pgw_page_view *)page)->stripes;
}

static void copy_blocks(specimen *self, pgw_dataset *dataset, pgw_kind kind)
{
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = kind});
    const pgw_store *store = dataset->sets[kind]->store;
    uint32_t count = self->blocks_per_page[kind] = store->blocks_per_page;

    ck_assert(count <= SPECIMEN_BLOCKS_MAX && self->pages <= SPECIMEN_PAGES_MAX);
    for (const pgw_page *page; (page = next_page(iter));) {
        for (uint32_t i = 0; i < count; i++) {
            uint32_t size = store->blocks[page->index * count + i].size;

            self->blocks[kind][page->index][i] =
                (struct specimen_block){memcpy(malloc(size), blocks_of(page)[i], size), size};
        }
    }
    pgw_iter_close(iter);
}

void specimen_make(specimen *self, pgw_engine *engine, int which)
{
    if (which == SPECIMEN_MIXED) {
        *self = (specimen){.data = table_mixed(2311, 9, 0.1),
                           .how = {"mixed", {.page_rows = 100, .max_bin = 32}}};
        table_weigh(&self->data);
    } else if (which == SPECIMEN_COMPRESSED) {
        *self = (specimen){.data = compressible_table(),
                           .how = {"compressed", {.page_rows = 1536, .max_bin = 32}}};
    } else {
        *self = (specimen){.data = striped_table(),
                           .how = {"striped", {.page_rows = 640, .no_raw = true}}};
    }

    pgw_dataset *dataset = build(engine, &self->data, self->how);
    const pgw_info *info = pgw_dataset_info(dataset);

    self->pages = info->pages;
    for (pgw_kind kind = self->how.options.no_raw; kind < PGW_KIND_METADATA; kind++)
        copy_blocks(self, dataset, kind);
    memcpy(self->loading_bytes, info->page_bytes_max, sizeof self->loading_bytes);
    check_dataset(dataset, &self->data);
    pgw_dataset_close(dataset);
}

void specimen_free(specimen *self)
{
    for (pgw_kind kind = 0; kind < PGW_KIND_METADATA; kind++)
        for (uint64_t page = 0; page < self->pages; page++)
            for (uint32_t i = 0; i < self->blocks_per_page[kind]; i++)
                free(self->blocks[kind][page][i].bytes);
    table_free(&self->data);
}

static void check_blocks(const specimen *self, const pgw_page *page, const bool *features)
{
    bool wanted[SPECIMEN_BLOCKS_MAX];

    memset(wanted, true, sizeof wanted);
    if (features && page->kind != PGW_KIND_SPARSE)
        pgw_layout_of(page->kind)->select(((const pgw_page_view *)page)->binning, features, wanted);
    for (uint32_t i = 0; i < self->blocks_per_page[page->kind]; i++) {
        const struct specimen_block *right = &self->blocks[page->kind][page->index][i];
        const uint8_t *bytes = blocks_of(page)[i];

        ASSERT(bytes ? memcmp(bytes, right->bytes, right->size) == 0 : !wanted[i],
               "block %u of page %ju of kind %u is wrong", i, page->index, page->kind);
    }
}

void specimen_check(const specimen *self, const pgw_page *page, const pgw_iter_options *options)
{
    uint64_t page_rows = self->how.options.page_rows;
    pgw_page metadata = *page;

    ASSERT(page->kind == options->kind && page->base_row == page->index * page_rows &&
               page->rows == MIN(page_rows, self->data.rows - page->base_row),
           "page %ju has the wrong kind or rows", page->index);
    ASSERT(!page->labels == !options->labels &&
               !page->weights == !(options->weights && self->data.weights),
           "page %ju has other metadata than was asked for", page->index);
    metadata.kind = PGW_KIND_METADATA;
    check_page(&metadata, &self->data, NULL);
    if (page->kind != PGW_KIND_METADATA)
        check_blocks(self, page, options->features);
}
