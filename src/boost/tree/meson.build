boost_sources += files('bounds.c', 'builder.c', 'column_sampling.c', 'grower.c', 'numbering.c',
  'policy.c')
