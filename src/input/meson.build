engine_sources += files('caseless.c', 'cells.c', 'chunks.c', 'columns.c', 'conventions.c', 'csv.c',
  'csv_dialect.c', 'csv_evidence.c', 'csv_header.c', 'csv_preamble.c', 'csv_records.c',
  'csv_sample.c', 'csv_types.c', 'dates.c', 'input.c', 'libsvm.c', 'libsvm_detect.c', 'merges.c',
  'notation.c', 'npy.c', 'npy_columns.c', 'npy_header.c', 'number.cpp', 'places.c', 'reader.c',
  'reader_ranks.c', 'union.c', 'roles.c', 'shards.c', 'source.c', 'summary.c', 'text.c', 'values.c')
