#include <unistd.h>

#include "serve/gpu_rota.hpp"
#include "serve/job_queue.hpp"
#include "serve/line_reader.hpp"
#include "stand_in_judge.hpp"

namespace warpjudge {
namespace {

TEST(JobQueue, CancelsWaitingAndRunningJobsAndGoesOnInOrder) {
    StandInJudge judge;
    std::string order;
    std::atomic<bool> done = false;
    JobQueue queue(1);
    const JobQueue::Id running = queue.add([&] { judge.hang(); });
    queue.add([&] {
        sleep_for(0.001);  // would throw if the earlier job's stop were still in force
        order += "a";
    });
    const JobQueue::Id waiting = queue.add([&] { order += "b"; });
    queue.add([&] { order += "c"; });
    queue.add([&] { done = true; });
    await([&] { return judge.hanging == 1; });
    queue.cancel(waiting);
    queue.cancel(running);
    await([&] { return done.load(); });
    EXPECT_EQ(order, "ac");
    EXPECT_EQ(judge.interrupted, 1);
}

TEST(JobQueue, EndsWithoutFinishingOrStartingJobs) {
    StandInJudge judge;
    {
        JobQueue queue(2);
        for (int i = 0; i < 5; ++i) queue.add([&] { judge.hang(); });
        await([&] { return judge.hanging == 2; });
    }
    EXPECT_EQ(judge.hanging, 2);
    EXPECT_EQ(judge.interrupted, 2);
}

TEST(LineReader, JoinsPiecesAndDropsWhatIsTooLong) {
    FdPair pipe = make_output_pipe();
    LineReader reader(pipe.near.get(), 8);
    const auto after = [&](std::string_view text) {
        EXPECT_EQ(write(pipe.far.get(), text.data(), text.size()), std::ssize(text));
        const auto line = reader.next(0);
        return !line ? "(none)" : line->too_long ? "(too long)" : line->text;
    };
    EXPECT_EQ(after("on"), "(none)");
    EXPECT_EQ(after("e\r\n\n12345678\n12345"), "one");
    EXPECT_EQ(after(""), "");
    EXPECT_EQ(after(""), "12345678");
    EXPECT_EQ(after("6789"), "(none)");
    EXPECT_EQ(after("0\nlast"), "(too long)");
    pipe.far = Fd();
    EXPECT_FALSE(reader.has_ended());
    EXPECT_EQ(reader.next().value().text, "last");
    EXPECT_FALSE(reader.next());
    EXPECT_TRUE(reader.has_ended());
}

TEST(GpuRota, SharesOnlyGpusOfOneModel) {
    const auto gpu = [](int index, const char* name) { return Gpu{index, name, "", "", 0, ""}; };
    EXPECT_EQ(gpus_like_the_first({gpu(0, "H100"), gpu(1, "T400"), gpu(2, "H100")}),
              (std::vector{0, 2}));
    EXPECT_TRUE(gpus_like_the_first({}).empty());
}

/// The devices that tasks get, if each starts while those before it are going on.
std::vector<std::string> devices_for(const std::vector<int>& gpus,
                                     const std::vector<std::string>& asked) {
    std::vector<std::string> given;
    std::function<void()> start_next;
    GpuRota rota(gpus, [&](const Task& task, Progress&) -> ToolResult {
        given.push_back(task.request.check.device);
        if (given.size() < asked.size()) start_next();
        throw Interrupted{};
    });
    start_next = [&] {
        Task task;
        task.request.check.device = asked[given.size()];
        Progress quiet;
        rota.perform(task, quiet);
    };
    EXPECT_THROW(start_next(), Interrupted);
    const std::vector<std::string> at_first = std::exchange(given, {});
    EXPECT_THROW(start_next(), Interrupted);
    EXPECT_EQ(given, at_first) << "interrupted tasks still count";
    return given;
}

TEST(GpuRota, SendsATaskToTheLeastBusyGpu) {
    using Devices = std::vector<std::string>;
    EXPECT_EQ(devices_for({0, 1, 3}, {"cuda:1", "auto", "cpu", "cuda", "cuda:2", "auto"}),
              (Devices{"cuda:1", "cuda:0", "cpu", "cuda:3", "cuda:2", "cuda:0"}));
    EXPECT_EQ(devices_for({0}, {"auto", "auto"}), (Devices{"auto", "auto"}));
}

}  // namespace
}  // namespace warpjudge
