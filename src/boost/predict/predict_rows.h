/*
 * What prediction does to one row, on the processor and on a GPU alike. The row is first reduced to
 * one key for each feature that the model splits on, its "slot". Keys are unsigned integers in the
 * order of the values, and 0 is missing. So the trees need not know how a page is stored, or how
 * the data numbers its categories. A row's keys lie `stride` apart.
 */
#ifndef PGW_BOOST_PREDICT_ROWS_H
#define PGW_BOOST_PREDICT_ROWS_H

#include "math/float_order.h"

#include <math.h>
#include <pagewood/pages.h>
#include <string.h>

#define PGW_FORGOTTEN_MAX 4

/* Where a slot's values are in the data, and what they mean. */
typedef struct pgw_slot_source {
    uint32_t feature; /* of the data, or PGW_NONE */
    bool categorical;
    uint32_t codes;      /* a value that is not below this is missing */
    uint32_t *code_keys; /* for each code of the data; NULL where the model has the same codes */

    /* Numbers that were missing in training, and that the data was built with as values. */
    uint32_t forgotten_count;
    float forgotten[PGW_FORGOTTEN_MAX];
} pgw_slot_source;

typedef struct pgw_matching {
    uint32_t slot_count;
    pgw_slot_source *sources; /* for each slot */
    uint32_t *slots;          /* for each feature of the data, or PGW_NONE */
} pgw_matching;

PGW_ANYWHERE uint32_t pgw_source_key(const pgw_slot_source *source, float value)
{
    for (uint32_t i = 0; i < source->forgotten_count; i++)
        if (value == source->forgotten[i])
            return 0;
    if (!source->categorical)
        return pgw_order_key(value);
    if (!(value >= 0 && value < (float)source->codes))
        return 0;

    uint32_t code = (uint32_t)value;

    return source->code_keys ? source->code_keys[code] : pgw_order_key((float)code);
}

PGW_ANYWHERE void pgw_put_key(const pgw_matching *matching, uint32_t feature, float value,
                              uint32_t *keys, size_t stride)
{
    uint32_t slot = matching->slots[feature];

    if (slot != PGW_NONE)
        keys[slot * stride] = pgw_source_key(&matching->sources[slot], value);
}

/* Writes a row's keys over zeros. */
PGW_ANYWHERE void pgw_put_keys(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                               uint32_t *keys, size_t stride)
{
    if (page->offsets) {
        for (uint32_t at = page->offsets[row]; at < page->offsets[row + 1]; at++)
            pgw_put_key(matching, page->indices[at], page->values[at], keys, stride);
        return;
    }
    for (uint32_t slot = 0; slot < matching->slot_count; slot++) {
        const pgw_slot_source *source = &matching->sources[slot];

        if (source->feature < page->width)
            keys[slot * stride] =
                pgw_source_key(source, page->values[(size_t)row * page->width + source->feature]);
    }
}

#define PGW_STEP_CATEGORICAL (UINT32_C(1) << 31)

/*
 * A row goes to `left`, or to the step after it if `key - shift > limit` in unsigned arithmetic.
 * A shift of 1 wraps the missing key around to the top, which sends it right. A leaf leads to
 * itself, under a limit that nothing exceeds, so every row can take the same number of steps.
 *
 * A categorical split has PGW_STEP_CATEGORICAL in its slot. The keys that go right are a rising
 * list of `shift` words, which starts at `limit` among the words after the tree's steps.
 */
typedef struct pgw_step {
    uint32_t left;
    uint32_t slot;
    uint32_t limit;
    uint32_t shift; /* at a leaf: the bits of its value */
} pgw_step;

typedef struct pgw_compiled_tree {
    uint32_t output;
    uint32_t depth;
    uint32_t step_count;
    uint32_t list_words;
    pgw_step steps[];
} pgw_compiled_tree;

PGW_ANYWHERE uint64_t pgw_compiled_bytes(uint32_t steps, uint32_t list_words)
{
    return sizeof(pgw_compiled_tree) + steps * sizeof(pgw_step) + list_words * sizeof(uint32_t);
}

PGW_ANYWHERE bool pgw_is_listed(const uint32_t *list, uint32_t count, uint32_t key)
{
    for (; count > 1; count -= count / 2)
        list += list[count / 2] <= key ? count / 2 : 0;
    return *list == key;
}

/* The place that a row goes to from `place`. */
PGW_ANYWHERE uint32_t pgw_take_step(const pgw_compiled_tree *tree, bool has_lists, uint32_t place,
                                    const uint32_t *keys, size_t stride)
{
    const pgw_step *at = &tree->steps[place];

    if (has_lists && at->slot & PGW_STEP_CATEGORICAL) {
        const uint32_t *lists = (const uint32_t *)(tree->steps + tree->step_count);

        return at->left + pgw_is_listed(lists + at->limit, at->shift,
                                        keys[(at->slot & ~PGW_STEP_CATEGORICAL) * stride]);
    }
    return at->left + (keys[at->slot * stride] - at->shift > at->limit);
}

PGW_ANYWHERE float pgw_leaf_at(const pgw_compiled_tree *tree, uint32_t place)
{
    uint32_t bits = tree->steps[place].shift;
    float leaf;

    memcpy(&leaf, &bits, sizeof leaf);
    return leaf;
}

#endif
