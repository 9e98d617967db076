boost_sources += files('needs.c', 'outfit.c', 'plan.c')
