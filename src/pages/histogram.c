/* The histogram kernel's memory, staging and threads; see histogram.h. */
#include "pages/histogram.h"

/* With fewer, the sums of 64 nodes cost more to bring into cache than to add to. */
#define SHARE_ROWS 98304
#define LIST_SLACK 32 /* after a page's list of rows, for `compact` and the end marks */
#define STAGED_ROW_BYTES (3 * sizeof(uint32_t) + sizeof(pgw_pair))
#define TASKS_PER_THREAD 4

static const char what[] = "summing histograms";

static uint64_t row_words_for(uint64_t window_rows)
{
    return 3 * window_rows + (uint64_t)PGW_WINDOW_PAGES_MAX * LIST_SLACK;
}

static uint64_t bytes_for(uint64_t window_rows, uint64_t share_rows, uint64_t threads)
{
    uint64_t thread_bytes = pgw_tile_rows(share_rows) * sizeof(pgw_tile_row) +
                            (uint64_t)PGW_PRIVATE_SLOTS * sizeof(pgw_pair);

    return sizeof(pgw_histogrammer) + row_words_for(0) * sizeof(uint32_t) +
           window_rows * STAGED_ROW_BYTES + threads * thread_bytes + 32 * KIB;
}

uint64_t pgw_histogrammer_least(const pgw_info *info)
{
    return bytes_for(info->page_rows_max, info->page_rows_max, 1);
}

/* Gives up rows first and threads last, until the memory fits. */
static void choose_sizes(pgw_histogrammer *self, const pgw_info *info, uint64_t bytes_max)
{
    uint64_t pages = MAX(1, info->pages); /* a rank may have none */
    uint64_t page_rows = MAX(1, info->page_rows_max);
    uint64_t threads = info->engine->options.threads;
    uint64_t shares =
        threads == 1 ? 1 : divide_up(TASKS_PER_THREAD * threads, self->binning->stripes);
    uint64_t share_pages = MAX(1, MIN(SHARE_ROWS / page_rows, pages));

    shares = MIN(MIN(shares, 2 * threads), pages);
    while (bytes_for(shares * share_pages * page_rows, share_pages * page_rows, threads) >
           bytes_max) {
        if (shares > 1 && (shares > threads / 4 || share_pages == 1))
            shares--;
        else if (share_pages > 1)
            share_pages = share_pages * 7 / 8;
        else if (threads > 1)
            threads--;
        else
            break;
    }
    self->share_rows = (uint32_t)(share_pages * page_rows);
    self->window_rows = MIN(shares * share_pages, pages) * page_rows;
    self->threads = (uint32_t)threads;
}

uint64_t pgw_histogrammer_most(const pgw_info *info, const pgw_binning *binning)
{
    pgw_histogrammer sized = {.binning = binning};

    choose_sizes(&sized, info, UINT64_MAX);
    return bytes_for(sized.window_rows, sized.share_rows, sized.threads);
}

static pgw_status allocate(pgw_histogrammer *self, pgw_error *error)
{
    pgw_engine *engine = self->engine;

    PGW_TRY(pgw_alloc(engine, &self->row_words, row_words_for(self->window_rows), sizeof(uint32_t),
                      what, error));
    PGW_TRY(pgw_alloc(engine, &self->pairs, self->window_rows, sizeof(pgw_pair), what, error));
    PGW_TRY(pgw_alloc(engine, &self->tiles, self->threads * pgw_tile_rows(self->share_rows),
                      sizeof(pgw_tile_row), what, error));
    return pgw_alloc(engine, &self->private_sums, (uint64_t)self->threads * PGW_PRIVATE_SLOTS,
                     sizeof(pgw_pair), what, error);
}

