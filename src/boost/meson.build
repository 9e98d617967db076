# The booster is given the public headers only.
boost_sources = files('agreement.c', 'budgets.c', 'checkpoint.c', 'columns.c', 'crew.c',
  'cross_validate.c', 'device_passes.c', 'device_plan.c', 'device_splits.c', 'evaluate.c',
  'exchange.c', 'importance.c', 'init_model.c', 'journal.c', 'json_reader.c', 'labels.c',
  'lambdarank.c', 'levels.c', 'loss.c', 'metadata.c', 'metric.c', 'metric_auc.c', 'metric_names.c',
  'model.c', 'model_checksum.c', 'model_load.c', 'model_load_trees.c', 'model_save.c',
  'model_save_features.c', 'needs.c', 'numbering.c', 'objective.c', 'outfit.c', 'passes.c',
  'plan.c', 'predict.c', 'predict_device.c', 'predict_forest.c', 'predict_matching.c', 'record.c',
  'resume.c', 'round.c', 'sapling.c', 'scales.c', 'screen.c', 'shortfalls.c', 'small_nodes.c',
  'stored.c', 'subtree.c', 'sweep.c', 'train.c', 'train_options.c', 'valid.c', 'walk.c')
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
