project('pagewood', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'cpp_eh=none', 'cpp_rtti=false',
                    'buildtype=release', 'warning_level=2'])

cc = meson.get_compiler('c')
x86 = host_machine.cpu_family() == 'x86_64'

# A fused multiply-add rounds differently, and models must be the same on every processor.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno',
  '-fno-trapping-math', '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes',
  language: 'c')

# A failed assertion prints and ends the host's process, so only a debug build has any.
if not get_option('debug')
  add_project_arguments('-DNDEBUG', language: ['c', 'cpp'])
endif

libm = cc.find_library('m')
openmp = dependency('openmp', language: 'c')
jansson = dependency('jansson')
xxhash = dependency('libxxhash')
engine_deps = [libm, openmp, xxhash, dependency('threads'), dependency('liburing'),
               dependency('liblz4'), dependency('zlib')]

public_include = include_directories('include')
private_include = include_directories('include', 'src')

engine_args = ['-DPGW_VERSION="@0@"'.format(meson.project_version())]
if cc.has_function('XXH3_64bits_withSeed_dispatch', dependencies: xxhash)
  engine_args += '-DPGW_XXH_DISPATCH'
endif

# nvcc runs as a generator: Meson's own CUDA support tracks no headers, and links cudart as a shared
# library, which a machine without a GPU would lack.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
cuda_deps = []
if nvcc.found()
  architectures = get_option('gpu_architectures')
  if architectures == []
    # The kernels need 7.5. A later card of one major version runs the code of the first.
    foreach code : run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
      number = code.substring(3).to_int()
      architectures += number == 75 or (number > 75 and number % 10 == 0) ? [number.to_string()] : []
    endforeach
  endif
  newest = 0
  nvcc_args = ['-std=c++20', '-O3', '--fmad=false', '-I' + meson.current_source_dir() / 'include',
    '-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics,-ffp-contract=off']
  foreach number : architectures
    nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(number)
    newest = number.to_int() > newest ? number.to_int() : newest
  endforeach
  nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(newest)
  nvcc_args += get_option('debug') ? ['-lineinfo'] : ['-DNDEBUG']
  nvcc_args += get_option('werror') ? ['--Werror=all-warnings'] : []
  compile_cuda = generator(nvcc, output: '@PLAINNAME@.o', depfile: '@PLAINNAME@.d',
    arguments: nvcc_args + ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  toolkit = import('fs').parent(import('fs').parent(nvcc.full_path()))
  cuda_deps = [cc.find_library('cudart_static', dirs: [toolkit / 'lib64', toolkit / 'lib']),
               cc.find_library('dl'), cc.find_library('rt'), dependency('threads')]
endif

# Each directory adds its own sources. Those in `vector_sources` are built once for each
# instruction set, with PGW_ISA naming it.
engine_sources = []
vector_sources = []
device_sources = []
foreach directory : ['base', 'pages', 'sketch', 'pager', 'device', 'input', 'dataset', 'options']
  subdir('src' / directory)
endforeach

instruction_sets = {'plain': []}
if x86
  instruction_sets += {
    'avx2': ['-mavx2', '-mbmi', '-mbmi2', '-mpopcnt'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mbmi', '-mbmi2',
               '-mpopcnt', '-mprefer-vector-width=512'],
  }
endif

vector_libraries = []
foreach name, flags : instruction_sets
  vector_libraries += static_library('kernels-' + name, vector_sources,
    c_args: flags + ['-DPGW_ISA=' + name], include_directories: private_include,
    gnu_symbol_visibility: 'hidden')
endforeach

# Tests of the inside link this, so that nothing is exported for their sake.
engine_objects = static_library('engine', engine_sources, c_args: engine_args,
  include_directories: private_include, dependencies: engine_deps, link_whole: vector_libraries,
  gnu_symbol_visibility: 'hidden')

# Either of these fills the tables that the engine reaches a device through.
no_device = static_library('no-device', 'src/device/absent.c', include_directories: private_include,
  gnu_symbol_visibility: 'hidden')
device_objects = not nvcc.found() ? no_device : static_library('device',
  compile_cuda.process(device_sources, extra_args: '-I' + meson.current_source_dir() / 'src'),
  link_language: 'c')

# The soname is the version's first number.
exports = meson.current_source_dir() / 'src/libpagewood.map'
libpagewood = shared_library('pagewood', link_whole: [engine_objects, device_objects],
  dependencies: [engine_deps, cuda_deps],
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  version: meson.project_version(), install: true)
pagewood_dep = declare_dependency(link_with: libpagewood, include_directories: public_include)
meson.override_dependency('pagewood', pagewood_dep)
install_subdir('include/pagewood', install_dir: get_option('includedir'))

# Given the target, Meson would list its dependencies, and users would need their headers.
pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'pagewood', libraries: ['-L${libdir}', '-lpagewood'],
  description: 'Pages training data for boosted trees under one memory budget')

subdir('src/boost')
mpi = dependency('mpi', language: 'c', required: get_option('mpi'))
if mpi.found()
  subdir('src/mpi')
endif
subdir('src/cli')

if meson.is_subproject()
  subdir_done()
endif

if get_option('python')
  subdir('python/pagewood')
endif

subdir('bench')
subdir('examples')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif
