# The CUDA sources, compiled for the host against the stand-in's runtime.
as_cpp = generator(find_program('cp'), output: '@PLAINNAME@.cpp', arguments: ['@INPUT@', '@OUTPUT@'])
stand_in_include = include_directories('stand_in', '../../src/boost')

# The sanitizers cannot follow a change of stacks.
fibers = static_library('fibers', 'stand_in/threads.cpp', include_directories: stand_in_include,
  cpp_args: ['-fno-sanitize=all', '-fcf-protection=none'], override_options: 'optimization=2')
stand_in_args = ['-D__CUDACC__', '-include', 'cuda_runtime.h', '-ffp-contract=off',
                 '-fno-strict-aliasing', '-Wno-unknown-pragmas', '-Wno-missing-field-initializers']
stand_in = static_library('stand-in', 'stand_in/runtime.cpp',
  as_cpp.process(device_sources + boost_device_sources),
  cpp_args: stand_in_args,
  override_options: quick_build + 'cpp_std=c++20', link_whole: fibers,
  include_directories: [stand_in_include, private_include, test_include])
real_device = static_library('real-device', 'real_device.c',
  include_directories: [private_include, test_include])

# The benchmark fails if its models differ, wherever their bins were.
test('stand-in-benchmark',
  executable('stand-in-benchmark', gpu_bench_sources, as_cpp.process(gpu_bench_device_sources),
    cpp_args: stand_in_args, override_options: quick_build + 'cpp_std=c++20',
    include_directories: [stand_in_include, public_include, include_directories('../../bench/gpu')],
    link_with: [boost_objects, engine_objects, stand_in], dependencies: [jansson, engine_deps]),
  args: ['--rows=256', '--page-rows=64', '--rounds=2', '--only=device,stream'], env: test_environment, timeout: 600, suite: 'stand-in')

device_support = files('device.c')
tier_support = files('tier_fixture.c', '../dataset/fixture.c') + device_support
device_programs += {
  'tier': files('test_tier.c') + tier_support,
  'schedules': files('test_schedules.c') + tier_support,
}
device_programs += {
  'training': files('test_training.c', '../boost/fixtures.c') + matrix_source + device_support,
  'trace': files('test_trace.c', '../boost/fixtures.c') + matrix_source + device_support,
  'kernels': files('test_kernels.c') + matrix_source + device_support,
  'predict': files('test_predict.c', '../boost/fixtures.c') + matrix_source + device_support,
}
device_programs += {
  'views': files('test_views.c', '../boost/fixtures.c') + matrix_source + device_support,
}
device_programs += {
  'validation': files('test_validation.c', '../boost/fixtures.c') + matrix_source + device_support,
  'groups': files('test_groups.c', '../boost/fixtures.c') + matrix_source + device_support,
}
device_programs += {'building': files('test_building.c', '../dataset/fixture.c',
  '../ranks/portrait.c') + device_support}
batch_support = files('batches.c', '../dataset/fixture.c') + device_support
device_programs += {
  'input': files('test_input.c') + batch_support,
  'refusals': files('test_refusals.c') + batch_support,
}
device_programs += {
  'objectives': files('test_objectives.c', '../boost/fixtures.c') + matrix_source + device_support,
}
