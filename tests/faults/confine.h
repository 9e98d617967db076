/* Restrictions that a host may impose. Each lasts as long as the test's process, and binds its
 * children. */
#ifndef PGW_TESTS_FAULTS_CONFINE_H
#define PGW_TESTS_FAULTS_CONFINE_H

#include "support/support.h"

/* As container runtimes do. `code` is the errno. */
void deny_io_uring(int code);
void deny_io_uring_enter(int code); /* a ring can still be made */

/* As a file system without O_DIRECT does when a file is opened for it. */
void deny_direct_io(void);

/*
 * Programs that root starts from now on have no capabilities, so modes and limits bind them as any
 * user's. They keep the user id, since another may be unable to reach the build directory.
 */
void drop_privileges(void);

/* Makes a directory, and mounts a tmpfs on it that no other test sees. */
void mount_tmpfs(const char *path, uint64_t bytes);

/* Containers seldom allow that. */
bool can_mount_tmpfs(void);

#endif
