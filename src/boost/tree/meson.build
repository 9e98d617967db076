boost_sources += files('column_sampling.c', 'levels.c', 'sapling.c')
