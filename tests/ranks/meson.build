programs += {'ranks': files('test_ranks.c', 'collectives.c', 'files.c', 'batches.c', 'portrait.c',
  'mpi.c', '../input/arrays/producer.c', '../cli/run.c')}
trial_sources = files('trial.c', '../boost/fixtures.c') + matrix_source
programs += {'ranks': programs['ranks'] + files('training.c') + trial_sources}
device_programs += {'rank-training': files('../device/test_ranks.c') + trial_sources + device_support}
