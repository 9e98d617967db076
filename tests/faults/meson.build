# Bad disks, failed calls, damage, kills and restricted hosts.
