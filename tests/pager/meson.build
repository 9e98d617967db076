programs += {
  'pager-io': files('test_io.c', '../faults/confine.c', '../faults/simulated_disk.c'),
  'pager-residency': files('test_residency.c', '../dataset/fixture.c'),
  'pager-scratch': files('test_scratch.c'),
}
