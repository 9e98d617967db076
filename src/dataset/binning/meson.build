engine_sources += files('cuts.c', 'derive.c', 'device_encoder.c', 'device_sketch.c', 'feed.c',
  'on_demand.c', 'page_binner.c')
