#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "worker/core/device.hpp"
#include "worker/core/fault.hpp"

namespace warpjudge {
namespace {

// A file that shrank under its reader would kill the reader with SIGBUS.
constexpr int fixed_size_seals = F_SEAL_SHRINK | F_SEAL_GROW;

SharedMemory map_file(std::shared_ptr<const Fd> fd, size_t bytes, int protection) {
    void* address = mmap(nullptr, bytes, protection, MAP_SHARED, fd->get(), 0);
    if (address == MAP_FAILED) {
        throw FaultError(errno == ENOMEM ? Fault::out_of_memory : Fault::bad_parcel,
                         fmt::format("cannot map {} bytes of shared memory", bytes));
    }
    const auto unmap = [bytes](std::byte* data) { munmap(data, bytes); };
    return {{static_cast<std::byte*>(address), unmap}, bytes, std::move(fd)};
}

template <class Reduction>
auto reduce_in_order(const Reduction& reduction) {
    typename Reduction::Result result;
    for (int64_t index = 0; index < reduction.count(); ++index) reduction.add(index, result);
    return result;
}

class CpuDevice final : public Device {
  public:
    bool is_gpu() const override { return false; }

    SharedMemory allocate(size_t bytes) override {
        bytes = std::max<size_t>(bytes, 1);
        auto fd = std::make_shared<Fd>(memfd_create("parcel", MFD_CLOEXEC | MFD_ALLOW_SEALING));
        if (!*fd || ftruncate(fd->get(), static_cast<off_t>(bytes)) != 0 ||
            fcntl(fd->get(), F_ADD_SEALS, fixed_size_seals) != 0) {
            throw_errno("make shared memory");
        }
        return map_file(std::move(fd), bytes, PROT_READ | PROT_WRITE);
    }

    SharedMemory map(std::shared_ptr<const Fd> fd, size_t bytes) override {
        const int seals = fcntl(fd->get(), F_GET_SEALS);
        struct stat status {};
        if (seals < 0 || (seals & fixed_size_seals) != fixed_size_seals ||
            fstat(fd->get(), &status) != 0 || static_cast<size_t>(status.st_size) < bytes) {
            throw FaultError(Fault::bad_parcel, "shared memory is unsealed or too small");
        }
        return map_file(std::move(fd), bytes, PROT_READ);
    }

    void copy(void* to, const void* from, size_t bytes) override {
        if (bytes > 0) std::memcpy(to, from, bytes);
    }

    void copy_salted(void* to, const void* from, size_t bytes, DType dtype,
                     uint64_t salt) override {
        with_salt(to, from, bytes, dtype, salt, [](const auto salting) {
            for (int64_t index = 0; index < salting.count; ++index) salting.apply(index);
        });
    }

    Summary reduce(const Summarize& summarize) override { return reduce_in_order(summarize); }
    Difference reduce(const Differ& differ) override { return reduce_in_order(differ); }
};

}  // namespace

std::unique_ptr<Device> open_cpu() {
    return std::make_unique<CpuDevice>();
}

}  // namespace warpjudge
