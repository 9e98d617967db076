boost_sources += files('config.c', 'parallel.c')
