boost_sources += files('lambdarank.c', 'metadata.c', 'objective.c', 'quantiles.c')
