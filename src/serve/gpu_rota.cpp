#include "serve/gpu_rota.hpp"

#include <algorithm>

#include "judge/device_choice.hpp"

namespace warpjudge {

std::vector<int> gpus_like_the_first(const std::vector<Gpu>& gpus) {
    std::vector<int> indices;
    for (const Gpu& gpu : gpus) {
        if (gpu.name == gpus.front().name) indices.push_back(gpu.index);
    }
    return indices;
}

/// Counts a task against a GPU, until it ends or is interrupted.
class GpuRota::Shift {
  public:
    Shift(GpuRota& rota, std::string& device) : rota_(rota) {
        const std::lock_guard lock(rota.mutex_);
        std::map<int, size_t>& tasks = rota.tasks_by_gpu_;
        if (device == "auto" || device == "cuda") {
            const auto has_fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
            device = "cuda:" +
                     std::to_string(std::min_element(tasks.begin(), tasks.end(), has_fewer)->first);
        }
        const DeviceRequest chosen = parse_device(device);
        const auto gpu = tasks.find(static_cast<int>(chosen.index));
        if (chosen.kind != DeviceRequest::Kind::cuda || gpu == tasks.end()) return;
        count_ = &gpu->second;
        ++*count_;
    }
    Shift(const Shift&) = delete;
    ~Shift() {
        const std::lock_guard lock(rota_.mutex_);
        if (count_ != nullptr) --*count_;
    }

  private:
    GpuRota& rota_;
    size_t* count_ = nullptr;
};

GpuRota::GpuRota(const std::vector<int>& gpu_indices, Performer perform)
    : perform_(std::move(perform)) {
    for (const int index : gpu_indices) tasks_by_gpu_[index] = 0;
}

ToolResult GpuRota::perform(Task task, Progress& progress) {
    if (tasks_by_gpu_.size() < 2) return perform_(task, progress);
    const Shift shift(*this, task.request.check.device);
    return perform_(task, progress);
}

}  // namespace warpjudge
