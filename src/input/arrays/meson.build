engine_sources += files('arrow.c', 'arrow_array.c', 'arrow_column.c', 'arrow_header.c',
  'batch_chunks.c',
  'batch_features.c', 'batch_precision.c', 'batch_sparse.c', 'batches.c', 'device_arrays.c',
  'device_places.c', 'fields.c', 'groups.c', 'numbers.c', 'transpose.c')
