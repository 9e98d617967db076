boost_sources += files('config.c')
