boost_sources += files('config.c', 'loss.c', 'parallel.c')
