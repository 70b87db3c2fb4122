#pragma once

#include "base/files.hpp"
#include "capture/ranking.hpp"
#include "display/terminal.hpp"
#include "judge/progress.hpp"

namespace warpjudge {

struct CaptureOptions {
    std::string function;  ///< "FILE.py:FUNCTION"
    fs::path folder;
    std::string device = "auto";
    size_t top = 10;   ///< how many problems to write
    size_t depth = 1;  ///< the levels of modules that a problem may hold
    double timing_budget_s = 2;
    bool keeps_modes = false;  ///< or else the model is put into eval mode
};

/// On a GPU, every time but `call_us` is that of kernels and copies.
struct Capture {
    int schema = 1;
    std::string model;  ///< its class
    Hardware hardware;
    double model_us = 0;  ///< of a run in which no module is watched
    double call_us = 0;   ///< from the call until the device is done
    double parts_us = 0;  ///< the sum of every `own_us` below, which is measured apart from those
    std::vector<RankedModule> modules;
    std::vector<LeftTime> left;
    std::vector<std::string> warnings;

    size_t problem_count() const;
};
WARPJUDGE_STORED(Capture, schema, model, hardware, model_us, call_us, parts_us, modules, left,
                 warnings)

/// Runs the model, ranks its modules, and writes and audits problems for the best.
/// Throws Rejection if the options are bad or the model cannot be captured.
Capture capture_model(const CaptureOptions& options, Progress& progress);

std::string capture_to_text(const Capture& capture, const Terminal& terminal);

}  // namespace warpjudge
