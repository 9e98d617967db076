boost_sources += files('draw.c', 'margins.c', 'sampler.c', 'scales.c', 'scan.c', 'smoother.c',
  'store.c', 'stored.c', 'sweep.c')
