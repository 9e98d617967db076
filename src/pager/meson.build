engine_sources += files('codec.c', 'files.c', 'frame.c', 'io.c', 'io_threads.c', 'io_uring.c',
  'pager.c', 'pool.c', 'read.c', 'residency.c', 'write.c')
