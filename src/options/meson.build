engine_sources += files('set.c', 'tables.c')
