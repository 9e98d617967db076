#include "base/names.h"

#include <stdlib.h>

static const char what[] = "the names of columns and categories";

/* The slot that holds `name`, or the empty one where it belongs. */
static uint32_t *probe(const pgw_names *names, const char *name, size_t length)
{
    for (uint64_t at = pgw_hash(name, length, 0);; at++) {
        uint32_t *slot = &names->slots[at & names->slot_mask];

        if (*slot == 0 || (pgw_names_length(names, *slot - 1) == length &&
                           memcmp(pgw_names_get(names, *slot - 1), name, length) == 0))
            return slot;
    }
}

uint32_t pgw_names_find(const pgw_names *names, const char *name, size_t length)
{
    return names->count ? *probe(names, name, length) - 1 : UINT32_MAX;
}

static void fill_slots(pgw_names *names)
{
    memset(names->slots, 0, (names->slot_mask + (size_t)1) * sizeof *names->slots);
    for (uint32_t i = 0; i < names->count; i++)
        *probe(names, pgw_names_get(names, i), pgw_names_length(names, i)) = i + 1;
}

pgw_status pgw_names_add(pgw_engine *engine, pgw_names *names, const char *name, size_t length,
                         uint32_t *number, pgw_error *error)
{
    uint64_t start = pgw_names_text_bytes(names);

    *number = pgw_names_find(names, name, length);
    if (*number != UINT32_MAX)
        return PGW_OK;

    PGW_TRY(pgw_grow(engine, &names->text, start + length + 1, 1, what, error));
    PGW_TRY(pgw_grow(engine, &names->starts, names->count + 2, sizeof(uint64_t), what, error));
    if (2 * names->count >= names->slot_mask) {
        uint32_t slots = MAX(16, 2 * (names->slot_mask + 1));

        PGW_TRY(pgw_grow(engine, &names->slots, slots, sizeof(uint32_t), what, error));
        names->slot_mask = slots - 1;
        fill_slots(names);
    }
    memcpy(names->text + start, name, length);
    names->text[start + length] = '\0';
    *number = names->count++;
    names->starts[names->count] = start + length + 1;
    *probe(names, name, length) = names->count;
    engine->name_bytes += length + 1 + sizeof *names->starts + 4 * sizeof *names->slots;
    return PGW_OK;
}

static uint64_t slots_for(uint64_t count)
{
    return MAX(16, UINT64_C(1) << bit_length(2 * count));
}

uint64_t pgw_names_index_bytes(uint64_t count)
{
    return (count + 1) * sizeof(uint64_t) + slots_for(count) * sizeof(uint32_t);
}

pgw_status pgw_names_index(pgw_engine *engine, pgw_names *names, uint64_t size, pgw_error *error)
{
    uint64_t count = 0;

    for (uint64_t i = 0; i < size; i++)
        count += names->text[i] == '\0';

    uint64_t slots = slots_for(count);

    if (slots > UINT32_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "there are too many names");
    PGW_TRY(pgw_alloc(engine, &names->starts, count + 1, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_alloc(engine, &names->slots, slots, sizeof(uint32_t), what, error));
    names->slot_mask = (uint32_t)(slots - 1);
    for (uint64_t i = 0; i < size; i++)
        if (names->text[i] == '\0')
            names->starts[++names->count] = i + 1;
    fill_slots(names);
    return PGW_OK;
}

static int compare_numbers(const void *a, const void *b, void *names)
{
    return strcmp(pgw_names_get(names, *(const uint32_t *)a),
                  pgw_names_get(names, *(const uint32_t *)b));
}

pgw_status pgw_names_sort(pgw_engine *engine, pgw_names *names, uint32_t *old_numbers,
                          pgw_error *error)
{
    PGW_AUTO(pgw_free) char *text = NULL;
    PGW_AUTO(pgw_free) uint64_t *starts = NULL;

    if (names->count == 0)
        return PGW_OK;
    /* qsort may take a hidden copy of the numbers, so it runs before the larger copy below. */
    for (uint32_t i = 0; i < names->count; i++)
        old_numbers[i] = i;
    qsort_r(old_numbers, names->count, sizeof *old_numbers, compare_numbers, names);

    PGW_TRY(pgw_alloc(engine, &text, pgw_names_text_bytes(names), 1, what, error));
    PGW_TRY(pgw_alloc(engine, &starts, names->count + 1, sizeof *starts, what, error));
    for (uint32_t i = 0; i < names->count; i++) {
        size_t size = pgw_names_length(names, old_numbers[i]) + 1;

        memcpy(text + starts[i], pgw_names_get(names, old_numbers[i]), size);
        starts[i + 1] = starts[i] + size;
    }
    pgw_free(names->text);
    pgw_free(names->starts);
    names->text = pgw_steal(&text);
    names->starts = pgw_steal(&starts);
    fill_slots(names);
    return PGW_OK;
}

void pgw_names_clear(pgw_names *names)
{
    pgw_free(names->text);
    pgw_free(names->starts);
    pgw_free(names->slots);
    *names = (pgw_names){0};
}
