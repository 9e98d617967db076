/*
 * A whole booster on libpagewood: logistic loss, for data of any size under one memory budget.
 *
 *     cc booster.c $(pkg-config --cflags --libs pagewood) -lm -o booster
 *     ./booster data.csv LABEL_COLUMN
 */
#include <math.h>
#include <pagewood/pagewood.h>
#include <stdio.h>

#define ROUNDS 20
#define DEPTH 4
#define ETA 0.3
#define NODES ((2 << DEPTH) - 1) /* node n has the children 2n + 1 and 2n + 2 */
#define TARGETS (1 << (DEPTH - 1))
#define ONE 0x1p20 /* in fixed point, which makes sums exact in any order; also the L2 penalty */

enum {
    MARGINS,
    ROW_NODES
}; /* the row state: a float and a byte for each row */

typedef struct booster {
    const pgw_cuts *cuts;
    pgw_state *states[2];
    pgw_iter *iter;
    pgw_window window;
    pgw_histogrammer *kernel;
    pgw_pair *sums[TARGETS]; /* a histogram for each node of a level */

    /* The tree being grown. */
    pgw_split splits[NODES];
    pgw_pair totals[NODES];
    uint32_t first; /* node of the deepest level */
} booster;

static pgw_pair gradient(const pgw_page *page, uint32_t row)
{
    const float *margins = page->states[MARGINS];
    double p = 1 / (1 + exp(-(double)margins[row]));

    return (pgw_pair){llround((p - page->labels[row]) * ONE), llround(p * (1 - p) * ONE)};
}

/* The engine calls these two on its threads. The first also moves the rows down a level. */
static void select_rows(void *context, uint32_t number, uint32_t *targets)
{
    const booster *self = context;
    const pgw_page *page = self->window.pages[number];
    uint8_t *nodes = page->states[ROW_NODES];

    pgw_partition(page, self->splits, 0, NODES, nodes, 1);
    for (uint32_t row = 0; row < page->rows; row++)
        targets[row] = nodes[row] >= self->first ? nodes[row] - self->first : PGW_NONE;
}

static void give_gradients(void *context, uint32_t number, const uint32_t *rows, uint32_t count,
                           pgw_pair *pairs)
{
    const booster *self = context;

    for (uint32_t i = 0; i < count; i++)
        pairs[i] = gradient(self->window.pages[number], rows[i]);
}

static double score(pgw_pair sum)
{
    return (double)sum.grad * (double)sum.grad / ((double)sum.hess + ONE);
}

/* Missing values, which are in no bin, go right. Categories count as numbers. */
static void split_node(booster *self, uint32_t node, const pgw_pair *sums)
{
    pgw_pair total = self->totals[node];
    double best = score(total);

    for (uint32_t feature = 0; feature < self->cuts->features; feature++) {
        const pgw_pair *bins = sums + pgw_first_slot(self->cuts, feature);
        uint32_t count = self->cuts->offsets[feature + 1] - self->cuts->offsets[feature];
        pgw_pair left = {0, 0};

        for (uint32_t bin = 0; bin < count; bin++) {
            left = (pgw_pair){left.grad + bins[bin].grad, left.hess + bins[bin].hess};
            pgw_pair right = {total.grad - left.grad, total.hess - left.hess};

            if (score(left) + score(right) <= best)
                continue;
            best = score(left) + score(right);
            self->splits[node] = (pgw_split){2 * node + 1, feature, .bin = bin + 1};
            self->totals[2 * node + 1] = left;
            self->totals[2 * node + 2] = right;
        }
    }
}

/* One pass: the histograms of a level, which has one node more than all above it. */
static pgw_status grow_level(booster *self, pgw_error *error)
{
    uint32_t features = self->cuts->features;
    pgw_histogram_job job = {.feature_end = features,
                             .targets = self->first + 1,
                             .sums = self->sums,
                             .select = select_rows,
                             .gradients = give_gradients,
                             .context = self};

    for (uint32_t i = 0; i < job.targets; i++)
        memset(self->sums[i], 0, pgw_first_slot(self->cuts, features) * sizeof(pgw_pair));
    for (;;) {
        PGW_TRY(pgw_iter_next_window(self->iter, pgw_histogrammer_rows(self->kernel), &self->window,
                                     error));
        if (self->window.count == 0)
            break;
        PGW_TRY(pgw_histogram_add(self->kernel, &self->window, &job, error));
    }
    for (uint32_t i = 0; i < job.targets; i++)
        split_node(self, self->first + i, self->sums[i]);
    return PGW_OK;
}

