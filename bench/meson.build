executable('generate', 'generate.c', dependencies: [boost_dep, libm])
executable('replay', 'replay.c', dependencies: [pagewood_dep, libm])
shared_module('slow-disks', 'slow_disks.c', dependencies: dependency('threads'))
executable('layouts', 'layouts.c', dependencies: pagewood_dep)

gpu_bench_sources = files('gpu/disk.c', 'gpu/main.c', 'gpu/table.c', 'gpu/training.c',
  'gpu/workload.c')
gpu_bench_device_sources = files('gpu/device.cu')
if nvcc.found()
  executable('bench-gpu', gpu_bench_sources, compile_cuda.process(gpu_bench_device_sources),
    dependencies: [boost_dep, libm, openmp, cuda_deps], link_language: 'c')
endif
