engine_sources += files('engine.c')
