engine_sources += files('buckets.c', 'counter.c', 'merge.c', 'sketch.c')
vector_sources += files('vector_leaves.c')
