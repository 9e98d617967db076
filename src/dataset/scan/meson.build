engine_sources += files('device_kernels.c', 'device_scan.c', 'feature_bytes.c', 'host_kernels.c',
  'iter.c', 'page.c', 'read_ahead.c', 'row_state.c', 'sample.c', 'trace.c', 'view.c', 'view_rows.c',
  'view_schema.c')
