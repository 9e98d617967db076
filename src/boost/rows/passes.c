/*
 * Preparing the training rows. Margins and nodes are row state; gradients are made afresh in each
 * pass, which costs less than paging them, but for those of stored.c. A pass does what the last one
 * left owing: a round's first pass takes rows to the last round's leaves, and a level's first pass
 * down the new splits.
 *
 * Where row state would spill, nodes are not kept either: routing a shallow tree from its root
 * costs less than writing them on every level.
 *
 * If the round's sample fits in memory, its first pass copies it, and the others walk the copies.
 */
#include "train/trainer.h"

#include <float.h>
#include <math.h>

/* The arrays of floats that a pair is made from: the margins, or else the stored gradients. */
static uint32_t source_arrays(const pgw_trainer *trainer)
{
    return trainer->loss.outputs * (pgw_stores_gradients(trainer) ? 2 : 1);
}

static float *sources_of(const pgw_rows *rows)
{
    return rows->gradients ? rows->gradients : rows->margins;
}

/* A copy's state is its labels, its weights, those arrays and its nodes, one after another. */
static uint32_t copy_row_bytes(const pgw_trainer *trainer)
{
    return (uint32_t)((2 + source_arrays(trainer)) * sizeof(float)) +
           trainer->loss.outputs * trainer->node_bytes;
}

static pgw_rows rows_of_copy(const pgw_trainer *trainer, const pgw_page *copy)
{
    size_t stride = pgw_padded(copy->rows);
    float *state = copy->states[0];
    pgw_rows rows = {copy, stride, state, state + stride,
                     .nodes = (uint8_t *)(state + (2 + source_arrays(trainer)) * stride)};

    if (pgw_stores_gradients(trainer)) {
        rows.gradients = state + 2 * stride;
        rows.hessians = rows.gradients + trainer->loss.outputs * stride;
    } else {
        rows.margins = state + 2 * stride;
    }
    return rows;
}

pgw_rows pgw_rows_of_page(const pgw_trainer *trainer, const pgw_page *page)
{
    size_t stride = pgw_padded(page->rows);
    float *gradients = page->states[PGW_STATE_GRADIENTS];

    /* The caller's own gradients have their weights in them. */
    return (pgw_rows){page,
                      stride,
                      page->labels,
                      trainer->options.gradients ? NULL : page->weights,
                      .margins = page->states[PGW_STATE_MARGINS],
                      .nodes = page->states[PGW_STATE_NODES],
                      .gradients = gradients,
                      .hessians = gradients ? gradients + trainer->loss.outputs * stride : NULL};
}

/* A page's part of one of the window's scratch arrays. */
static float *scratch_of(const pgw_trainer *trainer, uint32_t array, uint32_t page)
{
    float *scratch = trainer->row_scratch + array * trainer->window_rows;

    for (uint32_t i = 0; i < page; i++)
        scratch += trainer->window.pages[i]->rows;
    return scratch;
}

static uint8_t *nodes_at_root(const pgw_trainer *trainer, uint32_t page)
{
    uint64_t row_bytes = (uint64_t)trainer->loss.outputs * trainer->node_bytes;
    uint8_t *nodes = trainer->node_scratch;

    for (uint32_t i = 0; i < page; i++)
        nodes += pgw_padded(trainer->window.pages[i]->rows) * row_bytes;
    return memset(nodes, 0, pgw_padded(trainer->window.pages[page]->rows) * row_bytes);
}

static void update_margins(const pgw_trainer *trainer, const pgw_rows *rows, uint32_t output)
{
    const pgw_routes *routes = &trainer->growers[output].routes;
    float *margins = rows->margins + output * rows->stride;
    uint8_t *nodes = pgw_nodes_of(trainer, rows, output);

    if (trainer->round.index == 0)
        pgw_start_margins(trainer, rows->page, output, margins);
    if (!pgw_leaves_are_owed(trainer))
        return;
    pgw_partition(rows->page, routes->splits, routes->first, routes->count, nodes,
                  trainer->node_bytes);
    trainer->kernels->add_leaves(nodes, trainer->node_bytes, rows->page->rows, routes->values,
                                 margins);
    memset(nodes, 0, rows->stride * trainer->node_bytes);
}

void pgw_update_margins(const pgw_trainer *trainer, uint32_t page)
{
    pgw_rows rows = pgw_rows_of_page(trainer, trainer->window.pages[page]);

    if (pgw_forgets_nodes(trainer))
        rows.nodes = nodes_at_root(trainer, page);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        update_margins(trainer, &rows, output);
}

static void draw_rows(const pgw_trainer *trainer, pgw_rows *rows, float *sample)
{
    if (trainer->threshold > 0)
        trainer->kernels->importances(&trainer->loss, rows, sample);
    trainer->kernels->draw(rows, pgw_draw_seed(trainer), (float)trainer->options.subsample,
                           trainer->threshold, sample);
    rows->weights = sample;
    rows->thinned = true;
}

void pgw_prepare_page(pgw_trainer *trainer, uint32_t number)
{
    const pgw_page *page = trainer->window.pages[number];
    pgw_rows *rows = &trainer->rows[number];

    *rows = trainer->gathered ? rows_of_copy(trainer, page) : pgw_rows_of_page(trainer, page);
    if (pgw_forgets_nodes(trainer))
        rows->nodes = nodes_at_root(trainer, number);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_routes *routes = &trainer->growers[output].routes;

        if (trainer->updating && !pgw_stores_gradients(trainer))
            update_margins(trainer, rows, output);
        else if (trainer->routing && routes->first < routes->count)
            pgw_partition(page, routes->splits, routes->first, routes->count,
                          pgw_nodes_of(trainer, rows, output), trainer->node_bytes);
    }
    if (trainer->loss.formula == PGW_SOFTMAX_PAIRS) {
        rows->peaks = scratch_of(trainer, 1, number);
        rows->sums = scratch_of(trainer, 2, number);
        trainer->kernels->normalize(rows, trainer->loss.outputs);
    }
    if (trainer->sampling && !trainer->gathered)
        draw_rows(trainer, rows, scratch_of(trainer, 0, number));
}

void pgw_target_rows(const pgw_trainer *trainer, uint32_t page, uint32_t output, uint32_t *targets)
{
    const pgw_rows *rows = &trainer->rows[page];

    trainer->kernels->look_up(pgw_nodes_of(trainer, rows, output), trainer->node_bytes,
                              rows->page->rows, trainer->growers[output].targets,
                              rows->thinned ? rows->weights : NULL, targets);

    const uint8_t *selected = rows->page->selected;

    for (uint32_t row = 0, count = selected ? rows->page->rows : 0; row < count; row++)
        targets[row] |= selected[row] ? 0 : PGW_NONE;
}

pgw_status pgw_count_importances(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    pgw_trainer *trainer = context;
    float *importances = scratch_of(trainer, 0, (uint32_t)page);
    uint32_t counts[PGW_IMPORTANCE_BUCKETS] = {0};

    (void)thread, (void)error;
    pgw_prepare_page(trainer, (uint32_t)page);
    trainer->kernels->importances(&trainer->loss, &trainer->rows[page], importances);
    for (uint32_t row = 0; row < trainer->window.pages[page]->rows; row++) {
        uint32_t bits;

        memcpy(&bits, &importances[row], sizeof bits);
        if (pgw_is_selected(trainer->window.pages[page]->selected, row))
            counts[bits >> PGW_IMPORTANCE_SHIFT]++;
    }
    for (uint32_t i = 0; i < PGW_IMPORTANCE_BUCKETS; i++)
        if (counts[i])
            __atomic_fetch_add(&trainer->census[i], counts[i], __ATOMIC_RELAXED);
    return PGW_OK;
}

/* The importance at which chances of min(1, importance / threshold) add up to the wanted rows. */
float pgw_solve_threshold(const pgw_trainer *trainer)
{
    double wanted = trainer->options.subsample * (double)trainer->info->all_rows;
    double certain = (double)(trainer->info->all_rows - trainer->census[0]);
    double sum_below = 0;

    for (uint32_t i = 1; certain > 0; i++) {
        uint32_t bits = i << PGW_IMPORTANCE_SHIFT | 1U << (PGW_IMPORTANCE_SHIFT - 1);
        float middle;

        memcpy(&middle, &bits, sizeof middle);
        if (certain + sum_below / middle < wanted)
            break;
        certain -= (double)trainer->census[i];
        sum_below += (double)trainer->census[i] * middle;
    }
    return (float)fmin(fmax(sum_below / (wanted - certain), FLT_MIN), FLT_MAX);
}

static void pick_floats(const float *from, const uint32_t *numbers, uint32_t count,
                        const float *into)
{
    for (uint32_t i = 0; i < count; i++)
        ((float *)into)[i] = from ? from[numbers[i]] : 1;
}

pgw_status pgw_gather_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    pgw_trainer *trainer = context;
    /* With several trees, the features that the pass reads stand in for the union of theirs. */
    const bool *features =
        trainer->loss.outputs == 1 ? trainer->growers[0].features : trainer->wanted;
    const pgw_rows *from = &trainer->rows[page];
    uint32_t *numbers = trainer->workspaces[thread].numbers;
    uint32_t count = 0;

    pgw_prepare_page(trainer, (uint32_t)page);

    const pgw_page **copy = &trainer->copies[from->page->index];

    *copy = NULL;
    for (uint32_t row = 0; row < from->page->rows; row++) {
        numbers[count] = row;
        count += pgw_is_selected(from->page->selected, row) &&
                 (!from->weights || from->weights[row] > 0);
    }
    if (count == 0 || __atomic_load_n(&trainer->overflowed, __ATOMIC_RELAXED))
        return PGW_OK;

    pgw_status status = pgw_subset_add(trainer->subset, thread, from->page, numbers, count,
                                       features, copy_row_bytes(trainer), copy, error);

    if (status != PGW_OK) {
        __atomic_store_n(&trainer->overflowed, true, __ATOMIC_RELAXED);
        return status == PGW_ERR_BUDGET ? PGW_OK : status; /* the round streams instead */
    }

    pgw_rows into = rows_of_copy(trainer, *copy);

    pick_floats(from->labels, numbers, count, into.labels);
    pick_floats(from->weights, numbers, count, into.weights);
    for (size_t array = 0; array < source_arrays(trainer); array++)
        pick_floats(sources_of(from) + array * from->stride, numbers, count,
                    sources_of(&into) + array * into.stride);
    memset(into.nodes, 0, trainer->loss.outputs * into.stride * trainer->node_bytes);
    return PGW_OK;
}

uint64_t pgw_sample_bytes(const pgw_trainer *trainer)
{
    const pgw_train_options *options = &trainer->options;
    double unused = pow(1 - options->colsample_bytree, trainer->loss.outputs);
    /* Features differ in size, so a share of them may have more than its share of the bins. */
    double bin_share = fmin(1, (1 - unused) * 1.125 + 1.0 / trainer->info->selected_feature_count) *
                       trainer->info->selected_feature_count / trainer->info->features;

    return pgw_subset_bytes(trainer->dataset, options->subsample * 1.02, bin_share,
                            copy_row_bytes(trainer));
}
