pagewood = executable('pagewood',
  'main.c', 'options.c', 'option_table.c', 'classes.c', 'console.c', 'json.c', 'decimal.cpp', 'files.c',
  'counters.c', 'output.c', 'cache.c', 'ingest.c', 'scan.c', 'train.c', 'predict.c', 'report.c', 'verify.c',
  'views.c',
  dependencies: [boost_dep, jansson, libm],
  install_rpath: get_option('prefix') / get_option('libdir'), install: true)
