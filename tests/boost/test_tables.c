/* The tables of objectives, metrics and parameters agree with each other. */
#include "support/support.h"

#include "metric/metric.h"
#include "model/record.h"
#include "objective/gradients.h"
#include "parameter/parameter.h"

#include <stdlib.h>

static const pgw_objective *objective;
static const pgw_parameter *parameter;

START_TEST(an_objective_names_parameters_and_metrics_that_exist)
{
    for (size_t i = 0; (objective = pgw_objective_at(i)); i++) {
        pgw_loss loss = pgw_loss_of(objective, pgw_default_parameters(objective), 1, false);
        pgw_metric_list list;

        ck_assert_ptr_eq(pgw_objective_find(objective->name), objective);
        ck_assert_int_ne(objective->task, 0);
        ck_assert_int_eq(objective->json_key != NULL, objective->fields[0].name != NULL);
        for (const pgw_objective_field *field = objective->fields; field->name; field++) {
            ck_assert_ptr_nonnull(parameter = pgw_parameter_find(field->name));
            ck_assert_int_eq(field->noun != NULL, parameter->option.choices != NULL);
        }
        ASSERT_OK(pgw_metrics_parse(NULL, &loss, &list, &test_error));
        ck_assert_uint_gt(list.count, 0);
    }
}
END_TEST

/* One row, whose only other class has the margin 0. */
static pgw_derivatives derivatives_of(const pgw_loss *loss, float label, float margin)
{
    float peak = fmaxf(margin, 0);
    float sum = pgw_exp(margin - peak) + pgw_exp(-peak);
    pgw_gradient_inputs in = {&margin,
                              &label,
                              NULL,
                              &peak,
                              &sum,
                              .lower_bounds = &label,
                              .upper_bounds = &label,
                              .smoothing = {0.01F, 3, 3}};

    return loss->stored ? pgw_derivatives_to_store(loss->formula, &loss->parameters, &in, 0)
                        : pgw_derivatives_of(loss, &in, 0);
}

static void assert_bounded(const pgw_loss *loss, float label)
{
    for (int margin = -40; margin <= 40; margin++) {
        pgw_derivatives bound = pgw_bound_derivatives(
            loss, &(pgw_extremes){label, label, 0, abs(margin), 1, .residual_scale = 3});
        pgw_derivatives d = derivatives_of(loss, label, (float)margin);
        bool measured = loss->stored && bound.grad == 0 && bound.hess == 0;

        ck_assert_msg(d.hess >= 0 &&
                          (measured || (fabs(d.grad) <= bound.grad && d.hess <= bound.hess)),
                      "%s gives %g and %g for the label %g and the margin %d", objective->name,
                      d.grad, d.hess, label, margin);
    }
}

START_TEST(gradients_keep_within_their_bound)
{
    static const float labels[] = {-1000, -1, 0, 0.25F, 1, 7, 1e6F};

    for (size_t i = 0; (objective = pgw_objective_at(i)); i++) {
        pgw_loss loss = pgw_loss_of(objective, pgw_default_parameters(objective), 2, false);

        for (const float *label = labels; label < labels + sizeof labels / sizeof *labels;
             label++) {
            pgw_info data = {.label_min = *label, .label_max = *label};

            if (objective->task == PGW_RANKING || (objective->task == PGW_SURVIVAL && *label <= 0))
                continue;
            if (!objective->check_label || !objective->check_label(&loss, &data, *label))
                assert_bounded(&loss, *label);
        }
    }
}
END_TEST

START_TEST(a_name_or_an_alias_finds_one_parameter)
{
    for (size_t i = 0; (parameter = pgw_parameter_at(i)); i++) {
        ck_assert_ptr_eq(pgw_parameter_find(parameter->option.name), parameter);
        for (const char *const *alias = parameter->option.aliases; *alias; alias++)
            ck_assert_ptr_eq(pgw_parameter_find(*alias), parameter);
    }
    ck_assert_ptr_null(pgw_parameter_find("max_dept"));
    ck_assert_ptr_null(pgw_parameter_find("max_depths"));
}
END_TEST

