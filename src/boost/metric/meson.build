boost_sources += files('auc.c', 'metric.c', 'names.c')
