/* A checkpoint of either device is resumed on the other. */
#include "attempt.h"
#include "device/device.h"

START_TEST(devices_take_turns)
{
    test_objective objective = _i % 3;
    const pgw_engine_options cpu = {PLENTY, .threads = 2};
    const pgw_engine_options device = {PLENTY, 2, .device = PGW_DEVICE_CUDA,
                                       .device_memory_bytes = _i == 1 ? MIB : PLENTY};
    attempt run = {options_for(objective, 6, 3), cpu, .data = "cache", .valid = "valid"};
    matrix data = mixed_data(1100, 8, objective, objective != PGW_LOGISTIC, 1);
    matrix valid = mixed_data(500, 8, objective, true, 2);

    stand_in_seed(_i);
    write_cache(&data, "cache", 400, 0);
    write_valid(&valid, 300);
    matrix_free(&data);
    matrix_free(&valid);
    run.options.early_stopping = 2;
    run.options.subsample = 0.6;
    run.options.sampling_method = _i == PGW_SOFTPROB ? "gradient_based" : "uniform";
    run.options.colsample_bynode = 0.8;
    run.options.num_parallel_tree = _i < 3 ? 1 : 2;
    ASSERT_OK(attempt_run(run, "unbroken").status);

    attempt_stop(run, 3);
    run.options.resume = true;
    run.machine = device;
    attempt_stop(run, 4);
    run.machine = cpu;
    ck_assert_uint_eq(attempt_resume(run).first_round, 4);
}
END_TEST

void test_suite(TCase *tests)
{
    if (test_has_device())
        tcase_add_loop_test(tests, devices_take_turns, 0, 6);
}
