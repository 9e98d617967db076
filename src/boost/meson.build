# The booster is given the public headers only.
boost_sources = files('budgets.c', 'checkpoint.c', 'columns.c', 'device_passes.c', 'device_plan.c',
  'device_splits.c', 'json_reader.c', 'labels.c', 'levels.c', 'model.c',
  'model_load.c', 'model_load_trees.c', 'model_save.c', 'objective.c',
  'passes.c', 'plan.c', 'predict.c',
  'predict_device.c', 'predict_forest.c', 'predict_matching.c', 'record.c', 'resume.c',
  'sapling.c', 'screen.c', 'small_nodes.c', 'subtree.c', 'train.c', 'valid.c')
boost_sources += files('round.c', 'train_options.c', 'walk.c')
boost_sources += files('numbering.c')
boost_sources += files('evaluate.c', 'importance.c', 'init_model.c', 'metric.c', 'metric_auc.c',
  'metric_names.c')
boost_sources += files('crew.c', 'cross_validate.c', 'sweep.c')
boost_sources += files('agreement.c', 'exchange.c')
boost_sources += files('lambdarank.c', 'metadata.c', 'stored.c')
boost_device_sources = files('device_rows.cu', 'device_search.cu', 'predict_kernels.cu')
boost_deps = [libm, openmp, jansson, dependency('threads')]

row_libraries = []
foreach name, flags : instruction_sets
  row_libraries += static_library('rows-' + name, 'vector_rows.c',
    c_args: flags + ['-DPGW_ISA=' + name], include_directories: public_include,
    gnu_symbol_visibility: 'hidden')
endforeach

boost_objects = static_library('boost', boost_sources, include_directories: public_include,
  dependencies: boost_deps, link_whole: row_libraries, gnu_symbol_visibility: 'hidden')

no_boost_device = static_library('no-boost-device', 'device_absent.c',
  include_directories: public_include, gnu_symbol_visibility: 'hidden')
boost_device_objects = not nvcc.found() ? no_boost_device : static_library('boost-device',
  compile_cuda.process(boost_device_sources), link_language: 'c')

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
