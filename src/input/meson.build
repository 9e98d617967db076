engine_sources += files('chunks.c', 'columns.c', 'csv.c', 'csv_dialect.c', 'csv_header.c',
  'csv_types.c', 'input.c', 'libsvm.c', 'npy.c', 'npy_header.c', 'number.cpp', 'reader.c',
  'shards.c', 'source.c', 'text.c', 'values.c')
