// Tells CUDA's runtime of an extension's device code as it loads, as nvcc's generated host code
// does. Compiled for each CUDA file, so it includes no library header.
//
// WARPJUDGE_FATBIN names the file with the device code. WARPJUDGE_SYMBOLS names one that lists
// KERNEL(number, stub, marker, device_name) and VARIABLE(number, variable, device_name, bytes),
// whose names are strings.

// NOLINTBEGIN: the names and their use are the runtime's
extern "C" {
void** __cudaRegisterFatBinary(const void* wrapper);
void __cudaRegisterFatBinaryEnd(void** module);
void __cudaUnregisterFatBinary(void** module);
void __cudaRegisterFunction(void** module, const void* stub, const char* device_function,
                            const char* device_name, int thread_limit, void*, void*, void*, void*,
                            void*);
void __cudaRegisterVar(void** module, const void* variable, const char* device_address,
                       const char* device_name, int is_extern, unsigned long bytes, int is_constant,
                       int is_global);
}

// Hidden, so that two extensions in one process never share a stub of the same name.
#define HOST_SYMBOL(type, alias, name) \
    __asm__(".hidden " name);          \
    extern type alias __asm__(name);
#define KERNEL(number, stub, marker, device_name) \
    HOST_SYMBOL(char, stub_##number, stub) HOST_SYMBOL(const void*, marker_##number, marker)
#define VARIABLE(number, variable, device_name, bytes) \
    HOST_SYMBOL(char, variable_##number, variable)
#include WARPJUDGE_SYMBOLS
#undef KERNEL
#undef VARIABLE

// cuobjdump and the profilers look for these two sections.
__asm__(
    ".pushsection .nv_fatbin, \"a\"\n.balign 8\n"
    "warpjudge_fatbin:\n.incbin \"" WARPJUDGE_FATBIN "\"\n.popsection");
HOST_SYMBOL(const char, fatbin, "warpjudge_fatbin")

namespace {

struct Wrapper {
    int magic;
    int version;
    const void* data;
    const void* unused;
};
__attribute__((section(".nvFatBinSegment"))) const Wrapper wrapper{0x466243b1, 1, &fatbin, nullptr};

struct Registration {
    void** module = __cudaRegisterFatBinary(&wrapper);

    Registration() {
#define KERNEL(number, stub, marker, device_name)                                                  \
    marker_##number = &stub_##number;                                                              \
    __cudaRegisterFunction(module, &stub_##number, device_name, device_name, -1, nullptr, nullptr, \
                           nullptr, nullptr, nullptr);
#define VARIABLE(number, variable, device_name, bytes) \
    __cudaRegisterVar(module, &variable_##number, device_name, device_name, 0, bytes, 0, 0);
#include WARPJUDGE_SYMBOLS
        __cudaRegisterFatBinaryEnd(module);
    }
    ~Registration() {
        __cudaUnregisterFatBinary(module);
    }
};

// Before the extension's own static initializers, which may launch kernels.
__attribute__((init_priority(101))) const Registration registration;

}  // namespace
// NOLINTEND
