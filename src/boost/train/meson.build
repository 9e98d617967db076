boost_sources += files('agreement.c', 'budgets.c', 'checkpoint.c', 'crew.c', 'cross_validate.c',
  'init_model.c', 'journal.c', 'labels.c', 'loss.c', 'numbering.c', 'options.c', 'resume.c',
  'round.c', 'shortfalls.c', 'sweep.c', 'train.c', 'valid.c')
