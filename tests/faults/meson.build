# Bad disks, failed calls, damage, kills and restricted hosts.

attempt_sources = files('attempt.c', '../boost/fixtures.c') + matrix_source
programs += {
  'faults-resume': files('test_resume.c') + attempt_sources,
  'faults-resume-command': files('test_resume_command.c', '../cli/run.c'),
}
device_programs += {'resume': files('test_resume_device.c') + attempt_sources + device_support}

foreach name : ['hosts', 'no_room', 'outputs', 'sharing']
  programs += {'faults-' + name.replace('_', '-'): files('test_' + name + '.c', 'confine.c', '../cli/run.c')}
endforeach
wrapped += {'faults-hosts': ['pread64', 'fopen64'], 'faults-sharing': ['pgw_index_read']}

programs += {'faults-damage': files('test_damage.c', 'no_sync.c', '../dataset/fixture.c')}
wrapped += {'faults-damage': ['fsync']}
programs += {'faults-damage-paged': files('test_damage_paged.c') + attempt_sources}

crowd = files('crowd.c', '../boost/fixtures.c', '../dataset/fixture.c') + matrix_source
foreach name : ['threads', 'fork', 'thread_limits']
  programs += {name.replace('_', '-'): files('test_' + name + '.c') + crowd}
endforeach
wrapped += {'threads': ['mremap'], 'thread-limits': ['pthread_create']}

simulation = files('simulation.c', 'simulated_disk.c', '../dataset/fixture.c')
simulation_wraps = ['pgw_io_backend_threads', 'pthread_mutex_lock', 'pthread_mutex_unlock',
  'pthread_cond_wait', 'pthread_cond_broadcast', 'usleep', 'clock_gettime']
power_cut_wraps = ['fsync', 'rename', 'unlink', 'rmdir', 'statx']
programs += {
  'faults-simulation': files('test_simulation.c', 'pager_invariants.c', 'specimens.c') + simulation,
  'faults-power-cuts': files('test_power_cuts.c', 'power_cut.c', 'small_stripes.c') + simulation,
}
wrapped += {
  'faults-simulation': simulation_wraps,
  'faults-power-cuts': simulation_wraps + power_cut_wraps + ['pgw_disks_choose'],
}

jobs = files('intercept.c', 'jobs.c', 'small_stripes.c')
programs += {
  'faults-sweeps': files('test_sweeps.c', 'resources.c') + jobs,
  'faults-kills': files('test_kills.c', 'no_sync.c', '../cli/run.c') + jobs,
}
wrapped += {
  'faults-sweeps': ['mmap64', 'mremap', 'munmap', 'pthread_create', 'pthread_join', 'json_loadb',
    'pgw_disks_choose'],
  'faults-kills': ['fsync', 'pgw_disks_choose'],
}
