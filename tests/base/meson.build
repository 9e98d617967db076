programs += {
  'base-budget': files('test_budget.c'),
  'base-host': files('test_host.c'),
}
