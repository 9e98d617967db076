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

# The soname is the version's first number.
exports = meson.current_source_dir() / 'src/libpagewood.map'
libpagewood = shared_library('pagewood', link_whole: engine_objects, dependencies: engine_deps,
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
subdir('src/cli')

if meson.is_subproject()
  subdir_done()
endif

subdir('bench')
subdir('examples')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif
