#include "rows/sampler.h"

#include <float.h>
#include <math.h>

/* The arrays of floats that a pair is made from: the margins, or else the stored gradients. */
static uint32_t source_arrays(const pgw_config *config)
{
    return config->loss.outputs * (config->loss.stored ? 2 : 1);
}

static float *sources_of(const pgw_rows *rows)
{
    return rows->gradients ? rows->gradients : rows->margins;
}

/* A copy's state is its labels, its weights, those arrays and its nodes, one after another. */
static uint32_t copy_row_bytes(const pgw_config *config)
{
    return (uint32_t)((2 + source_arrays(config)) * sizeof(float)) +
           config->loss.outputs * config->node_bytes;
}

pgw_rows pgw_rows_of_copy(const pgw_config *config, const pgw_page *copy)
{
    size_t stride = pgw_padded(copy->rows);
    float *state = copy->states[0];
    pgw_rows rows = {copy, stride, state, state + stride,
                     .nodes = (uint8_t *)(state + (2 + source_arrays(config)) * stride)};

    if (config->loss.stored) {
        rows.gradients = state + 2 * stride;
        rows.hessians = rows.gradients + config->loss.outputs * stride;
    } else {
        rows.margins = state + 2 * stride;
    }
    return rows;
}

uint64_t pgw_sample_bytes(const pgw_config *config)
{
    const pgw_train_options *options = &config->options;
    double unused = pow(1 - options->colsample_bytree, config->loss.outputs);
    /* Features differ in size, so a share of them may have more than its share of the bins. */
    double bin_share = fmin(1, (1 - unused) * 1.125 + 1.0 / config->info->selected_feature_count) *
                       config->info->selected_feature_count / config->info->features;

    return pgw_subset_bytes(config->dataset, options->subsample * 1.02, bin_share,
                            copy_row_bytes(config));
}

bool pgw_samples_by_gradient(const pgw_config *config)
{
    return config->options.subsample < 1 &&
           strcmp(config->options.sampling_method, "gradient_based") == 0;
}

pgw_status pgw_sampler_allow_copies(pgw_sampler *self, pgw_error *error)
{
    const pgw_config *config = self->config;

    PGW_TRY(pgw_alloc(config->engine, &self->copies, config->info->pages, sizeof(pgw_page *),
                      "training", error));
    return pgw_subset_create(config->dataset, pgw_sample_bytes(config), &self->subset, error);
}

void pgw_sampler_close(pgw_sampler *self)
{
    pgw_subset_close(self->subset);
    pgw_free(self->copies);
}

void pgw_sampler_reset(pgw_sampler *self, uint32_t round)
{
    self->state = PGW_SAMPLE_ALL;
    self->seed = pgw_skip(pgw_round_seed(self->config, round), self->config->info->rank_base_row);
}

/* The importance at which chances of min(1, importance / threshold) add up to the wanted rows. */
void pgw_sampler_set_threshold(pgw_sampler *self, const uint64_t *counts)
{
    const pgw_config *config = self->config;
    double wanted = config->options.subsample * (double)config->info->all_rows;
    double certain = (double)(config->info->all_rows - counts[0]);
    double sum_below = 0;

    for (uint32_t i = 1; certain > 0; i++) {
        uint32_t bits = i << PGW_IMPORTANCE_SHIFT | 1U << (PGW_IMPORTANCE_SHIFT - 1);
        float middle;

        memcpy(&middle, &bits, sizeof middle);
        if (certain + sum_below / middle < wanted)
            break;
        certain -= (double)counts[i];
        sum_below += (double)counts[i] * middle;
    }
    self->threshold = (float)fmin(fmax(sum_below / (wanted - certain), FLT_MIN), FLT_MAX);
}

void pgw_sampler_draw(pgw_sampler *self)
{
    if (self->config->options.subsample < 1)
        self->state = PGW_SAMPLE_DRAWN;
}

void pgw_sampler_weigh(const pgw_sampler *self, const pgw_row_kernels *kernels, pgw_rows *rows,
                       float *weights)
{
    if (self->threshold > 0)
        kernels->importances(&self->config->loss, rows, weights);
    kernels->draw(rows, self->seed, (float)self->config->options.subsample, self->threshold,
                  weights);
    rows->weights = weights;
    rows->thinned = true;
}

void pgw_sampler_begin_copy(pgw_sampler *self)
{
    self->overflowed = false;
    pgw_subset_clear(self->subset);
    memset(self->copies, 0, self->config->info->pages * sizeof(pgw_page *));
}

static void pick_floats(const float *from, const uint32_t *numbers, uint32_t count,
                        const float *into)
{
    for (uint32_t i = 0; i < count; i++)
        ((float *)into)[i] = from ? from[numbers[i]] : 1;
}

pgw_status pgw_sampler_copy_page(pgw_sampler *self, const pgw_rows *from, const bool *features,
                                 uint32_t *numbers, uint32_t thread, pgw_error *error)
{
    const pgw_config *config = self->config;
    const pgw_page **copy = &self->copies[from->page->index];
    uint32_t count = 0;

    for (uint32_t row = 0; row < from->page->rows; row++) {
        numbers[count] = row;
        count += pgw_is_selected(from->page->selected, row) &&
                 (!from->weights || from->weights[row] > 0);
    }
    if (count == 0 || __atomic_load_n(&self->overflowed, __ATOMIC_RELAXED))
        return PGW_OK;

    pgw_status status = pgw_subset_add(self->subset, thread, from->page, numbers, count, features,
                                       copy_row_bytes(config), copy, error);

    if (status != PGW_OK) {
        __atomic_store_n(&self->overflowed, true, __ATOMIC_RELAXED);
        return status == PGW_ERR_BUDGET ? PGW_OK : status; /* the round streams instead */
    }

    pgw_rows into = pgw_rows_of_copy(config, *copy);

    pick_floats(from->labels, numbers, count, into.labels);
    pick_floats(from->weights, numbers, count, into.weights);
    for (size_t array = 0; array < source_arrays(config); array++)
        pick_floats(sources_of(from) + array * from->stride, numbers, count,
                    sources_of(&into) + array * into.stride);
    memset(into.nodes, 0, config->loss.outputs * into.stride * config->node_bytes);
    return PGW_OK;
}

void pgw_sampler_end_copy(pgw_sampler *self)
{
    if (self->overflowed)
        return;
    self->state = PGW_SAMPLE_COPIED;
    self->copy_count = 0;
    for (uint64_t page = 0; page < self->config->info->pages; page++)
        if (self->copies[page])
            self->copies[self->copy_count++] = self->copies[page];
}

pgw_window pgw_sampler_window(const pgw_sampler *self, uint64_t first, uint64_t rows)
{
    pgw_window window = {self->copies + first, 0};

    while (first + window.count < self->copy_count && window.count < PGW_WINDOW_PAGES_MAX &&
           window.pages[window.count]->rows <= rows)
        rows -= window.pages[window.count++]->rows;
    return window;
}
