#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_read(PGW_FORMAT_LIBSVM, data, size);
    return 0;
}
