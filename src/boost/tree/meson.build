boost_sources += files('bounds.c', 'builder.c', 'column_sampling.c', 'constraints.c', 'grower.c', 'numbering.c',
  'policy.c')
