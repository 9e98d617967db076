# The booster is given the public headers only.
boost_include = include_directories('../../include', '.')

boost_sources = []
boost_device_sources = []
foreach directory : ['objective', 'metric', 'parameter', 'model', 'predict', 'common', 'tree',
                     'rows', 'backend', 'plan', 'train']
  subdir(directory)
endforeach
boost_deps = [libm, openmp, jansson, dependency('threads')]

row_libraries = []
foreach name, flags : instruction_sets
  row_libraries += static_library('rows-' + name, 'rows/vector_rows.c', 'tree/vector_search.c',
    c_args: flags + ['-fopenmp-simd', '-DPGW_ISA=' + name], include_directories: boost_include,
    gnu_symbol_visibility: 'hidden')
endforeach

boost_objects = static_library('boost', boost_sources, include_directories: boost_include,
  dependencies: boost_deps, link_whole: row_libraries, gnu_symbol_visibility: 'hidden')

no_boost_device = static_library('no-boost-device', 'backend/cuda/absent.c',
  'predict/absent.c',
  include_directories: boost_include, gnu_symbol_visibility: 'hidden')
boost_device_objects = not nvcc.found() ? no_boost_device : static_library('boost-device',
  compile_cuda.process(boost_device_sources, extra_args: '-I' + meson.current_source_dir()),
  link_language: 'c')

exports = meson.current_source_dir() / 'libpagewood-boost.map'
libpagewood_boost = shared_library('pagewood-boost', link_whole: [boost_objects, boost_device_objects],
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  dependencies: [boost_deps, cuda_deps, pagewood_dep], version: meson.project_version(),
  install_rpath: '$ORIGIN', install: true)
boost_dep = declare_dependency(link_with: libpagewood_boost, dependencies: pagewood_dep)
meson.override_dependency('pagewood-boost', boost_dep)

pkgconfig.generate(name: 'pagewood-boost', libraries: ['-L${libdir}', '-lpagewood-boost'],
  requires: 'pagewood = ' + meson.project_version(),
  description: 'The reference booster of Pagewood')
