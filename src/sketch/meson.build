engine_sources += files('buckets.c', 'counter.c', 'sketch.c')
