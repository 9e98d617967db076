programs += {'ranks': files('test_ranks.c', 'collectives.c', 'files.c', 'batches.c', 'portrait.c',
  '../input/arrays/producer.c')}
