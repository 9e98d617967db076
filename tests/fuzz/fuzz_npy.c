#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_read(PGW_FORMAT_NPY, data, size);
    return 0;
}
