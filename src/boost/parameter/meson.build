boost_sources += files('table.c', 'values.c')
