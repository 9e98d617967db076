/* Binning, histograms, partition and samples against naive loops, on columns of every form. */
#include "pages/matrix.h"

#include <math.h>
#include <stdlib.h>

#define ROWS 12007
#define FEATURES (2 * LENGTH_OF(shapes))
#define TARGETS_MAX 9

static const struct {
    double present;
    uint32_t levels;
    bool categorical;
} shapes[] = {
    {1, 2, false},       {1, 4, false},      {1, 16, false},       {1, 256, false},
    {0.9, 256, false},   {0.7, 2, false},    {0.8, 16, false},     {0.6, 3, true},
    {0, 1, false},       {0.01, 200, false}, {0.002, 5, true},     {1, 1, false},
    {1, 1000, false},    {0.9, 300, true},   {0.95, 256, true},    {0.9, 32767, true},
    {1, 32768, true},    {0.9, 65536, true}, {0.95, 300000, true}, {1, 70000, true},
    {0.05, 70000, true}, {0.9, 20000, true}, {1, 20000, true},     {0.9, 100, false},
};

static const struct {
    uint32_t page_rows;
    uint32_t threads;
    pgw_isa isa;
    uint64_t kernel_bytes;
} settings[] = {
    {ROWS, 1, PGW_ISA_PLAIN, 64 * MIB},  {5000, 2, PGW_ISA_AVX2, 0},
    {1024, 4, PGW_ISA_AVX512, 64 * MIB}, {333, 7, PGW_ISA_AVX2, 64 * MIB},
    {58, 3, PGW_ISA_AVX512, 64 * MIB},   {6003, 3, PGW_ISA_AVX512, 64 * MIB},
};

static uint64_t seed = 7;
static matrix data;
static pgw_engine *engine;
static pgw_dataset *dataset;
static const pgw_cuts *cuts;
static pgw_iter *iter;

static uint32_t below(uint32_t limit)
{
    return test_random(&seed) % limit;
}

/* The second copy of each shape is absent from a stretch of rows, so its form varies by page. */
static void set_up_with(int setting, uint32_t levels_max)
{
    data = matrix_create(ROWS, FEATURES, false);
    for (uint32_t feature = 0; feature < FEATURES; feature++) {
        size_t shape = feature % LENGTH_OF(shapes);
        uint32_t levels = MIN(shapes[shape].levels, levels_max);

        data.categories[feature] = shapes[shape].categorical ? levels : 0;
        for (uint32_t row = 0; row < ROWS; row++)
            if (test_uniform(&seed) < shapes[shape].present &&
                (feature == shape || row / 2500 != feature % 5))
                matrix_row(&data, row)[feature] = (float)(row % 97 ? below(levels) : levels - 1);
    }
    for (uint32_t row = 0; row < ROWS; row++)
        data.labels[row] = (float)row;
    engine = engine_with(
        (pgw_engine_options){256 * MIB, settings[setting].threads, .isa = settings[setting].isa});
    dataset = matrix_build(
        &data, engine, NULL,
        (pgw_build_options){.max_bin = 600, .page_rows = settings[setting].page_rows}, 0);
    cuts = pgw_dataset_info(dataset)->cuts;
    ASSERT_OK(
        pgw_iter_open(dataset, &(pgw_iter_options){.kind = PGW_KIND_GHIST}, &iter, &test_error));
}

static void set_up(int setting)
{
    set_up_with(setting, UINT32_MAX);
}

static void tear_down(void)
{
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&data);
}

static const pgw_page *next_page(void)
{
    const pgw_page *page;

    ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
    return page;
}

static uint32_t stored_bin(const pgw_page *page, uint32_t row, uint32_t feature)
{
    pgw_column column;

    pgw_page_column(page, feature, &column);
    return pgw_column_bin(&column, row);
}

START_TEST(every_form_gives_back_its_bins)
{
    uint32_t widths = 0;
    bool forms[2][2] = {{false}}; /* by whether there are codes, and entries */

    set_up(_i);
    for (const pgw_page *page; (page = next_page());) {
        for (uint32_t feature = 0; feature < FEATURES; feature++) {
            pgw_column column;

            pgw_page_column(page, feature, &column);
            widths |= column.codes ? column.bits : 0;
            forms[column.codes != NULL][column.entry_count > 0] = true;
            for (uint32_t row = 0; row < page->rows; row++)
                ASSERT(pgw_column_bin(&column, row) ==
                           bin_of(cuts, feature, matrix_row(&data, page->base_row + row)[feature]),
                       "row %u, feature %u", row, feature);
        }
    }
    ck_assert_uint_eq(widths & 31, 31);
    /* In the other pages, a list of the widest bins is smaller than their codes. */
    ck_assert(widths & 32 || (settings[_i].page_rows != ROWS && settings[_i].page_rows != 1024));
    ck_assert(forms[0][0] && forms[0][1] && forms[1][0] && forms[1][1]);
    tear_down();
}
END_TEST

