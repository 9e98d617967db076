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

# Each directory adds its own sources. Those in `vector_sources` are built once for each
# instruction set, with PGW_ISA naming it.
engine_sources = []
vector_sources = []
foreach directory : ['base', 'pages', 'sketch', 'pager', 'input', 'input/arrays', 'dataset']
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

libpagewood = shared_library('pagewood', link_whole: engine_objects, dependencies: engine_deps,
  version: meson.project_version(), install: true)
pagewood_dep = declare_dependency(link_with: libpagewood, include_directories: public_include)
install_subdir('include/pagewood', install_dir: get_option('includedir'))

subdir('src/boost')
subdir('src/cli')
subdir('bench')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif
