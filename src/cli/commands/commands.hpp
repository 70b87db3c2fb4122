#pragma once

#include <CLI/App.hpp>

namespace warpjudge {

// Each adds a subcommand that, when it is chosen, runs and sets `exit_code`.
void add_audit_command(CLI::App& app, int& exit_code);
void add_check_command(CLI::App& app, int& exit_code);
void add_compile_command(CLI::App& app, int& exit_code);
void add_lint_command(CLI::App& app, int& exit_code);
void add_profile_command(CLI::App& app, int& exit_code);
void add_capture_command(CLI::App& app, int& exit_code);
void add_tune_command(CLI::App& app, int& exit_code);
void add_export_command(CLI::App& app, int& exit_code);
void add_optimize_command(CLI::App& app, int& exit_code);
void add_serve_command(CLI::App& app, int& exit_code);
void add_sweep_command(CLI::App& app, int& exit_code);
void add_rejudge_command(CLI::App& app, int& exit_code);
void add_report_command(CLI::App& app, int& exit_code);
void add_doctor_command(CLI::App& app, int& exit_code);

void add_dataset_command(CLI::App& app);
void add_init_command(CLI::App& app);
void add_node_command(CLI::App& app);
void add_requests_command(CLI::App& app);
void add_source_command(CLI::App& app);

}  // namespace warpjudge
