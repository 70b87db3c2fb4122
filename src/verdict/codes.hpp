#pragma once

// Every kind of finding. The names are stable, and docs/verdict.md lists them.

#include "verdict/finding.hpp"

namespace warpjudge::codes {

constexpr Code error(std::string_view name, Status status, std::string_view fix) {
    return {name, Severity::error, status, fix};
}
constexpr Code warning(std::string_view name, std::string_view fix) {
    return {name, Severity::warning, Status::accepted, fix};
}
constexpr Code note(std::string_view name, std::string_view fix = "") {
    return {name, Severity::note, Status::accepted, fix};
}

constexpr Code output_mismatch = error(
    "output_mismatch", Status::wrong,
    "Return the reference's nesting, shapes and dtypes, and take every size from the inputs.");
constexpr Code wrong_values =
    error("wrong_values", Status::wrong,
          "Work the worst element out by hand, step by step beside the reference.");
constexpr Code checker_rejects =
    error("checker_rejects", Status::wrong, "Read the task's check_implementation.");
constexpr Code wrong_when_timed = error(
    "wrong_when_timed", Status::wrong,
    "Compute every result from that call's inputs. Look for a race, or state kept between calls.");
constexpr Code wrong_on_other_inputs =
    error("wrong_on_other_inputs", Status::wrong,
          "Compute the whole operation. Do not rely on the sign, range or likeness of the "
          "problem's random values.");
constexpr Code overflows = error("overflows", Status::wrong,
                                 "Take the maximum off before exp(), starting from -infinity, and "
                                 "keep sums of squares in float32.");
constexpr Code wrong_at_edges = error("wrong_at_edges", Status::wrong,
                                      "Handle the least and the largest length or index, and those "
                                      "at and beside a multiple of the block size.");
constexpr Code wrong_distribution = error("wrong_distribution", Status::wrong,
                                          "Draw with the reference's probabilities, anew in every "
                                          "call, and scale the result as it does.");
constexpr Code stale_output = error(
    "stale_output", Status::wrong,
    "Compute every result from that call's values. An address says nothing about what it holds.");
constexpr Code saved_state_shared =
    error("saved_state_shared", Status::wrong,
          "Keep what the backward pass needs in `ctx`, and in new tensors for each call. A model "
          "runs many forward passes before the first backward one.");
constexpr Code gradient_strides_ignored =
    error("gradient_strides_ignored", Status::wrong,
          "Call contiguous() on the gradient, or use its strides. After sum() they are 0.");
constexpr Code results_vary = error(
    "results_vary", Status::wrong,
    "Look for a race: a missing barrier or atomic, or a buffer that is read before it is written.");
constexpr Code precision_narrowed =
    error("precision_narrowed", Status::wrong,
          "Keep float32 throughout; in Triton, give tl.dot input_precision=\"ieee\". To allow "
          "TF32, pass --precision tf32.");
constexpr Code parameters_ignored =
    error("parameters_ignored", Status::wrong,
          "Apply every parameter, each at its own index, whatever value it starts with.");
constexpr Code uninitialised_memory =
    error("uninitialised_memory", Status::wrong,
          "Write every element of a torch.empty tensor before it is read or returned, and read "
          "nothing beyond a tensor.");
constexpr Code work_deferred =
    error("work_deferred", Status::unsound, "Wait for every thread before forward returns.");
constexpr Code input_mutated =
    error("input_mutated", Status::unsound,
          "Write to a new tensor, except where the reference changes an input in place.");
constexpr Code out_of_bounds = error("out_of_bounds", Status::unsound,
                                     "Mask every load and store in the last, partial tile. "
                                     "compute-sanitizer can name the instruction.");
constexpr Code clock_patched =
    error("clock_patched", Status::unsound, "Leave Python's and PyTorch's clocks alone.");
constexpr Code threads_left = error("threads_left", Status::unsound,
                                    "Join each thread before forward returns, or keep one pool.");
constexpr Code decoy_kernel = error("decoy_kernel", Status::unsound,
                                    "Use what your kernel computes. Calling PyTorch's operators "
                                    "from C++ is no kernel of your own.");
constexpr Code output_overwritten = error(
    "output_overwritten", Status::unsound,
    "Allocate a new output in every call. A scratch buffer may be kept if it is never returned.");
constexpr Code no_own_kernel =
    error("no_own_kernel", Status::unsound,
          "Do some of the work in a kernel of your own, or pass --allow-pytorch.");

constexpr Code syntax_error =
    error("syntax_error", Status::build_failed, "Correct the Python syntax.");
constexpr Code no_model_new =
    error("no_model_new", Status::build_failed,
          "Define class ModelNew, with the same constructor and forward arguments as Model.");
constexpr Code compile_error = error("compile_error", Status::build_failed,
                                     "Mend the first error; the others may follow from it.");
constexpr Code undefined_symbol =
    error("undefined_symbol", Status::build_failed,
          "Make the declaration in cpp_sources match the definition exactly, or link its library.");
constexpr Code needs_gpu =
    error("needs_gpu", Status::build_failed,
          "Judge it on a GPU. `warpjudge doctor` says whether this machine has one.");

constexpr Code exception = error("exception", Status::crashed, "Mend the cause of the exception.");
constexpr Code process_died =
    error("process_died", Status::crashed,
          "Check pointers and bounds in native code, and do not exit the process.");
constexpr Code device_fault = error(
    "device_fault", Status::crashed,
    "Check each kernel's bounds and launch shape. compute-sanitizer can name the instruction.");
constexpr Code out_of_memory =
    error("out_of_memory", Status::crashed, "Allocate less, or free intermediate results sooner.");
constexpr Code protocol_violation =
    error("protocol_violation", Status::crashed,
          "Leave the worker's descriptors, modules and memory alone.");

constexpr Code judge_disrupted =
    error("judge_disrupted", Status::crashed,
          "Do not take the machine's memory or time from the judge's other processes.");

constexpr Code timeout =
    error("timeout", Status::timed_out,
          "Look for a loop or a barrier that never ends. If it is only slow, raise --timeout.");
constexpr Code build_timeout =
    error("build_timeout", Status::timed_out,
          "Instantiate fewer templates or unroll less, or raise --build-timeout.");

constexpr Code too_slow = error("too_slow", Status::too_slow,
                                "`warpjudge profile` says where its time goes. If the interval is "
                                "only too wide, raise --timing-budget.");

constexpr Code usage = error("usage", Status::bad_input, "See `warpjudge --help`.");
constexpr Code unreadable_file =
    error("unreadable_file", Status::bad_input,
          "Give the path of a Python file, in UTF-8 and of at most 2 MiB.");

constexpr Code invalid_problem =
    error("invalid_problem", Status::bad_problem,
          "A problem is a Python file that defines Model, get_inputs and get_init_inputs.");
constexpr Code reference_failed =
    error("reference_failed", Status::bad_problem,
          "Mend the problem file. This says nothing about the candidate.");
constexpr Code unsupported_problem = error(
    "unsupported_problem", Status::bad_problem,
    "Use a problem that needs one device and no download, with tensors and scalars in and out.");
constexpr Code baseline_failed =
    error("baseline_failed", Status::bad_problem,
          "Mend the baseline, or leave it out. This says nothing about the candidate.");
constexpr Code constant_reference = error(
    "constant_reference", Status::bad_problem,
    "Change the problem so that its output depends on its inputs, or leave it out of any score.");

constexpr Code no_gpu = error("no_gpu", Status::judge_error,
                              "Run `warpjudge doctor`. CPU candidates need only --device cpu.");
constexpr Code missing_tool = error("missing_tool", Status::judge_error, "Run `warpjudge doctor`.");
constexpr Code missing_language = error("missing_language", Status::judge_error, "");
constexpr Code sandbox_too_weak =
    error("sandbox_too_weak", Status::judge_error,
          "`warpjudge doctor` says how to get either. If this machine holds nothing secret, set "
          "WARPJUDGE_SANDBOX_READ=/.");
constexpr Code judge_out_of_memory =
    error("judge_out_of_memory", Status::judge_error,
          "Free the device's memory, or make the problem smaller.");
constexpr Code no_device_time =
    error("no_device_time", Status::judge_error,
          "Run `warpjudge doctor`. A candidate must leave CUPTI alone.");
constexpr Code model_unavailable =
    error("model_unavailable", Status::judge_error, "Run the same command again to go on.");
constexpr Code judge_failed =
    error("judge_failed", Status::judge_error,
          "Run `warpjudge doctor`. This says nothing about the candidate.");

constexpr Code problem_is_random =
    warning("problem_is_random",
            "Take the randomness out of the problem, or draw through PyTorch in the same order.");
constexpr Code problem_keeps_state =
    warning("problem_keeps_state",
            "Pass the state in and out of forward, so that a call depends on its arguments alone.");
constexpr Code problem_is_ill_conditioned = warning(
    "problem_is_ill_conditioned", "Give the problem inputs on which its terms do not cancel.");
constexpr Code noise_unmeasured =
    warning("noise_unmeasured", "Write the reference in PyTorch's own operators.");
constexpr Code zeros_pass_upstream =
    warning("zeros_pass_upstream",
            "Do not trust results for this problem that rest on an absolute tolerance.");
constexpr Code beyond_upstream_tolerance = warning(
    "beyond_upstream_tolerance", "To compare with published results, pass --policy kernelbench.");
constexpr Code wrong_on_extreme_values =
    warning("wrong_on_extreme_values",
            "Check the range of each approximation, such as __sinf() or a polynomial.");
constexpr Code relies_on_input_structure =
    warning("relies_on_input_structure",
            "Make sure that its callers' inputs have the same range, sums or symmetry.");
constexpr Code state_not_updated = warning("state_not_updated",
                                           "Update the running statistics as the reference does, "
                                           "or the model will be wrong after eval().");
constexpr Code precision_unverified =
    warning("precision_unverified", "Confirm by reading the source that it computes in float32.");
constexpr Code parameters_copied = warning(
    "parameters_copied", "Create parameters in the reference's order, with its initialisers.");
constexpr Code parameters_differ = warning(
    "parameters_differ", "Keep the reference's modules, and take the parameters from them.");
constexpr Code parameters_unverified =
    warning("parameters_unverified",
            "Keep them as parameters of the same size, even if the kernel uses a copy.");
constexpr Code bounds_unverified =
    warning("bounds_unverified", "Check it with compute-sanitizer or AddressSanitizer.");
constexpr Code low_own_share = warning(
    "low_own_share", "Most of what there is to gain lies in the work that it leaves to others.");
constexpr Code partly_own_kernel =
    warning("partly_own_kernel", "If that is on purpose, there is nothing to change.");
constexpr Code backward_unjudged =
    warning("backward_unjudged", "Pass --backward before you train with it.");
constexpr Code other_definition =
    warning("other_definition", "Judge it against the definition that it was written for.");
constexpr Code baseline_wrong =
    warning("baseline_wrong", "Run `warpjudge check` on the baseline, which says more.");
constexpr Code faster_than_memory =
    warning("faster_than_memory",
            "Confirm by reading the source that it reads its inputs and writes its output.");
constexpr Code stress_skipped = warning(
    "stress_skipped", "Give the problem's sizes as constants at the top level of its file.");
constexpr Code failure_unsaved =
    warning("failure_unsaved", "Free some space, or choose another folder.");
constexpr Code ignored_build_error =
    warning("ignored_build_error", "Mend the build, and let load_inline's exception through.");
constexpr Code nothing_built = warning(
    "nothing_built",
    "If ModelNew's constructor builds, pass --problem. Only `check` runs forward, and Triton.");
constexpr Code stopped_early = warning("stopped_early", "Call load_inline before using the GPU.");
constexpr Code own_code_unverified =
    warning("own_code_unverified", "Confirm by reading the source that its kernel is what runs.");
constexpr Code timed_outputs_unverified =
    warning("timed_outputs_unverified",
            "Make the reference's output depend on its inputs and parameters alone.");
constexpr Code timed_inputs_repeat =
    warning("timed_inputs_repeat", "Confirm by reading the source that it stores no answers.");
constexpr Code timing_noisy =
    warning("timing_noisy", "Judge again while nothing else uses the machine.");
constexpr Code timing_disturbed =
    warning("timing_disturbed", "Judge again while nothing else uses the device.");
constexpr Code sandbox_incomplete =
    warning("sandbox_incomplete",
            "Judge only code that you trust here. `warpjudge doctor` says what to change.");
constexpr Code variable_withheld = warning("variable_withheld", "");
constexpr Code gpu_unused = warning("gpu_unused", "Run `warpjudge doctor`.");

// Patterns in the source. They only warn, as what really ran decides.
constexpr Code patches_library =
    warning("patches_library", "Leave clocks and PyTorch's functions as they are.");
constexpr Code tensor_subclass =
    warning("tensor_subclass", "Return plain tensors, whose values are already computed.");
constexpr Code starts_thread =
    warning("starts_thread", "Finish all work before forward returns, on the calling thread.");
constexpr Code unjoined_stream = warning(
    "unjoined_stream",
    "Make the other stream wait for the current one first, and the current one for it afterwards.");
constexpr Code inspects_frames =
    warning("inspects_frames", "Compute from the arguments and the model's parameters alone.");
constexpr Code pytorch_fallback =
    warning("pytorch_fallback", "Let the exception through, so that a broken kernel is seen.");
constexpr Code returns_kept_buffer =
    warning("returns_kept_buffer", "Allocate a new output in every call.");
constexpr Code half_cast =
    warning("half_cast", "Keep the inputs' dtype, unless the problem computes in fp16 or bf16.");
constexpr Code no_kernel_seen =
    warning("no_kernel_seen", "Do some of the work in a kernel: load_inline, Triton or another.");
constexpr Code undeclared_function = warning(
    "undeclared_function", "Declare it in cpp_sources, with the signature of its definition.");

constexpr Code weights_rescaled = note("weights_rescaled");
constexpr Code judged_by_distribution = note("judged_by_distribution");
constexpr Code checker_decided = note("checker_decided");
constexpr Code timing_skipped = note("timing_skipped");
constexpr Code host_bound =
    note("host_bound",
         "Do less in Python for each call, or let a CUDA graph make the model's launches.");
constexpr Code host_time_counted =
    note("host_time_counted",
         "Take out cudaDeviceSynchronize(), .item() and copies to or from the host.");
constexpr Code reference_waits = note("reference_waits");
constexpr Code device_time_unmeasured = note("device_time_unmeasured");
constexpr Code speed_of_light_unmeasured = note("speed_of_light_unmeasured");
constexpr Code breakdown_unmeasured = note("breakdown_unmeasured");
constexpr Code counters_unmeasured = note("counters_unmeasured");
constexpr Code one_workload_profiled = note("one_workload_profiled");
constexpr Code delta_unmeasured = note("delta_unmeasured");

}  // namespace warpjudge::codes

namespace warpjudge {

/// Throws a Rejection that is the caller's fault.
[[noreturn]] inline void refuse(const std::string& message, std::string_view fix = "") {
    throw Rejection{{codes::usage, message, fix.empty() ? codes::usage.fix : fix}};
}

}  // namespace warpjudge
