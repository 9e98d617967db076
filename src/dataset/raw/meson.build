engine_sources += files('device_values.c', 'fields.c', 'host_values.c', 'page_builder.c',
  'page_queue.c', 'raw_page.c', 'refusals.c', 'shape.c', 'staging.c')
