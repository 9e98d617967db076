engine_sources += files('blocks.c', 'cache_names.c', 'codec.c', 'disks.c', 'files.c', 'frame.c',
  'output.c', 'pager.c', 'pool.c', 'read.c', 'residency.c', 'scratch.c', 'system.c', 'trace.c',
  'write.c')
engine_sources += files('moves.c', 'replica.c', 'tier.c', 'tier_memory.c', 'tier_trace.c',
  'timeline.c', 'upload.c')
engine_sources += files('io/io.c', 'io/striped.c', 'io/threads.c', 'io/uring.c')