pgw_status pgw_histogrammer_make(const pgw_info *info, const pgw_binning *binning,
                                 uint64_t bytes_max, pgw_histogrammer **histogrammer,
                                 pgw_error *error)
{
    pgw_histogrammer *self;
    pgw_status status;

    PGW_TRY(pgw_alloc(info->engine, &self, 1, sizeof *self, what, error));
    self->engine = info->engine;
    self->binning = binning;
    for (uint32_t i = 0; i < PGW_SUM_LOCKS; i++)
        pthread_mutex_init(&self->locks[i], NULL);
    choose_sizes(self, info, bytes_max);
    status = allocate(self, error);
    if (status == PGW_OK)
        *histogrammer = self;
    else
        pgw_histogrammer_close(self);
    return status;
}

void pgw_histogrammer_close(pgw_histogrammer *histogrammer)
{
    if (!histogrammer || pgw_is_inherited(histogrammer->engine))
        return;
    for (uint32_t i = 0; i < PGW_SUM_LOCKS; i++)
        pthread_mutex_destroy(&histogrammer->locks[i]);
    pgw_free(histogrammer->row_words);
    pgw_free(histogrammer->pairs);
    pgw_free(histogrammer->counts);
    pgw_free(histogrammer->tiles);
    pgw_free(histogrammer->private_sums);
    pgw_free(histogrammer);
}

uint64_t pgw_histogrammer_rows(const pgw_histogrammer *histogrammer)
{
    return histogrammer->window_rows;
}

/* Deals the window's pages into shares, and gives each its part of the memory. */
static pgw_status lay_out(pgw_histogrammer *self, const pgw_window *window, uint32_t stripes,
                          pgw_error *error)
{
    /* A cache line apart, since different threads count in neighbouring ones. */
    uint64_t count_stride = round_up(self->job->targets + UINT64_C(1), 16);
    uint64_t rows = 0;

    for (uint32_t i = 0; i < window->count; i++) {
        const pgw_page_view *view = (const pgw_page_view *)window->pages[i];

        if (view->page.kind != PGW_KIND_GHIST || view->binning != self->binning)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "that is not a GHist page of this dataset");
        rows += view->page.rows;
    }
    if (rows > self->window_rows || window->count > PGW_WINDOW_PAGES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the window is longer than the kernel allows");
    PGW_TRY(pgw_grow(self->engine, &self->counts, 2 * count_stride * window->count,
                     sizeof(uint32_t), what, error));

    uint64_t shares = stripes >= self->threads ? 1 : divide_up(self->threads, stripes);
    uint64_t share_rows_max = MIN(self->share_rows, divide_up(rows, shares));
    uint64_t share_rows = 0;
    uint32_t *words = self->row_words;
    uint32_t *counts = self->counts;
    pgw_pair *pairs = self->pairs;

    self->page_count = window->count;
    self->share_count = 0;
    for (uint32_t i = 0; i < window->count; i++) {
        size_t page_rows = window->pages[i]->rows;

        if (i == 0 || share_rows + page_rows > share_rows_max) {
            self->shares[self->share_count++] = (pgw_share){i, i, pairs, counts};
            counts += count_stride;
            share_rows = 0;
        }
        self->shares[self->share_count - 1].end_page++;
        self->pages[i] = (pgw_staged_page){.view = (const pgw_page_view *)window->pages[i],
                                           .share = self->share_count - 1,
                                           .targets = words,
                                           .places = words + page_rows,
                                           .rows = words + 2 * page_rows,
                                           .cursors = counts};
        words += 3 * page_rows + LIST_SLACK;
        counts += count_stride;
        pairs += page_rows;
        share_rows += page_rows;
    }
    return PGW_OK;
}

static void select_rows(pgw_histogrammer *self, uint32_t number)
{
    const pgw_histogram_job *job = self->job;
    pgw_staged_page *page = &self->pages[number];
    const uint32_t *targets = page->targets;
    const uint32_t *rows = page->rows;
    uint32_t *counts = page->cursors;

    job->select(job->context, number, page->targets);

    uint32_t selected =
        self->binning->kernels.training->compact(targets, page->view->page.rows, page->rows);

    page->selected = selected;
    memset(page->rows + selected, 0xff, PGW_END_MARKS * sizeof *rows);
    memset(counts, 0, job->targets * sizeof *counts);
    if (job->targets == 1)
        counts[0] = selected;
    else
        for (uint32_t i = 0; i < selected; i++)
            counts[targets[rows[i]]]++;
}