typedef struct summing {
    pgw_window window;
    uint32_t targets[ROWS];
    pgw_pair pairs[ROWS];
} summing;

static void select_rows(void *context, uint32_t number, uint32_t *targets)
{
    const summing *self = context;
    const pgw_page *page = self->window.pages[number];

    memcpy(targets, self->targets + page->base_row, page->rows * sizeof *targets);
}

static void give_pairs(void *context, uint32_t number, const uint32_t *rows, uint32_t count,
                       pgw_pair *pairs)
{
    const summing *self = context;

    for (uint32_t i = 0; i < count; i++)
        pairs[i] = self->pairs[self->window.pages[number]->base_row + rows[i]];
}

/* Takes a page's rows off the sums again, which leaves zeros if the kernel was right. */
static void subtract_page(const summing *self, const pgw_page *page, const pgw_histogram_job *job)
{
    for (uint32_t feature = job->feature_begin; feature < job->feature_end; feature++) {
        uint64_t first = pgw_first_slot(cuts, feature) - pgw_first_slot(cuts, job->feature_begin);
        pgw_column column;

        if (job->features && !job->features[feature])
            continue;
        pgw_page_column(page, feature, &column);
        for (uint32_t row = 0; row < page->rows; row++) {
            uint32_t target = self->targets[page->base_row + row];
            uint32_t bin = pgw_column_bin(&column, row);

            if (target != PGW_NONE && bin != PGW_NONE) {
                job->sums[target][first + bin].grad -= self->pairs[page->base_row + row].grad;
                job->sums[target][first + bin].hess -= self->pairs[page->base_row + row].hess;
            }
        }
    }
}

static void check_histogram(pgw_histogrammer *kernel, pgw_histogram_job job, double share)
{
    static summing self;
    uint64_t first = pgw_first_slot(cuts, job.feature_begin);
    pgw_pair *sums[TARGETS_MAX];

    for (uint32_t row = 0; row < ROWS; row++) {
        self.targets[row] = test_uniform(&seed) < share ? below(job.targets) : PGW_NONE;
        self.pairs[row] = (pgw_pair){(int64_t)test_random(&seed) / 32768, below(UINT32_MAX)};
    }
    for (uint32_t i = 0; i < job.targets; i++)
        sums[i] = zeroed(pgw_first_slot(cuts, job.feature_end) - first - 1, sizeof(pgw_pair));
    job.sums = sums;
    job.select = select_rows;
    job.gradients = give_pairs;
    job.context = &self;
    for (;;) {
        ASSERT_OK(
            pgw_iter_next_window(iter, pgw_histogrammer_rows(kernel), &self.window, &test_error));
        if (self.window.count == 0)
            break;
        ASSERT_OK(pgw_histogram_add(kernel, &self.window, &job, &test_error));
    }
    for (const pgw_page *page; (page = next_page());)
        subtract_page(&self, page, &job);
    for (uint32_t i = 0; i < job.targets; i++) {
        for (uint32_t feature = job.feature_begin; feature < job.feature_end; feature++)
            for (uint64_t slot = pgw_first_slot(cuts, feature) - first;
                 slot + 1 < pgw_first_slot(cuts, feature + 1) - first; slot++)
                ASSERT(sums[i][slot].grad == 0 && sums[i][slot].hess == 0,
                       "target %u of %u, feature %u", i, job.targets, feature);
        free(sums[i]);
    }
}

/* Features of few bins are summed jointly, from two to five in a lane. */
static const uint32_t level_caps[] = {UINT32_MAX, 16, 4, 2};

START_TEST(histograms_equal_naive_sums)
{
    static const double shares[] = {1, 0.5, 0.003};
    int setting = _i % LENGTH_OF(settings);
    pgw_histogrammer *kernel;
    bool mask[FEATURES];

    set_up_with(setting, level_caps[_i / LENGTH_OF(settings)]);
    ASSERT_OK(
        pgw_histogrammer_create(dataset, settings[setting].kernel_bytes, &kernel, &test_error));
    check_histogram(kernel, (pgw_histogram_job){0, FEATURES, .targets = 1}, 1);
    check_histogram(kernel, (pgw_histogram_job){0, FEATURES, .targets = 2}, 0.6);
    for (uint32_t i = 0; i < 12; i++) {
        uint32_t begin = below(FEATURES);
        uint32_t end = begin + 1 + below(MIN(FEATURES - begin, 20));

        for (uint32_t feature = 0; feature < FEATURES; feature++)
            mask[feature] = below(3);
        check_histogram(kernel,
                        (pgw_histogram_job){begin, end, i % 2 ? mask : NULL,
                                            .targets = i % 4 < 2 ? 1 + below(TARGETS_MAX) : 1},
                        shares[i % 3]);
    }
    pgw_histogrammer_close(kernel);
    tear_down();
}
END_TEST

