#include "dataset/table/page_set.h"

#include "pages/convert.h"

#include <inttypes.h>

static bool is_plain(const pgw_page_set *set, uint64_t page)
{
    return set->recodings.plain_pages && set->table->pages - page <= set->recodings.plain_pages;
}

static bool admit_sparse(const pgw_page_set *set, bool plain, uint8_t *bytes, uint32_t size,
                         uint32_t rows)
{
    if (!pgw_sparse_is_sound(bytes, size, rows, set->table->features))
        return false;

    pgw_sparse view = pgw_sparse_view(bytes);

    return plain || pgw_recode_page(&set->recodings, &view, rows);
}

/* Boosters size their sums by the ranges in pgw_info, so those must hold. */
static bool admit_floats(const pgw_page_set *set, bool plain, float *values, uint32_t size,
                         uint32_t rows)
{
    const pgw_set_facts *facts = &set->facts;
    uint64_t count = (uint64_t)rows * facts->width;

    if (size != count * sizeof(float))
        return false;
    if (set->part == PGW_PART_LOWER_BOUND || set->part == PGW_PART_UPPER_BOUND)
        return true;
    if (set->recodings.count == 0)
        return set->kernels->all_within(values, count, facts->least, facts->most);
    for (uint64_t i = 0; i < count; i++)
        if (!(plain || pgw_recode_value(set->recodings.list, &values[i])) ||
            values[i] < facts->least || values[i] > facts->most)
            return false;
    return true;
}

static bool admit_groups(const pgw_page_set *set, uint8_t *bytes, uint32_t size, uint32_t rows)
{
    if (size < pgw_groups_bytes(1) || size != pgw_groups_bytes(*(const uint32_t *)bytes))
        return false;

    pgw_groups groups = pgw_groups_view_at(bytes, bytes);
    bool sound = groups.offsets[0] == 0 && groups.offsets[groups.count] == rows;

    for (uint32_t i = 0; i < groups.count; i++) {
        sound &= groups.offsets[i] < groups.offsets[i + 1];
        ((uint64_t *)groups.ids)[i] += set->table->share.first_group;
    }
    return sound;
}

static bool admit(void *context, uint64_t page, uint32_t block, uint8_t *bytes, uint32_t size)
{
    const pgw_page_set *set = context;
    uint32_t rows = pgw_page_rows(set->table, page);

    if (set->part == PGW_PART_SPARSE)
        return admit_sparse(set, is_plain(set, page), bytes, size, rows);
    if (pgw_part_is_binned(set->part))
        return pgw_layout_of(set->store->kind)->is_sound(set->binning, block, bytes, size, rows);
    if (set->part == PGW_PART_QID)
        return admit_groups(set, bytes, size, rows);
    return admit_floats(set, is_plain(set, page), (float *)bytes, size, rows);
}

static void close_set(void *context)
{
    pgw_page_set *set = context;

    pgw_recodings_clear(&set->recodings);
    pgw_free(set);
}

pgw_status pgw_set_open(const pgw_table *table, const pgw_binning *binning, pgw_part part,
                        const pgw_directory *directory, const char *name, pgw_access access,
                        pgw_page_set **set, pgw_error *error)
{
    bool is_binned = pgw_part_is_binned(part);
    pgw_kind kind = pgw_kind_of(part);
    uint32_t blocks = is_binned ? pgw_layout_of(kind)->blocks(binning) : 1;
    PGW_AUTO(pgw_store_release) pgw_store *store = NULL;

    *set = NULL;
    PGW_TRY(pgw_directory_store(directory, name, kind, access, blocks, &store, error));
    PGW_TRY(pgw_alloc(directory->engine, set, 1, sizeof **set, "a dataset", error));
    **set = (pgw_page_set){.part = part,
                           .table = table,
                           .binning = is_binned ? binning : NULL,
                           .kernels = binning->kernels.binning,
                           .facts.blocks = blocks};
    store->remedy = name && is_binned ? PGW_REMEDY : NULL;
    store->admit = admit;
    store->context = *set;
    store->close_context = close_set;
    (*set)->store = pgw_steal(&store);
    return PGW_OK;
}

pgw_status pgw_set_check_length(const pgw_page_set *set, bool for_excess, pgw_error *error)
{
    const pgw_store *store = set->store;
    uint64_t page = store->pages - 1;
    uint64_t size;
    bool excess;
    int code = pgw_striped_measure(&store->file, store->file_bytes, &size, &excess);

    if (code)
        return PGW_FAIL_ERRNO(error, code, "cannot read %s", store->path);
    if (for_excess && excess)
        return PGW_FAIL(error, PGW_ERR_DAMAGED, "%s is damaged: it goes on past its last page",
                        store->path);
    if (for_excess || size >= store->file_bytes)
        return PGW_OK;
    while (store->blocks[page * store->blocks_per_page].offset > size)
        page--;
    return PGW_FAIL(error, PGW_ERR_DAMAGED,
                    "%s is damaged: page %" PRIu64 " lies past the end of the file", store->path,
                    page);
}

void pgw_set_release(pgw_page_set *set)
{
    if (set)
        pgw_store_release(set->store);
}

uint64_t pgw_set_largest_page(const pgw_page_set *set)
{
    uint64_t largest = 0;

    for (uint64_t page = 0; page < set->store->pages; page++)
        largest = MAX(largest, pgw_store_resident_bytes(set->store, page));
    return largest;
}