START_TEST(an_option_is_set_from_text)
{
    const pgw_option *eta = pgw_option_find(pgw_train_option, "learning-rate");
    pgw_train_options options;

    pgw_train_defaults(&options);
    ASSERT_OK(pgw_option_set(eta, &options, "0.125", &test_error));
    ck_assert_double_eq(options.eta, 0.125);
    ASSERT_FAILS(pgw_option_set(eta, &options, "fast", &test_error), PGW_ERR_ARGUMENT,
                 "`eta` takes a number, not \"fast\"");
    ASSERT_FAILS(
        pgw_option_set(pgw_option_find(pgw_train_option, "metric"), &options, "auc", &test_error),
        PGW_ERR_ARGUMENT, "`metric` cannot be set from text");
}
END_TEST

START_TEST(a_value_out_of_range_is_refused_by_name)
{
    for (size_t i = 0; (parameter = pgw_parameter_at(i)); i++) {
        const pgw_option *option = &parameter->option;
        pgw_train_options options;
        char count[64];

        if (!option->range)
            continue;
        /* A default that is out of range stands for no value. */
        ck_assert(isnan(parameter->initial) || strstr(option->range, "or 0") ||
                  (parameter->initial >= parameter->low && parameter->initial <= parameter->high));
        pgw_train_defaults(&options);
        snprintf(count, sizeof count, "%.0f",
                 parameter->low > 0 ? parameter->low - 1 : parameter->high + 1);
        ASSERT_OK(pgw_option_set(option, &options,
                                 option->type == PGW_OPTION_REAL ? "-1e300" : count, &test_error));
        ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT, option->name);
        ck_assert_ptr_nonnull(strstr(test_error.message, option->range));
    }
}
END_TEST

START_TEST(quantiles_are_parsed_or_refused)
{
    static const char *const refused[][2] = {
        {"", "a list"},       {"[]", "a list"},      {"0.1,", "a list"},    {"[0.1", "a list"},
        {"0.1]", "a list"},   {"0.1 0.9", "a list"}, {"[0.1]x", "a list"},  {"0", "above 0"},
        {"0.5,1", "below 1"}, {"nan", "above 0"},    {"0.9,0.1", "rising"}, {"0.5,0.5", "rising"},
    };
    pgw_quantiles quantiles = {.count = PGW_QUANTILES_MAX};
    char text[PGW_QUANTILES_BYTES + 8];
    pgw_train_options options;

    pgw_train_defaults(&options);
    options.objective = "reg:quantileerror";
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        options.quantile_alpha = refused[i][0];
        ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT, refused[i][1]);
    }
    for (uint32_t i = 0; i < quantiles.count; i++)
        quantiles.alphas[i] = (float)(i + 1) / 7e20F;
    options.quantile_alpha = pgw_print_quantiles(&quantiles, text);
    ASSERT_OK(pgw_train_check(&options, &test_error));

    pgw_quantiles parsed = pgw_parameters_of(&options).quantiles;

    ck_assert_mem_eq(&parsed, &quantiles, sizeof parsed);
    memcpy(text + strlen(text), ",0.5", sizeof ",0.5");
    ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT, "at most 100");
}
END_TEST

START_TEST(a_text_that_no_word_can_hold_is_recorded_by_its_hash)
{
    static const char *const texts[] = {"0123456789012345678901234567890a",
                                        "0123456789012345678901234567890b", "[\"Age\"]"};
    pgw_word words[3];

    words[0] = pgw_word_of_text(texts[0] + 1);
    ck_assert_str_eq(words[0].text, texts[0] + 1);
    for (int i = 0; i < 3; i++) {
        words[i] = pgw_word_of_text(texts[i]);
        ck_assert_ptr_eq(strstr(words[i].text, "hash:"), words[i].text);
    }
    ck_assert_str_ne(words[0].text, words[1].text);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, an_objective_names_parameters_and_metrics_that_exist);
    tcase_add_test(tests, gradients_keep_within_their_bound);
    tcase_add_test(tests, a_name_or_an_alias_finds_one_parameter);
    tcase_add_test(tests, quantiles_are_parsed_or_refused);
    tcase_add_test(tests, a_text_that_no_word_can_hold_is_recorded_by_its_hash);
    tcase_add_test(tests, an_option_is_set_from_text);
    tcase_add_test(tests, a_value_out_of_range_is_refused_by_name);
}
