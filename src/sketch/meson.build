engine_sources += files('buckets.c', 'counter.c', 'sketch.c')
vector_sources += files('vector_leaves.c')
