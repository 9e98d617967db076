python = import('python').find_installation(pure: false)
python_sources = ['__init__.py', '__main__.py', '_arrays.py', '_boost.py', '_console.py',
  '_cuts.py', '_dataset.py', '_engine.py', '_errors.py', '_extension_types.py',
  '_folds.py', '_loading.py', '_metrics.py', '_missing.py', '_model.py',
  '_native.pyi', '_options.py', '_pages.py', '_parquet.py', '_partitions.py', '_schema.py',
  '_footer.py', '_paths.py', '_sources.py',
  '_bands.py', '_bridge.py', '_lightgbm.py', '_xgboost.py', 'py.typed']
python.install_sources(python_sources, subdir: 'pagewood')

# With these copies, PYTHONPATH=BUILD/python imports the package from the build directory.
python_copies = []
foreach name : python_sources
  python_copies += import('fs').copyfile(name)
endforeach

# The extension holds both libraries, so a wheel has no path to find them by. It is named here,
# since extension_module() knows the stable ABI only from Meson 1.3 on.
native_sources = files('../native/boost.c', '../native/calls.c', '../native/command.c',
  '../native/dataset.c', '../native/dlpack.c', '../native/engine.c', '../native/files.c',
  '../native/handles.c', '../native/module.c', '../native/options.c', '../native/pages.c',
  '../native/ranks.c', '../native/schema.c', '../native/writer.c')
native_objects = static_library('native', native_sources, include_directories: private_include,
  dependencies: python.dependency().partial_dependency(compile_args: true, includes: true).as_system(),
  gnu_symbol_visibility: 'hidden')
native_exports = meson.current_source_dir() / '../native/native.map'
native = shared_module('_native', name_prefix: '', name_suffix: 'abi3.so',
  link_whole: [native_objects, boost_objects, boost_device_objects, engine_objects, device_objects],
  link_with: commands, dependencies: [engine_deps, boost_deps, cuda_deps],
  link_args: '-Wl,--version-script=' + native_exports, link_depends: native_exports,
  install: true, install_dir: python.get_install_dir() / 'pagewood', install_tag: 'python-runtime')

alias_target('python-package', native, python_copies)
