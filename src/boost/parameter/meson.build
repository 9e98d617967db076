boost_sources += files('foreign.c', 'table.c', 'translate.c', 'values.c')