static void assign_places(pgw_histogrammer *self, pgw_share *share)
{
    uint32_t place = 0;

    for (uint32_t target = 0; target < self->job->targets; target++) {
        share->starts[target] = place;
        for (uint32_t i = share->first_page; i < share->end_page; i++) {
            uint32_t count = self->pages[i].cursors[target];

            self->pages[i].cursors[target] = place;
            place += count;
        }
    }
    share->starts[self->job->targets] = place;
}

static void place_pairs(pgw_histogrammer *self, uint32_t number)
{
    const pgw_histogram_job *job = self->job;
    const pgw_staged_page page = self->pages[number];
    pgw_pair *pairs = self->shares[page.share].pairs;
    pgw_pair fresh[PGW_GRADIENT_ROWS];

    for (uint32_t done = 0; done < page.selected; done += PGW_GRADIENT_ROWS) {
        uint32_t count = MIN(page.selected - done, PGW_GRADIENT_ROWS);
        const uint32_t *rows = page.rows + done;

        if (job->targets == 1) {
            uint32_t first = page.cursors[0] + done;

            job->gradients(job->context, number, rows, count, pairs + first);
            for (uint32_t i = 0; i < count; i++)
                page.places[rows[i]] = first + i;
            continue;
        }
        job->gradients(job->context, number, rows, count, fresh);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t row = rows[i];
            uint32_t place = page.cursors[page.targets[row]]++;

            page.places[row] = place;
            pairs[place] = fresh[i];
        }
    }
}

static pgw_sum_task task_at(const pgw_histogrammer *self, uint32_t number, uint32_t first_stripe,
                            uint32_t stripes)
{
    return (pgw_sum_task){number < self->share_count * stripes ? &self->shares[number / stripes]
                                                               : NULL,
                          first_stripe + number % stripes};
}

pgw_status pgw_histogram_add_sized(pgw_histogrammer *self, const pgw_window *window,
                                   const pgw_histogram_job *given, size_t size, pgw_error *error)
{
    pgw_histogram_job whole;
    const pgw_histogram_job *job = &whole;

    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    PGW_TRY(pgw_take_options(&whole, sizeof whole, given, size, error));
    if (job->feature_begin >= job->feature_end || job->targets == 0 ||
        job->feature_end > self->binning->cuts.features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a histogram needs features and targets");

    uint32_t first_stripe = pgw_stripe_of(self->binning, job->feature_begin);
    uint32_t stripes = pgw_stripe_of(self->binning, job->feature_end - 1) + 1 - first_stripe;

    PGW_TRACE_SCOPE(self->engine, "histograms", -1);

    self->job = job;
    PGW_TRY(lay_out(self, window, stripes, error));

    atomic_uint next_task = self->threads;

    /* The whole team comes (see pgw_team), but only self->threads have memory for summing codes. */
#pragma omp parallel num_threads(pgw_team(self->engine, self->threads > 1 ? UINT32_MAX : 1))
    {
#pragma omp for schedule(dynamic)
        for (uint32_t i = 0; i < self->page_count; i++)
            select_rows(self, i);
#pragma omp for schedule(dynamic)
        for (uint32_t i = 0; i < self->share_count; i++)
            assign_places(self, &self->shares[i]);
#pragma omp for schedule(dynamic)
        for (uint32_t i = 0; i < self->page_count; i++)
            place_pairs(self, i);
#pragma omp for schedule(static, 1)
        for (uint32_t thread = 0; thread < self->threads; thread++)
            for (pgw_sum_task task = task_at(self, thread, first_stripe, stripes), next; task.share;
                 task = next) {
                next = task_at(self, next_task++, first_stripe, stripes);
                pgw_sum_codes(self, task, next, thread);
            }
#pragma omp for schedule(dynamic) nowait
        for (uint32_t i = 0; i < stripes; i++)
            pgw_sum_lists(self, first_stripe + i);
    }
    return PGW_OK;
}
