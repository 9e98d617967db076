engine_sources += files('schema.c')
