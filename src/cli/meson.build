# The Python package links this too, for its commands and progress bar.
commands = static_library('commands',
  'main.c', 'options.c', 'option_table.c', 'classes.c', 'console.c', 'numbers.cpp', 'files.c',
  'counters.c', 'output.c', 'cache.c', 'ingest.c', 'scan.c', 'train.c', 'predict.c', 'report.c', 'verify.c',
  'cv.c', 'views.c', 'ranks.c', 'eval.c', 'importance.c', 'info.c', 'describe.c',
  include_directories: public_include, gnu_symbol_visibility: 'hidden')

pagewood = executable('pagewood', 'entry.c', 'restart.c', link_with: commands,
  dependencies: [boost_dep, libm],
  install_rpath: get_option('prefix') / get_option('libdir'), install: true)

if mpi.found()
  pagewood_mpi = executable('pagewood-mpi', 'entry_mpi.c', 'restart.c', link_with: commands,
    dependencies: [boost_dep, mpi_dep, libm],
    install_rpath: get_option('prefix') / get_option('libdir'), install: true)
endif