/* Makes a complete tree of `count` nodes. Any feature may get either kind of split. */
static void make_tree(pgw_split *splits, uint32_t count, uint32_t (*lists)[64])
{
    memset(splits, 0, count * sizeof *splits);
    for (uint32_t node = 0; 2 * node + 2 < count; node++) {
        uint32_t feature = below(FEATURES);
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
        uint32_t ends[] = {0, bins - 1, bins, below(bins), below(bins), below(bins)};
        pgw_split *split = &splits[node];

        *split = (pgw_split){2 * node + 1, feature, ends[below(6)], below(2), 0, lists[node]};
        if (below(3) > 0)
            continue;
        for (uint32_t bin = below(2); bin + 1 < bins && split->right_count < 63;
             bin += 1 + below(2 + bins / 30))
            lists[node][split->right_count++] = bin;
        lists[node][split->right_count++] = bins - 1;
    }
}

static uint32_t walk(const pgw_page *page, uint32_t row, const pgw_split *splits, uint32_t node)
{
    while (splits[node].left) {
        const pgw_split *split = &splits[node];
        uint32_t bin = stored_bin(page, row, split->feature);
        bool right = !split->right_count && bin >= split->bin;

        for (uint32_t i = 0; i < split->right_count; i++)
            right |= split->right_bins[i] == bin;
        node = split->left + (bin == PGW_NONE ? !split->missing_left : right);
    }
    return node;
}

/* Rows start at the root, or else anywhere from `first` to before its children. */
static void check_partition(const pgw_page *page, const pgw_split *splits, uint32_t first,
                            uint32_t count, size_t width)
{
    uint8_t *nodes = aligned_alloc(64, round_up(page->rows, 64) * width);

    memset(nodes, 0, round_up(page->rows, 64) * width);
    for (uint32_t row = 0; row < page->rows; row++)
        memcpy(nodes + row * width, &(uint32_t){first + row % (first + 1)}, width);
    pgw_partition(page, splits, first, count, nodes, width);
    for (uint32_t row = 0; row < page->rows; row++) {
        uint32_t node = 0;

        memcpy(&node, nodes + row * width, width);
        ASSERT(node == walk(page, row, splits, first + row % (first + 1)),
               "row %u is at node %u, of width %zu", row, node, width);
    }
    free(nodes);
}

START_TEST(partition_equals_walking_each_row)
{
    static pgw_split splits[1001];
    static uint32_t lists[500][64];

    set_up(_i);
    for (uint32_t i = 0; i < 12; i++) {
        size_t width = 1U << i % 3;
        uint32_t count = width == 1 ? 255 : 1001;

        make_tree(splits, count, lists);
        for (const pgw_page *page; (page = next_page());)
            check_partition(page, splits, i % 2 ? 0 : i < 6 ? 40 : count / 3, count, width);
    }
    tear_down();
}
END_TEST

static pgw_window window;
static float weights[ROWS];

static void weigh(void *context, uint32_t page, uint32_t thread, float *into)
{
    (void)context, (void)thread;
    memcpy(into, weights + window.pages[page]->base_row, window.pages[page]->rows * sizeof *into);
}

static pgw_dataset *draw(pgw_sample_options options, pgw_state *states[PGW_STATES_MAX])
{
    pgw_sample_writer *writer;
    pgw_dataset *sample;

    ASSERT_OK(pgw_sample_writer_open(dataset, &options, &writer, &test_error));
    do {
        ASSERT_OK(pgw_iter_next_window(iter, below(ROWS), &window, &test_error));
        for (uint32_t i = 0; i < window.count; i++) {
            const pgw_page *page = window.pages[i];

            for (uint32_t row = 0; row < page->rows; row++)
                ((uint32_t *)page->states[1])[round_up(page->rows, 64) + row] =
                    (uint32_t)page->base_row + row;
        }
        ASSERT_OK(pgw_sample_writer_add(writer, &window, &test_error));
    } while (window.count > 0);
    pgw_sample_writer_finish(writer, &sample, states);
    return sample;
}

