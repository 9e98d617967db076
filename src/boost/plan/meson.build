boost_sources += files('estimate.c', 'plan.c')
