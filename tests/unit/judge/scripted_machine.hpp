#pragma once

// A machine whose workers are scripts. By default they play a right kernel on a plain problem, and
// a test replaces the answers that it is about.

#include <fcntl.h>
#include <gtest/gtest.h>

#include "judge/judge.hpp"
#include "protocol/contestant.hpp"
#include "protocol/profile.hpp"

namespace warpjudge {

class ScriptedMachine final : public Machine {
  public:
    /// What a worker was asked. "freeze" stands for being frozen.
    struct Event {
        Role role;
        std::string op;
    };

    ScriptedMachine() {
        answer<DescribeSoftware>([](const auto&) {
            return Software{.python = "3",
                            .torch = "2",
                            .torch_folder = "",
                            .torch_cuda = "13",
                            .triton = {},
                            .missing_languages = {"tilelang"}};
        });
        answer<StudyReference>([this](const auto&) { return traits; });
        answer<StudyFamily>([](const auto&) { return FamilyReport{.runs = true}; });
        answer<DrawInputs>([](const auto&) {
            Drawn drawn;
            drawn.parcel.values.emplace_back().continuous = true;
            return drawn;
        });
        answer<Unload>([](const auto&) { return Unloaded{true}; });
        answer<FindOwnCode>([](const auto&) { return Authorship{OwnCode::seen, {}}; });
        answer<MeasureCeilings>([](const auto&) {
            return Ceilings{{{0, 1e12}}, {}, 1e-3, 1e-3, 1e-3};
        });
        answer<TimeBlock>([](const TimeBlock& block) {
            return BlockTimes{std::vector(block.calls.size(), 2e-3)};
        });
        answer<TraceCalls>([](const auto&) {
            return Traced{{{{.name = "kernel", .count = 1}}, 0}, {}};
        });
        answer_plainly<FindPythonFolders, AwaitReady, Seal, LoadModel, DropInputs, TakeInputs,
                       Expect, RunTrial, Compare, FindOverwritten, Perturb, RenewModel,
                       RestoreModel, FindIdleInputs, ProbeLowBits, FetchTimedOutput, StartTracing,
                       CountLeastWork, MeasureMemory, WatchConduct, ReadCounters, ReleaseMemory,
                       RunForBuilds, FindShortage, EndTiming, ListWorkloads, StopTracing,
                       MatchParameters>();
    }

    /// The script returns the reply, or throws Connection::Lost. It holds for every role, unless
    /// one is given.
    template <class Question, class Script>
    void answer(const Script& script, std::optional<Role> role = std::nullopt) {
        scripts_[{role, Question::op}] = [script](const Message& question) {
            typename Question::Reply reply = script(decode<Question>(question));
            if constexpr (requires { reply.parcel; })
                reply.parcel.memory = std::make_shared<Fd>(open("/dev/null", O_RDONLY));
            return encode(reply_op, reply);
        };
    }

    /// Makes the question fail whenever `when` holds, and leaves the other answers as they were.
    template <class Question, class When>
    void fail(Role role, const Failure& failure, const When& when) {
        const Script usual = scripts_.at({std::nullopt, Question::op});
        scripts_[{role, Question::op}] = [=](const Message& question) {
            if (when(decode<Question>(question))) throw Connection::Lost{failure};
            return usual(question);
        };
    }

    template <class Question>
    void fail(Role role, const Failure& failure, size_t times = SIZE_MAX) {
        const auto count = std::make_shared<size_t>(0);
        fail<Question>(role, failure, [=](const Question&) { return (*count)++ < times; });
    }

    std::vector<Event> events() {
        const std::lock_guard lock(mutex_);
        return events_;
    }

    size_t count(Role role, std::string_view op) {
        return std::ranges::count_if(
            events(), [&](const Event& event) { return event.role == role && event.op == op; });
    }

    GpuSurvey gpus() override { return {all_gpus, "there is none", std::nullopt}; }

    std::unique_ptr<Connection> start_zygote() override {
        return std::make_unique<ScriptedConnection>(*this, Role::zygote);
    }

    std::unique_ptr<Connection> fork(Fork request, const AskZygote& /*ask*/) override {
        return std::make_unique<ScriptedConnection>(*this, request.role);
    }

    Traits traits{
        .repeatable = true, .renewable = true, .takes_salt = true, .has_measurable_noise = true};
    std::vector<Gpu> all_gpus;

  private:
    using Script = std::function<Message(const Message&)>;

    class ScriptedConnection final : public Connection {
      public:
        ScriptedConnection(ScriptedMachine& machine, Role role) : machine_(machine), role_(role) {}

        void send(const Message& message) override { question_ = message; }
        std::optional<Message> receive(Budget& /*budget*/, double /*patience_s*/) override {
            return machine_.reply_to(role_, question_);
        }
        void freeze() override { machine_.note({role_, "freeze"}); }
        void kill() override {}
        bool is_alive() override { return true; }
        std::string output_tail() const override { return ""; }

      private:
        ScriptedMachine& machine_;
        Role role_;
        Message question_;
    };

    template <class... Questions>
    void answer_plainly() {
        (answer<Questions>([](const auto&) { return typename Questions::Reply{}; }), ...);
    }

    void note(Event event) {
        const std::lock_guard lock(mutex_);
        events_.push_back(std::move(event));
    }

    Message reply_to(Role role, const Message& question) {
        note({role, question.op});
        const auto own = scripts_.find({role, question.op});
        return (own != scripts_.end() ? own->second
                                      : scripts_.at({std::nullopt, question.op}))(question);
    }

    std::map<std::pair<std::optional<Role>, std::string>, Script> scripts_;
    std::mutex mutex_;
    std::vector<Event> events_;
};

/// Judges two made-up files on a scripted machine.
class Scripted : public testing::Test {
  protected:
    using Words = std::vector<std::string>;

    void SetUp() override {
        // Each test has another problem, so that none finds an audit in the cache.
        const auto* test = testing::UnitTest::GetInstance()->current_test_info();
        write_file(folder.path() / "problem.py",
                   fmt::format("# {} {}\n", test->name(), folder.path().string()));
        write_file(folder.path() / "kernel.py", "# a kernel\n");
        options.problem_path = folder.path() / "problem.py";
        options.candidate_path = folder.path() / "kernel.py";
        options.timing_budget_s = 0.01;
        options.no_timing = true;
    }

    Verdict check() {
        return Judge({.jobs = 1, .keep_warm = false, .machine = machine}).check(options, quiet);
    }

    Judgement profile() {
        options.no_timing = false;
        Request request = read_request(options);
        request.profile.emplace();
        return Judge({.jobs = 1, .keep_warm = false, .machine = machine}).judge(request, quiet);
    }

    void add_gpu() {
        machine.all_gpus = {{0, "Scripted", "scripted", "9.0", uint64_t{80} << 30, "0"}};
    }

    /// Each has a new candidate's process, which is asked as it starts and again as it is taken.
    size_t attempts() { return machine.count(Role::candidate, AwaitReady::op) / 2; }

    static Words stages_of(const Verdict& verdict) {
        Words names;
        for (const StageTime& stage : verdict.stages) names.push_back(stage.name);
        return names;
    }

    static Comparison mismatch() {
        Comparison comparison;
        comparison.mismatch = "the output has another shape";
        return comparison;
    }

    ScratchFolder folder{fs::temp_directory_path() / "warpjudge-tests"};
    ScriptedMachine machine;
    CheckOptions options;
    Progress quiet;
};

}  // namespace warpjudge