/* Returns the row after the last that it had. */
static uint32_t check_sampled_page(const pgw_page *page, uint32_t next, const bool *features)
{
    for (uint32_t row = 0; row < page->rows; row++, next++) {
        while (weights[next] == 0)
            next++;
        ASSERT(page->row_numbers[row] == next && page->weights[row] == weights[next] &&
                   page->labels[row] == data.labels[next] &&
                   ((uint32_t *)page->states[0])[round_up(page->rows, 64) + row] == next,
               "row %u", next);
        for (uint32_t i = 0; i < FEATURES; i++)
            ASSERT(!features[i] ||
                       pgw_page_bin(page, row, i) == bin_of(cuts, i, matrix_row(&data, next)[i]),
                   "row %u, feature %u", next, i);
    }
    return next;
}

START_TEST(a_sample_has_the_chosen_rows_and_features)
{
    static const double shares[] = {1, 0.3, 0.01, 0};
    bool features[FEATURES];
    pgw_iter_options options = {_i % 2 ? PGW_KIND_ELLPACK : PGW_KIND_GHIST, .labels = true,
                                .features = features, .writes[1] = true};

    set_up(_i / 2);
    ASSERT_OK(pgw_state_create(dataset, 8, &options.states[1], &test_error));
    for (uint32_t i = 0; i < LENGTH_OF(shares); i++) {
        pgw_state *states[PGW_STATES_MAX];
        uint32_t chosen = 0;
        uint32_t next = 0;
        pgw_iter *reader;

        for (uint32_t feature = 0; feature < FEATURES; feature++)
            features[feature] = i != 1 || feature < 5;
        for (uint32_t row = 0; row < ROWS; row++) {
            weights[row] = test_uniform(&seed) < shares[i] ? (float)(1 + below(9)) : 0;
            chosen += weights[row] > 0;
        }
        ASSERT_OK(pgw_iter_restart(iter, &options, &test_error));

        pgw_dataset *sample = draw((pgw_sample_options){weigh, .features = features,
                                                        .state_arrays[1] = 2, .row_numbers = true},
                                   states);
        pgw_iter_options all = {options.kind, true, true, .states = {states[1]},
                                .row_numbers = true};

        ck_assert_uint_eq(pgw_dataset_info(sample)->rows, chosen);
        ASSERT_OK(pgw_iter_open(sample, &all, &reader, &test_error));
        for (const pgw_page *page;;) {
            ASSERT_OK(pgw_iter_next(reader, &page, &test_error));
            if (!page)
                break;
            next = check_sampled_page(page, next, features);
        }
        pgw_iter_close(reader);
        pgw_state_close(states[1]);
        pgw_dataset_close(sample);
    }
    pgw_state_close(options.states[1]);
    tear_down();
}
END_TEST

START_TEST(wrong_calls_are_refused)
{
    pgw_histogram_job job = {0, FEATURES + 1, .targets = 1};
    pgw_histogrammer *kernel;
    pgw_sample_writer *writer;

    set_up(1);
    ASSERT_OK(pgw_histogrammer_create(dataset, 0, &kernel, &test_error));
    ASSERT_OK(pgw_sample_writer_open(dataset, &(pgw_sample_options){.select = weigh}, &writer,
                                     &test_error));
    ASSERT_OK(pgw_iter_next_window(iter, ROWS, &window, &test_error));
    ASSERT_FAILS(pgw_histogram_add(kernel, &window, &job, &test_error), PGW_ERR_ARGUMENT,
                 "features");
    job.feature_end = FEATURES;
    ASSERT_FAILS(pgw_histogram_add(kernel, &window, &job, &test_error), PGW_ERR_ARGUMENT, "longer");
    weights[3] = -1;
    ASSERT_FAILS(pgw_sample_writer_add(writer, &window, &test_error), PGW_ERR_ARGUMENT,
                 "row 3 has the weight -1");
    pgw_sample_writer_close(writer);
    pgw_histogrammer_close(kernel);
    tear_down();
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, every_form_gives_back_its_bins, 0, LENGTH_OF(settings));
    tcase_add_loop_test(tests, histograms_equal_naive_sums, 0,
                        LENGTH_OF(settings) * LENGTH_OF(level_caps));
    tcase_add_loop_test(tests, partition_equals_walking_each_row, 0, LENGTH_OF(settings));
    tcase_add_loop_test(tests, a_sample_has_the_chosen_rows_and_features, 0,
                        2 * LENGTH_OF(settings));
    tcase_add_test(tests, wrong_calls_are_refused);
}
