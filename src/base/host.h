/* What the machine, and the cgroup that the process is in, have to offer. */
#ifndef PGW_BASE_HOST_H
#define PGW_BASE_HOST_H

#include "base/common.h"

#include <sched.h>

/*
 * The processors for the library's threads: the calling one's, and those of OpenMP's places, to the
 * first of which a runtime may have bound it. Returns whether there are such places.
 */
bool pgw_host_affinity(cpu_set_t *processors);

/* `root` comes before /proc and the cgroup mounts: "" but in tests. */
uint32_t pgw_host_processors(const char *root);
uint64_t pgw_host_free_bytes(const char *root);

/* What `ulimit -v` and `ulimit -d` leave for further mappings; UINT64_MAX without them. */
uint64_t pgw_host_mappable_bytes(const char *root);

pgw_isa pgw_host_isa(void);

#endif
