engine_sources += files('feature_bytes.c', 'iter_trace.c')
engine_sources += files('amend.c', 'append.c', 'archive.c', 'categories.c', 'change.c', 'cuts.c', 'cutter.c',
  'cutter_fields.c', 'dataset.c', 'derive.c',
  'device_encoder.c', 'device_sketch.c', 'device_kernels.c',
  'drop.c', 'engine.c', 'groups.c', 'index.c', 'iter.c',
  'iter_device.c', 'maker.c', 'manifest.c', 'open.c', 'page.c', 'page_copy.c', 'page_set.c', 'read_ahead.c',
  'cutter_device.c', 'held.c', 'repair.c', 'replay.c', 'stage.c', 'verify.c',
  'drift.c', 'history.c', 'ingest.c', 'recut.c', 'repeats.c', 'settings.c',
  'view.c', 'view_rows.c', 'view_schema.c',
  'writer.c', 'writer_input.c', 'writer_origins.c', 'writer_pages.c', 'writer_reader.c')
engine_sources += files('arrivals.c', 'share.c', 'shortage.c', 'writer_ranks.c')
