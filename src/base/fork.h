/*
 * What a forked child may touch. It has none of its parent's threads, so an inherited engine's
 * locks may be held for good, its transfers never end, and its structures may be half changed. Its
 * files are still the parent's. So whatever would lock, wait or write first asks whose engine it
 * is: calls that can fail do, and closing does nothing. Allocating asks for its callers.
 */
#ifndef PGW_BASE_FORK_H
#define PGW_BASE_FORK_H

#include "base/common.h"

#include <iconv.h>

/* The forks between this process and the ancestor that loaded the library. */
uint64_t pgw_fork_depth(void);

/* Changes when this process begins a fork, and again when it ends one. */
uint64_t pgw_fork_clock(void);

/* No thread forks between these two. For brief steps that a child must not inherit half done. */
void pgw_hold_forks(void);
void pgw_allow_forks(void);

/* As iconv_open and iconv_close, which take a lock that glibc does not reset in a child. */
iconv_t pgw_iconv_open(const char *to, const char *from);
void pgw_iconv_close(iconv_t converter);

/* As open(2), but a child does not share the file, and so cannot keep a lock on it. */
int pgw_open_withheld(const char *path, int flags, mode_t mode);
void pgw_close_withheld(int fd);

/*
 * The same for a new stream (or NULL), which it returns: a child's exit would flush it or move its
 * position. It must end by pgw_file_close, which is otherwise fclose.
 */
FILE *pgw_file_withhold(FILE *file);
int pgw_file_close(FILE *file);

/* The size of the OpenMP team that waits for this thread; see threads.c. */
extern _Thread_local uint32_t pgw_kept_team;

/* Ends that team, as a forked child would wait for it. */
void pgw_team_disband(void);

#endif
