#include "sandbox/process.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace warpjudge {
namespace {

Process shell(const std::string& script, const Variables& variables = {}) {
    return spawn({"/bin/sh", "-c", script}, variables);
}

ExitStatus ending_of(Process& process) {
    process.await_exit(60);
    return process.exit_status().value();
}

TEST(Process, ReportsOutputAndExitCode) {
    Process process = shell("echo $WORD; echo again >&2; exit 3", {{"WORD", "hello"}});
    EXPECT_EQ(ending_of(process).describe(), "exited with code 3");
    EXPECT_EQ(process.output_tail(), "hello\nagain\n");
}

TEST(Process, KeepsOnlyTheEndOfAFlood) {
    Process process = shell("head -c 5000000 /dev/zero; echo end");
    EXPECT_EQ(ending_of(process).code, 0);
    EXPECT_TRUE(process.output_tail().ends_with("end\n"));
    EXPECT_LT(process.output_tail().size(), 20000);
}

TEST(Process, SaysWhyAProgramCannotRun) {
    Process process = spawn({"/no/such/program"});
    EXPECT_EQ(ending_of(process).code, 127);
    EXPECT_EQ(process.output_tail(), "cannot run /no/such/program: No such file or directory\n");
}

TEST(Process, RelaysSignals) {
    Process process = shell("sleep 600");
    process.signal(SIGTERM);
    EXPECT_EQ(ending_of(process).describe(), "was killed by SIGTERM (Terminated)");
}

TEST(Process, TakesEscapedDescendantsWithIt) {
    pid_t escaped = 0;
    {
        Process process = shell("(setsid sh -c 'echo $$; exec sleep 600' &); sleep 600");
        while (process.output_tail().empty()) process.watch(1);
        escaped = std::stoi(process.output_tail());
        process.signal(SIGSTOP);
        ASSERT_EQ(kill(escaped, 0), 0);
    }
    EXPECT_EQ(kill(escaped, 0), -1);
}

}  // namespace
}  // namespace warpjudge
