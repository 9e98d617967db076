#include "device/controls.h"

bool stand_in_is_used(void)
{
    return false;
}

void stand_in_seed(uint64_t seed)
{
    (void)seed;
}

void stand_in_limit(uint64_t memory_bytes, uint32_t shared_bytes)
{
    (void)memory_bytes, (void)shared_bytes;
}

uint64_t stand_in_fail_call(uint64_t number)
{
    (void)number;
    return 0;
}
