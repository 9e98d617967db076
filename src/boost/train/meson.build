boost_sources += files('budgets.c', 'checkpoint.c', 'cross_validate.c', 'facts.c', 'folds.c', 'group.c',
  'init_model.c', 'journal.c', 'label_quantiles.c', 'labels.c', 'options.c', 'resume.c', 'round.c',
  'scheduler.c', 'screen.c', 'shortfalls.c', 'trainer.c', 'validator.c')
