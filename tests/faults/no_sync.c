/* For programs that wrap fsync: only a power cut could show a sync, and they take most of the time.
 */
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ld's names */
__typeof__(fsync) __wrap_fsync;

int __wrap_fsync(int fd)
{
    (void)fd;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