/* One pass: adds the tree's leaves to the margins, sums the loss, and starts the next tree. */
static pgw_status add_tree(booster *self, double *loss, pgw_error *error)
{
    pgw_pair root = {0, 0};
    const pgw_page *page;
    pgw_status status;

    while ((status = pgw_iter_next(self->iter, &page, error)) == PGW_OK && page) {
        float *margins = page->states[MARGINS];
        uint8_t *nodes = page->states[ROW_NODES];

        pgw_partition(page, self->splits, 0, NODES, nodes, 1);
        for (uint32_t row = 0; row < page->rows; row++) {
            pgw_pair leaf = self->totals[nodes[row]];

            margins[row] -= (float)(ETA * (double)leaf.grad / ((double)leaf.hess + ONE));
            *loss += log1p(exp((double)margins[row])) - page->labels[row] * margins[row];
            pgw_pair pair = gradient(page, row);

            root = (pgw_pair){root.grad + pair.grad, root.hess + pair.hess};
            nodes[row] = 0;
        }
    }
    memset(self->splits, 0, sizeof self->splits);
    memset(self->totals, 0, sizeof self->totals);
    self->totals[0] = root;
    return status;
}

static pgw_status train(booster *self, pgw_dataset *data, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(data);

    if (info->label_min < 0 || info->label_max > 1)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels must be from 0 to 1");
    self->cuts = info->cuts;
    for (int i = 0; i < TARGETS; i++)
        PGW_TRY(pgw_alloc(info->engine, &self->sums[i], pgw_first_slot(info->cuts, info->features),
                          sizeof(pgw_pair), "histograms", error));
    PGW_TRY(pgw_histogrammer_create(data, pgw_available(info->engine) / 4, &self->kernel, error));
    PGW_TRY(pgw_state_create(data, sizeof(float), &self->states[MARGINS], error));
    PGW_TRY(pgw_state_create(data, sizeof(uint8_t), &self->states[ROW_NODES], error));

    pgw_iter_options walk = {PGW_KIND_GHIST, .labels = true, .writes = {true, true},
                             .states = {self->states[MARGINS], self->states[ROW_NODES]}};

    PGW_TRY(pgw_iter_open(data, &walk, &self->iter, error));
    for (int round = 0; round <= ROUNDS; round++) {
        double loss = 0;

        /* Round 0 adds an empty tree, and so only sums the first gradients. */
        for (self->first = 0; round > 0 && self->first < TARGETS; self->first = 2 * self->first + 1)
            PGW_TRY(grow_level(self, error));
        PGW_TRY(add_tree(self, &loss, error));
        printf("round %d logloss %.6f\n", round, loss / (double)info->rows);
    }
    return PGW_OK;
}

int main(int argc, char **argv)
{
    booster self = {0};
    pgw_engine *engine = NULL;
    pgw_dataset *data = NULL;
    pgw_error error = {PGW_ERR_ARGUMENT, "usage: booster DATA LABEL_COLUMN"};
    bool failed = argc != 3 || pgw_engine_open(NULL, &engine, &error) ||
                  pgw_ingest(engine, (const char *[]){argv[1], NULL},
                             &(pgw_file_options){.label = argv[2]}, NULL, NULL, &data, &error) ||
                  train(&self, data, &error);

    if (failed)
        fprintf(stderr, "booster: %s\n", error.message);
    pgw_iter_close(self.iter);
    pgw_state_close(self.states[MARGINS]);
    pgw_state_close(self.states[ROW_NODES]);
    pgw_histogrammer_close(self.kernel);
    for (int i = 0; i < TARGETS; i++)
        pgw_free(self.sums[i]);
    pgw_dataset_close(data);
    pgw_engine_close(engine);
    return failed;
}
