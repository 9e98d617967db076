engine_sources += files('dataset.c', 'history.c', 'page_copy.c', 'page_set.c', 'partitions.c',
  'parts.c', 'recoding.c')
