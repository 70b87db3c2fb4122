#include "worker/core/cuda/shared_memory.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/shared_library.hpp"
#include "worker/core/fault.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): the driver passes addresses and descriptors this way

namespace warpjudge {
namespace {

constexpr CUmemLocation first_gpu{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
constexpr auto as_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

const SharedLibrary& driver() {
    static const SharedLibrary library = SharedLibrary::open("libcuda.so.1").value();
    return library;
}

#define DRIVER(name) WARPJUDGE_FUNCTION(driver(), name)

/// Turns driver errors into one kind of fault; running out of memory is always its own.
struct Check {
    Fault fault;
    const char* action;

    void operator()(CUresult result) const {
        if (result == CUDA_SUCCESS) return;
        const char* text = "unknown error";
        DRIVER(cuGetErrorString)(result, &text);
        throw FaultError(result == CUDA_ERROR_OUT_OF_MEMORY ? Fault::out_of_memory : fault,
                         fmt::format("cannot {} shared GPU memory: {}", action, text));
    }
};

/// Undoes, in its destructor, as many of the steps of mapping as were done.
struct Mapping {
    size_t bytes = 0;
    std::optional<CUmemGenericAllocationHandle> handle;
    CUdeviceptr address = 0;
    bool mapped = false;

    ~Mapping() {  // NOLINT(bugprone-exception-escape): the driver is open, or nothing is held
        if (mapped) DRIVER(cuMemUnmap)(address, bytes);
        if (address != 0) DRIVER(cuMemAddressFree)(address, bytes);
        if (handle) DRIVER(cuMemRelease)(*handle);
    }
};

SharedMemory map_handle(CUmemGenericAllocationHandle handle, size_t bytes, CUmemAccess_flags access,
                        const Check& check) {
    const auto mapping = std::make_shared<Mapping>();
    mapping->bytes = bytes;
    mapping->handle = handle;
    check(DRIVER(cuMemAddressReserve)(&mapping->address, bytes, 0, 0, 0));
    check(DRIVER(cuMemMap)(mapping->address, bytes, 0, handle, 0));
    mapping->mapped = true;
    const CUmemAccessDesc permission{.location = first_gpu, .flags = access};
    check(DRIVER(cuMemSetAccess)(mapping->address, bytes, &permission, 1));
    return {{mapping, reinterpret_cast<std::byte*>(mapping->address)}, bytes, nullptr};
}

}  // namespace

SharedMemory allocate_gpu_memory(size_t bytes) {
    const Check check{Fault::internal, "allocate"};
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = as_descriptor;
    properties.location = first_gpu;
    size_t granule = 1;
    check(DRIVER(cuMemGetAllocationGranularity)(&granule, &properties,
                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    bytes = std::max<size_t>(1, (bytes + granule - 1) / granule) * granule;

    CUmemGenericAllocationHandle handle = 0;
    check(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0));
    SharedMemory memory = map_handle(handle, bytes, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, check);
    int fd = -1;
    check(DRIVER(cuMemExportToShareableHandle)(&fd, handle, as_descriptor, 0));
    memory.fd = std::make_shared<Fd>(fd);
    return memory;
}

SharedMemory map_gpu_memory(std::shared_ptr<const Fd> fd, size_t bytes) {
    const Check check{Fault::bad_parcel, "map"};
    CUmemGenericAllocationHandle handle = 0;
    void* descriptor = reinterpret_cast<void*>(static_cast<intptr_t>(fd->get()));
    check(DRIVER(cuMemImportFromShareableHandle)(&handle, descriptor, as_descriptor));
    SharedMemory memory = map_handle(handle, bytes, CU_MEM_ACCESS_FLAGS_PROT_READ, check);
    memory.fd = std::move(fd);
    return memory;
}

}  // namespace warpjudge

// NOLINTEND(performance-no-int-to-ptr)
