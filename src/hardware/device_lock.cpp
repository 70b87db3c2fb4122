#include "hardware/device_lock.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/sha256.hpp"
#include "log/log.hpp"

namespace warpjudge {
namespace {

fs::path queue_file(const std::optional<Gpu>& gpu, std::string_view suffix) {
    // Judges that are confined to different cores need not wait for each other.
    const std::string device =
        gpu ? "gpu-" + gpu->uuid
            : "cpu-" + sha256_hex(fmt::to_string(fmt::join(usable_cores(), " "))).substr(0, 16);
    // Not under the cache or TMPDIR, which differ between users and jobs that share the device.
    return fmt::format("/tmp/warpjudge-{}{}.lock", device, suffix);
}

Turn queue_for_quiet(const std::optional<Gpu>& gpu, Turn::Kind kind) {
    return {queue_file(gpu, "-quiet"), kind};
}

std::string_view name_of(DeviceUse use) {
    constexpr std::array names{"none", "building", "preparing", "running", "timing", "undisturbed"};
    return names.at(static_cast<size_t>(use));
}

std::optional<Turn::Kind> quiet_needed_for(DeviceUse use, bool on_gpu) {
    if (use >= (on_gpu ? DeviceUse::undisturbed : DeviceUse::timing)) return Turn::Kind::alone;
    if (on_gpu ? use == DeviceUse::preparing : use != DeviceUse::none) return Turn::Kind::shared;
    return std::nullopt;
}

}  // namespace

Turn queue_for_chore(const std::optional<Gpu>& gpu) {
    return queue_for_quiet(gpu, Turn::Kind::shared);
}

DeviceLock::DeviceLock(std::optional<Gpu> gpu, std::string holder, Turn::OnWait on_wait)
    : gpu_(std::move(gpu)), holder_(std::move(holder)), on_wait_(std::move(on_wait)) {}

void DeviceLock::await(Turn& turn, std::string_view what) {
    if (turn.has_come()) return;
    const Span waiting(Track::gpu, fmt::format("wait for {}", what), holder_);
    turn.await([&](int pid) {
        write_log("wait for {} behind process {}", gpu_ ? gpu_->name : "the CPU", pid);
        on_wait_(pid == getpid() ? 0 : pid);
    });
}

void DeviceLock::change_to(DeviceUse use, std::string_view purpose) {
    holding_.reset();
    gpu_turn_.reset();
    quiet_turn_.reset();
    use_ = use;
    if (use == DeviceUse::none) return;
    if (memory_turn_ && memory_turn_->is_lost()) await(*memory_turn_, "memory");
    // The quiet comes first, so that others can use the GPU during a long wait for it.
    if (const auto kind = quiet_needed_for(use, gpu_.has_value()))
        await(quiet_turn_.emplace(queue_for_quiet(gpu_, *kind)), name_of(use));
    if (gpu_ && use >= DeviceUse::running) {
        const Turn::Kind kind = use == DeviceUse::running ? Turn::Kind::shared : Turn::Kind::alone;
        await(gpu_turn_.emplace(queue_file(gpu_, ""), kind), name_of(use));
    }
    holding_.emplace(Track::gpu, fmt::format("{}: {}", name_of(use), purpose), holder_);
}

void DeviceLock::step_aside() {
    if (!gpu_ || use_ != DeviceUse::running) return;
    Turn quiet = queue_for_chore(gpu_);
    if (!quiet.has_come()) return;
    quiet_turn_ = std::move(quiet);
    gpu_turn_.reset();
    use_ = DeviceUse::preparing;
    holding_.emplace(Track::gpu, "preparing: a long call", holder_);
}

void DeviceLock::reserve_memory(double bytes) {
    if (!gpu_) return;
    const double all_bytes = (1 - share_for_contexts) * static_cast<double>(gpu_->memory_bytes);
    const double portion = std::min(bytes / all_bytes, 1.0);
    if (portion <= std::exchange(memory_portion_, portion)) return memory_turn_->shrink_to(portion);
    change_to(DeviceUse::none, "");
    await(memory_turn_.emplace(queue_file(gpu_, "-memory"), Turn::Kind::portion, portion),
          "memory");
}

bool DeviceLock::should_queue_again() const {
    const auto is_lost = [](const std::optional<Turn>& turn) { return turn && turn->is_lost(); };
    const std::optional<Turn>& own = gpu_turn_ ? gpu_turn_ : quiet_turn_;
    return is_lost(gpu_turn_) || is_lost(quiet_turn_) ||
           (own && use_ < DeviceUse::timing && own->is_in_the_way());
}

std::optional<Turn> DeviceLock::hand_over_memory() {
    memory_portion_ = 0;
    return std::exchange(memory_turn_, std::nullopt);
}

}  // namespace warpjudge
