boost_sources += files('passes.c', 'scales.c', 'stored.c', 'walk.c')
