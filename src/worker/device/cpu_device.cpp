#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "worker/device/cpu_fences.hpp"
#include "worker/device/cpu_limits.hpp"
#include "worker/device/device.hpp"
#include "worker/device/fault.hpp"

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

// Fixed, so that sums come out the same on any number of cores.
constexpr int64_t chunk_elements = int64_t{1} << 20;

int64_t chunk_count(int64_t elements) {
    return (elements + chunk_elements - 1) / chunk_elements;
}

/// Calls `visit(chunk, first, end)` for each chunk of the elements, on all cores. The threads end
/// with the call, so that none is left spinning while something is timed.
template <class Visit>
void for_each_chunk(int64_t elements, const Visit& visit) {
    std::atomic<int64_t> next_chunk = 0;
    const auto work = [&] {
        for (int64_t chunk = next_chunk++; chunk < chunk_count(elements); chunk = next_chunk++) {
            visit(chunk, chunk * chunk_elements, std::min((chunk + 1) * chunk_elements, elements));
        }
    };
    static const int64_t cores = std::thread::hardware_concurrency();
    std::vector<std::jthread> helpers;
    while (std::ssize(helpers) + 1 < std::min(cores, chunk_count(elements)))
        helpers.emplace_back(work);
    work();
}

template <class Reduction, class Result = typename Reduction::Result>
Result reduce_in_chunks(const Reduction& reduction) {
    std::vector<Result> partials(chunk_count(reduction.count()));
    for_each_chunk(reduction.count(), [&](int64_t chunk, int64_t first, int64_t end) {
        Result partial;
        for (int64_t index = first; index < end; ++index) reduction.add(index, partial);
        partials[chunk] = partial;
    });
    Result result;
    for (const Result& partial : partials) result.merge(partial);
    return result;
}

template <class Action>
void apply_in_chunks(const Action& action) {
    for_each_chunk(action.count, [&action](int64_t, int64_t first, int64_t end) {
        const auto own = action;  // which its stores cannot alias, so it stays in registers
        for (int64_t index = first; index < end; ++index) own.apply(index);
    });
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

    FencedMemory allocate_fenced(size_t bytes) override { return allocate_fenced_on_cpu(bytes); }
    const std::byte* take_fence_hit() override { return take_fence_hit_on_cpu(); }

    void copy(void* to, const void* from, size_t bytes) override {
        if (bytes > 0) std::memcpy(to, from, bytes);
    }

    void copy_salted(void* to, const void* from, size_t bytes, DType dtype,
                     uint64_t salt) override {
        with_salt(to, from, bytes, dtype, salt,
                  [](const auto& salting) { apply_in_chunks(salting); });
    }

    void copy_shuffled(const Shuffle& shuffle) override { apply_in_chunks(shuffle); }

    void fill(uint16_t* words, size_t count, uint16_t value) override {
        std::fill_n(words, count, value);
    }

    void vary(void* data, size_t bytes, DType dtype, const Variation& variation) override {
        with_vary(data, bytes, dtype, variation,
                  [](const auto& varying) { apply_in_chunks(varying); });
    }

    std::vector<double> sample(const ElementView& tensor, const Stride& stride) override {
        // A GPU has no room for more, and this is where tests can see that.
        if (stride.count > most_sampled_elements) throw std::logic_error("too large a sample");
        std::vector<double> values(stride.count);
        for (int64_t i = 0; i < stride.count; ++i)
            values[i] = tensor.at(stride.first + i * stride.step);
        return values;
    }

    Digest reduce(const Digesting& digesting) override { return reduce_in_chunks(digesting); }
    Summary reduce(const Summarize& summarize) override { return reduce_in_chunks(summarize); }
    Difference reduce(const Differ& differ) override { return reduce_in_chunks(differ); }
    Widest reduce(const Widen& widen) override { return reduce_in_chunks(widen); }
    Whereabouts reduce(const Locate& locate) override { return reduce_in_chunks(locate); }

    void measure_ceilings(Ceilings& ceilings) override { measure_cpu_ceilings(ceilings); }
};

}  // namespace

std::unique_ptr<Device> open_cpu() {
    return std::make_unique<CpuDevice>();
}

}  // namespace warpjudge
