programs += {
  'pager-io': files('test_io.c'),
  'pager-residency': files('test_residency.c', '../dataset/fixture.c'),
}
