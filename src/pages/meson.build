engine_sources += files('access.c', 'columns.c', 'columns_encode.c', 'convert.c', 'convert_bytes.c',
  'ellpack.c', 'ellpack_encode.c', 'ghist.c', 'ghist_encode.c', 'histogram.c', 'histogram_codes.c',
  'histogram_lists.c', 'join.c', 'output.c', 'partition.c', 'pick.c', 'plan.c', 'represent.c', 'schema.c',
  'sparse.c', 'unpack.c', 'vector.c')
vector_sources += files('vector_binning.c', 'vector_training.c')
