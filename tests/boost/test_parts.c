/* Parts of training on their own, with no dataset behind them. */
#include "support/support.h"

#include "boost/rows/sweep.h"
#include "boost/tree/policy.h"

enum {
    PAGES = 6
};

static pgw_page pages[PAGES];
static const pgw_page *page_list[PAGES];
static char visits[64]; /* the name of each pass that took a window, in turn */

typedef struct reader {
    char name;
    uint32_t window_pages;
    uint32_t fails_at; /* a page; 0 for never */
    pgw_window window;
    pgw_pass pass;
} reader;

static pgw_status advance(void *context, pgw_error *error)
{
    reader *self = context;
    uint32_t next = (uint32_t)self->pass.next_page;

    if (self->fails_at && next == self->fails_at)
        return PGW_FAIL(error, PGW_ERR_INPUT, "a bad page");
    self->window = (pgw_window){page_list + next, MIN(self->window_pages, PAGES - next)};
    if (self->window.count > 0)
        visits[strlen(visits)] = self->name;
    return PGW_OK;
}

static pgw_pass *begin(reader *self, const void *table)
{
    memset(visits, 0, sizeof visits);
    for (uint32_t i = 0; i < PAGES; i++) {
        pages[i].index = i;
        page_list[i] = &pages[i];
    }
    self->pass = (pgw_pass){advance, self, &self->window, table, .next_page = 0};
    return &self->pass;
}

START_TEST(the_hindmost_pass_over_a_table_goes_next)
{
    const char tables[2] = {0};
    reader a = {'a', .window_pages = 3};
    reader b = {'b', .window_pages = 4};
    reader c = {'c', .window_pages = 2};
    pgw_pass unbegun = {0};
    pgw_pass *passes[] = {&unbegun, begin(&a, tables), begin(&b, tables + 1), begin(&c, tables)};
    pgw_sweep_result result;

    ck_assert_int_eq(pgw_sweep(passes, LENGTH_OF(passes), &result, NULL), PGW_OK);
    ck_assert_str_eq(visits, "accacbb");
    ck_assert_uint_eq(result.tables, 2);
    ck_assert(!a.pass.advance && !b.pass.advance && !c.pass.advance);
}
END_TEST

START_TEST(a_sweep_names_the_pass_that_failed)
{
    reader a = {'a', .window_pages = 3};
    reader b = {'b', 2, .fails_at = 2};
    pgw_pass *passes[] = {begin(&a, pages), begin(&b, pages)};
    pgw_sweep_result result;

    ck_assert_int_eq(pgw_sweep(passes, LENGTH_OF(passes), &result, NULL), PGW_ERR_INPUT);
    ck_assert_str_eq(visits, "ab");
    ck_assert_uint_eq(result.last, 1);
}
END_TEST

/* Gives an open node a split that sends missing values, with these sums, to the left. */
static void offer(pgw_open_node *node, double gain, pgw_pair left)
{
    node->best.gain = gain;
    node->best.missing_left = true;
    node->best.left = left;
}

START_TEST(depthwise_growth_opens_the_children_of_worthwhile_splits)
{
    pgw_info info = {.features = 1};
    pgw_config config = {test_engine(4 * MIB), .info = &info, .threads = 1, .round_trees = 2};
    pgw_grower grower;

    pgw_train_defaults(&config.options);
    config.options.max_delta_step = 0;
    config.depth_max = 2;
    config.options.gamma = 5;
    ck_assert_int_eq(pgw_grower_open(&grower, &config, NULL), PGW_OK);
    pgw_grower_sample_columns(&grower, 0);
    ck_assert_int_eq(pgw_grower_reset(&grower, &(pgw_loss){.grad_scale = 1, .hess_scale = 1}, NULL),
                     PGW_OK);
    ck_assert_int_eq(pgw_grower_ready(&grower, NULL), PGW_OK);
    for (uint32_t i = 0; i < 2; i++) {
        grower.nodes[i].total = (pgw_pair){0, 100};
        grower.nodes[i].histogram = i;
        offer(&grower.nodes[i], i ? 6 : 4, (pgw_pair){10, 70});
    }
    ck_assert_int_eq(pgw_expand(&grower, NULL), PGW_OK);

    /* Only the second root passes gamma. Its lighter child comes first, and alone is summed. */
    ck_assert_uint_eq(grower.trees[0].builder.count, 1);
    ck_assert_uint_eq(grower.node_count, 2);
    ck_assert_uint_eq(grower.nodes[0].tree, 1);
    ck_assert_int_eq(grower.nodes[0].total.hess, 30);
    ck_assert(!grower.nodes[0].derived && grower.nodes[1].derived);
    ck_assert_uint_eq(grower.nodes[1].histogram, 1);

    ck_assert_int_eq(pgw_grower_ready(&grower, NULL), PGW_OK);
    offer(&grower.nodes[0], 6, (pgw_pair){5, 15});
    ck_assert_int_eq(pgw_expand(&grower, NULL), PGW_OK);
    ck_assert_uint_eq(grower.trees[1].builder.count, 5);
    ck_assert_uint_eq(grower.node_count, 0); /* at max_depth */
    pgw_grower_close(&grower);
    test_engine_close(config.engine);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, the_hindmost_pass_over_a_table_goes_next);
    tcase_add_test(tests, a_sweep_names_the_pass_that_failed);
    tcase_add_test(tests, depthwise_growth_opens_the_children_of_worthwhile_splits);
}
