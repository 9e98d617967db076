engine_sources += files('amend.c', 'append.c', 'arrivals.c', 'drift.c', 'drop.c', 'edit.c',
  'recut.c', 'repair.c', 'repeats.c', 'verify.c')
