// Stands for -DNDEBUG after a header that was precompiled without it.

#define NDEBUG 1
#include <cassert>
