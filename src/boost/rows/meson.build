boost_sources += files('margins.c', 'sampler.c', 'scales.c', 'scan.c', 'store.c', 'stored.c',
  'sweep.c')
