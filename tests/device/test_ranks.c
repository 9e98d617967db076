/* Ranks with devices, or some with and some without, make the model of one process on the CPU. */
#include "device/device.h"
#include "ranks/trial.h"

static const struct {
    test_objective objective;
    const char *sampling;
    uint32_t devices; /* a bit for each rank that has one */
    uint32_t models;
} cases[] = {
    {PGW_SOFTPROB, "gradient_based", 7, 1},
    {PGW_POISSON, "uniform", 7, 2},
    {PGW_RANK_NDCG, "uniform", 4, 2},
    {PGW_LOGISTIC, "uniform", 3, 1},
    {PGW_QUANTILE_ERROR, "gradient_based", 4, 2},
};

START_TEST(ranks_with_devices_make_the_model_of_one_process)
{
    matrix data = trial_data(600, cases[_i].objective, true);
    trial self = {&data,
                  options_for(cases[_i].objective, 2, 3),
                  .groups = cases[_i].objective == PGW_RANK_NDCG,
                  .reference = true,
                  .models = cases[_i].models,
                  .ranks = 3,
                  .percents = {35, 0}};

    self.options.sampling_method = cases[_i].sampling;
    self.options.subsample = self.options.colsample_bytree = 0.7;
    for (uint32_t rank = 0; rank < self.ranks; rank++)
        if (cases[_i].devices >> rank & 1)
            self.machines[rank] = (pgw_engine_options){.device = PGW_DEVICE_CUDA,
                                                       .device_memory_bytes = (32 + rank) * MIB};
    check_trial(&self, verdict_alone(self).hash);
    matrix_free(&data);
}
END_TEST

/* A histogram comes to the host in pieces, which end within features. */
START_TEST(a_wide_histogram_is_exchanged_in_pieces)
{
    matrix data = mixed_data(300, 90, PGW_SQUARED_ERROR, false, 1);
    trial self = {&data, options_for(PGW_SQUARED_ERROR, 1, 3), .ranks = 2, .percents = {50},
                  .machines = {{.device = PGW_DEVICE_CUDA, .device_memory_bytes = 32 * MIB}}};

    check_trial(&self, verdict_alone(self).hash);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, ranks_with_devices_make_the_model_of_one_process, 0,
                        sizeof cases / sizeof *cases);
    tcase_add_test(tests, a_wide_histogram_is_exchanged_in_pieces);
}
