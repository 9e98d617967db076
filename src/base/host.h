/* What the machine, and the cgroup that the process is in, have to offer. */
#ifndef PGW_BASE_HOST_H
#define PGW_BASE_HOST_H

#include "base/common.h"

/* `root` comes before /proc and the cgroup mounts: "" but in tests. */
uint32_t pgw_host_processors(const char *root);
uint64_t pgw_host_free_bytes(const char *root);

pgw_isa pgw_host_isa(void);

#endif
