engine_sources += files('amend.c', 'append.c', 'arrivals.c', 'drift.c', 'drop.c', 'edit.c',
  'recut.c', 'remove.c', 'repair.c', 'repeats.c', 'verify.c')
