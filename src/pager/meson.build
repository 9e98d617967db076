engine_sources += files('codec.c', 'files.c', 'output.c', 'scratch.c', 'system.c', 'frame.c', 'io.c', 'io_threads.c', 'io_uring.c',
  'pager.c', 'pool.c', 'read.c', 'replica.c', 'replica_moves.c', 'residency.c', 'tier.c',
  'tier_memory.c', 'write.c')
engine_sources += files('tier_trace.c', 'trace.c')
