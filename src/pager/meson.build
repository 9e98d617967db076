engine_sources += files('blocks.c', 'cache_names.c', 'codec.c', 'disks.c', 'files.c', 'frame.c',
  'output.c', 'pager.c', 'pool.c', 'read.c', 'residency.c', 'scratch.c', 'system.c', 'trace.c',
  'write.c')
engine_sources += files('moves.c', 'replica.c', 'reservations.c', 'tier.c', 'timeline.c',
  'timers.c', 'upload.c')
engine_sources += files('io/io.c', 'io/striped.c', 'io/threads.c', 'io/uring.c')
