engine_sources += files('ghist.c', 'ghist_encode.c', 'histogram.c', 'histogram_sum.c',
  'partition.c', 'schema.c', 'sparse.c', 'subset.c', 'vector.c')
vector_sources += files('vector_binning.c', 'vector_training.c')
