engine_sources += files('budget.c', 'common.c', 'engine.c', 'host.c', 'names.c')
