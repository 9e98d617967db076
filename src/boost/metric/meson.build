boost_sources += files('aft_nloglik.c', 'auc.c', 'binary.c', 'curves.c', 'custom.c', 'gamma.c',
  'map.c', 'mape.c', 'mphe.c', 'multiclass.c', 'ndcg.c', 'poisson_nloglik.c', 'quantile.c',
  'residuals.c', 'rmsle.c', 'scorer.c', 'table.c', 'tweedie_nloglik.c')
