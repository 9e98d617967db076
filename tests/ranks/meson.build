programs += {'ranks': files('test_ranks.c', 'collectives.c')}
