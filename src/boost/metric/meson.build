boost_sources += files('aft_nloglik.c', 'auc.c', 'binary.c', 'multiclass.c', 'ndcg.c',
  'poisson_nloglik.c', 'residuals.c', 'roc.c', 'scorer.c', 'table.c')
