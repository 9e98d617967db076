/* Gives tiny caches several stripes to a file. A program that has this wraps pgw_disks_choose. */
#include "pager/disks.h"

/* The linker chooses these names. NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
__typeof__(pgw_disks_choose) __wrap_pgw_disks_choose, __real_pgw_disks_choose;

pgw_status __wrap_pgw_disks_choose(const char *const *names, pgw_disks *disks, pgw_error *error)
{
    PGW_TRY(__real_pgw_disks_choose(names, disks, error));
    disks->striping.stripe_bytes = disks->striping.last_piece ? PGW_IO_ALIGN : 0;
    return PGW_OK;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
