#include "serve/service.hpp"

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "base/text.hpp"
#include "stand_in_judge.hpp"

namespace warpjudge {
namespace {

/// While it lives, this process can write to no file.
class FullDisk {
  public:
    FullDisk() {
        std::signal(SIGXFSZ, SIG_IGN);
        getrlimit(RLIMIT_FSIZE, &usual_);
        const rlimit nothing{0, usual_.rlim_max};
        setrlimit(RLIMIT_FSIZE, &nothing);
    }
    FullDisk(const FullDisk&) = delete;
    ~FullDisk() { setrlimit(RLIMIT_FSIZE, &usual_); }

  private:
    rlimit usual_{};
};

class ServiceTest : public testing::Test {
  protected:
    struct Got : HttpReply {
        Json json;

        std::string error() const { return std::to_string(status) + " " + dump(json["error"]); }
        std::string job_path() const { return "/v1/jobs/" + json["id"].get<std::string>(); }
    };

    void SetUp() override { open({.jobs = 1, .queue = 2}); }

    void open(const ServiceLimits& limits, const Retention& retention = {},
              TaskRules rules = TaskRules()) {
        service.reset();  // which leaves in the store what a killed one would
        service.emplace(Access("localhost", std::nullopt), std::move(rules), limits,
                        JobStore(state.path(), retention), judge.performer(), [] {});
    }

    HttpTicket send(const std::string& method, const std::string& path, const Json& body = {},
                    const HttpFields& query = {}) {
        HttpFields headers{{"host", "localhost"}, {"content-type", "application/json"}};
        if (key) headers["idempotency-key"] = *key;
        service->take(++last_ticket, {method, path, query, headers,
                                      body.is_string() ? body.get<std::string>() : dump(body)});
        return last_ticket;
    }

    bool is_answered(HttpTicket ticket) {
        for (Service::Answer& answer : service->due_answers())
            EXPECT_TRUE(answers.emplace(answer.ticket, std::move(answer.reply)).second);
        return answers.contains(ticket);
    }

    Got answer_to(HttpTicket ticket) {
        await([&] { return is_answered(ticket); });
        return {answers[ticket], Json::parse(answers[ticket].body, nullptr, false)};
    }

    Got ask(const std::string& method, const std::string& path, const Json& body = {},
            const HttpFields& query = {}) {
        return answer_to(send(method, path, body, query));
    }

    static Json order(const std::string& kernel, const Json& more = Json::object()) {
        Json body{{"problem_code", "p"}, {"kernel_code", kernel}};
        body.update(more);
        return body;
    }

    Got submit(const std::string& kernel) {
        return ask("POST", "/v1/verdicts", order(kernel), {{"wait", "0"}});
    }

    const ScratchFolder state{fs::temp_directory_path() / "warpjudge-service-tests"};
    std::optional<std::string> key;
    StandInJudge judge;
    std::optional<Service> service;
    HttpTicket last_ticket = 0;
    std::map<HttpTicket, HttpReply> answers;
};

TEST_F(ServiceTest, FollowsAJobByItsId) {
    const Got started = submit("hang");
    EXPECT_EQ(started.status, 202);
    await([&] { return judge.hanging == 1; });
    const Got running = ask("GET", started.job_path(), {}, {{"wait", "0.01"}});
    EXPECT_EQ(running.status, 202);
    EXPECT_EQ(running.json["state"], "running");
    EXPECT_EQ(running.json["stage"], "check");
    EXPECT_EQ(running.json["result"], nullptr);

    const HttpTicket waiting = send("GET", started.job_path(), {}, {{"wait", "inf"}});
    EXPECT_FALSE(is_answered(waiting));
    judge.released = true;
    const Got done = answer_to(waiting);
    EXPECT_EQ(done.status, 200);
    EXPECT_EQ(done.json["result"]["candidate"]["path"], "hang");
    EXPECT_EQ(ask("DELETE", started.job_path()).json, done.json);
}

TEST_F(ServiceTest, RefusesJobsUntilCancellingMakesRoom) {
    const Got running = submit("hang");
    const Got queued = submit("hang");
    const HttpTicket last = send("POST", "/v1/verdicts", order("last"));
    await([&] { return judge.hanging == 1; });
    const Got refused = submit("k");
    EXPECT_EQ(refused.status, 429);
    EXPECT_EQ(refused.headers.at("Retry-After"), "1");
    EXPECT_EQ(ask("GET", "/health").json["queued"], 2);

    EXPECT_EQ(ask("DELETE", queued.job_path()).json["state"], "cancelled");
    EXPECT_EQ(submit("k").status, 202);
    EXPECT_EQ(ask("DELETE", running.job_path()).json["state"], "cancelled");
    EXPECT_EQ(answer_to(last).json["result"]["candidate"]["path"], "last");
    EXPECT_EQ(judge.hanging, 1);
    EXPECT_EQ(judge.interrupted, 1);
}

TEST_F(ServiceTest, HangingUpCancelsOnlyWhatTheRequestStarted) {
    const Got job = submit("hang");
    service->hang_up(send("GET", job.job_path(), {}, {{"wait", "60"}}));
    service->hang_up(send("POST", "/v1/batches", {{"requests", {order("a"), order("b")}}}));
    await([&] { return judge.hanging == 1; });
    const Json health = ask("GET", "/health").json;
    EXPECT_EQ(health["running"], 1);
    EXPECT_EQ(health["queued"], 0);
}

TEST_F(ServiceTest, ABatchKeepsItsOrderAndSharesItsMembers) {
    const Json requests{{{"kernel_code", "a"}},
                        {{"kernel_code", "broken"}, {"problem_code", "own"}},
                        {{"kernel_code", "c"}, {"group", "other"}}};
    const Json jobs =
        ask("POST", "/v1/batches", {{"problem_code", "p"}, {"group", "g"}, {"requests", requests}})
            .json["jobs"];
    ASSERT_EQ(jobs.size(), 3);
    EXPECT_EQ(jobs[0]["result"]["problem"]["path"], "p");
    EXPECT_EQ(jobs[1]["result"]["problem"]["path"], "own");
    EXPECT_EQ(jobs[1]["result"]["status"], "crashed");
    EXPECT_EQ(jobs[2]["result"]["candidate"]["path"], "c");
    EXPECT_EQ(jobs[0]["result"]["seed"], jobs[1]["result"]["seed"]);
    EXPECT_NE(jobs[0]["result"]["seed"], jobs[2]["result"]["seed"]);
}

TEST_F(ServiceTest, ABatchIsTakenWholeOrNotAtAll) {
    const auto post = [&](const Json& requests) {
        return ask("POST", "/v1/batches", {{"requests", requests}});
    };
    const Json k = order("k");
    submit("hang");
    await([&] { return judge.hanging == 1; });
    EXPECT_EQ(post({k, k, k}).status, 429);
    EXPECT_EQ(post({k, k, k, k}).status, 413);
    EXPECT_TRUE(contains(post({k, {{"kernel_code", "k"}}}).error(), "requests[1]: problem_code"));
    EXPECT_EQ(ask("GET", "/health").json["queued"], 0);
    EXPECT_EQ(post(Json::array()).json["jobs"], Json::array());
}

// With a parse or a merge in quadratic time, this would take hours.
TEST_F(ServiceTest, RefusesAHugeObjectWhereverItStands) {
    std::string huge = R"({"first":0)";
    for (int i = 0; i < 200'000; ++i) huge += ",\"" + std::to_string(i) + "\":0";
    huge += "}";
    for (const std::string& body : {R"({"requests":[)" + huge + "]}",
                                    R"({"options":{},"requests":[{"options":)" + huge + "}]}"})
        EXPECT_TRUE(contains(ask("POST", "/v1/batches", body).error(), "'first' is not allowed"));
    const std::string nested =
        R"({"options":{"seed":{}},"requests":[{"options":{"seed":)" + huge + "}}]}";
    EXPECT_TRUE(contains(ask("POST", "/v1/batches", nested).error(), "seed must be a number"));
    const Json long_group{{"group", std::string(100'000, 'g')}, {"requests", {order("k")}}};
    EXPECT_TRUE(contains(ask("POST", "/v1/batches", long_group).error(), "at most 64 KiB"));
}

TEST(OutsideJson, IsReadAsTheLibraryReadsIt) {
    for (const char* text :
         {R"({"z":1,"a":[-2,2.5,18446744073709551615,{"b":null,"a":[]}],"z":{"y":"\u00e9"},"":{}})",
          "[[],[true,false]]", R"("text")", "null"})
        EXPECT_EQ(dump(parse_shallow_json(text).value()), dump(OrderedJson::parse(text)));
    for (const char* text : {"", "{} {}", R"({"a"})", "[1e999]", "[1,]"})
        EXPECT_FALSE(parse_shallow_json(text)) << text;
    EXPECT_TRUE(parse_shallow_json(R"([{"a":"[["}])", nullptr, 2));
    EXPECT_FALSE(parse_shallow_json(R"([{"a":[]}])", nullptr, 2));
}

TEST_F(ServiceTest, NamesWhatIsWrongWithARequest) {
    const std::vector<std::pair<Json, std::string>> cases{
        {"{\"kernel_code\": ", "not JSON"},
        {std::string(100, '[') + std::string(100, ']'), "nests"},
        {Json::array({1}), "Expected a JSON object"},
        {{{"kernel_code", "k"}}, "problem_code is missing"},
        {order("k", {{"kernel_code", 7}}), "kernel_code must be a string"},
        {order("k", {{"problem_path", "p.py"}}), "'problem_path' is not allowed"},
        {order("k", {{"options", {{"save_failure", "out"}}}}), "'save_failure' is not allowed"},
        {order("k", {{"options", {{"timeout", {1, 2}}}}}), "timeout must be a number"},
        {order("k", {{"group", 3}}), "group must be a string"},
    };
    for (const auto& [body, words] : cases) {
        const std::string error = ask("POST", "/v1/verdicts", body).error();
        EXPECT_TRUE(error.starts_with("400") && contains(error, words)) << error;
    }
    for (const char* wait : {"-1", "nan", "soon", ""})
        EXPECT_EQ(ask("POST", "/v1/verdicts", order("k"), {{"wait", wait}}).status, 400) << wait;
    EXPECT_EQ(ask("GET", "/v1/verdicts").headers.at("Allow"), "POST");
    EXPECT_EQ(ask("POST", "/v1/tools/guess").status, 404);
    EXPECT_EQ(ask("GET", "/v1/jobs/0").json["error"]["code"], "no_job");
}

TEST_F(ServiceTest, AnswersMangledBodiesWithoutFailing) {
    open({.jobs = 1, .queue = 8});
    const Json batch{{"options", {{"trials", 1}}}, {"requests", {order("k", {{"options", {}}})}}};
    const std::vector<Json> values{nullptr, 1, "x", Json::array({1}), Json::object(), true};
    const std::vector<std::string> places{"/options",
                                          "/options/trials",
                                          "/group",
                                          "/problem_code",
                                          "/requests",
                                          "/requests/0",
                                          "/requests/0/options",
                                          "/requests/0/kernel_code",
                                          "/requests/0/group"};
    std::mt19937 random(7);
    for (int i = 0; i < 300; ++i) {
        Json body = batch;
        for (auto place = places.rbegin(); place != places.rend(); ++place) {
            if (random() % 5 == 0)
                body[Json::json_pointer(*place)] = values[random() % values.size()];
        }
        const Got got = ask("POST", "/v1/batches", body);
        EXPECT_TRUE(got.status == 200 || got.status == 400) << body << got.body;
    }
}

TEST(TaskRules, AServerKeepsToItsDevice) {
    const auto device = [](const char* own, const char* asked) -> std::string {
        TaskRules rules;
        rules.defaults.device = own;
        try {
            const OrderedJson arguments{{"options", {{"device", asked}}}};
            return read_task(find_tool("get_gpu_specs"), arguments, rules).request.check.device;
        } catch (const BadArguments&) {
            return "refused";
        }
    };
    EXPECT_EQ(device("auto", "cuda:3"), "cuda:3");
    EXPECT_EQ(device("cuda:1", "auto"), "cuda:1");
    EXPECT_EQ(device("cuda:1", "cuda"), "cuda:1");
    EXPECT_EQ(device("cuda:1", "cpu"), "cpu");
    EXPECT_EQ(device("cuda:1", "cuda:0"), "refused");
    EXPECT_EQ(device("cpu", "cuda"), "refused");
    EXPECT_EQ(device("auto", "tpu"), "refused");
}

TEST_F(ServiceTest, ForgetsTheOldestResults) {
    const auto kept_of_three = [&](const Retention& retention) {
        open({.jobs = 1}, retention);
        std::vector<Got> jobs(3);
        for (Got& job : jobs) job = ask("POST", "/v1/verdicts", order(std::string(10'000, 'k')));
        std::string kept;
        for (const Got& job : jobs) {
            EXPECT_EQ(job.json["result"]["status"], "accepted");  // whoever waits, gets it
            kept += ask("GET", job.job_path()).status == 200 ? "y" : "n";
        }
        return kept;
    };
    EXPECT_EQ(kept_of_three({}), "yyy");
    EXPECT_EQ(kept_of_three({.jobs = 2}), "nyy");
    EXPECT_EQ(kept_of_three({.result_bytes = 15'000}), "nny");
    EXPECT_EQ(kept_of_three({.age_s = 0}), "nnn");
}

TEST_F(ServiceTest, GoesOnAfterARestartWithTheSameIdsResultsAndSeeds) {
    const Json requests{{{"kernel_code", "a"}}, {{"kernel_code", "hang"}}, {{"kernel_code", "c"}}};
    const Json batch{{"problem_code", "p"}, {"group", "g"}, {"requests", requests}};
    const Json jobs = ask("POST", "/v1/batches", batch, {{"wait", "0"}}).json["jobs"];
    const auto fetch = [&](size_t i, const char* wait) {
        return ask("GET", "/v1/jobs/" + jobs[i]["id"].get<std::string>(), {}, {{"wait", wait}})
            .json;
    };
    const Json first = fetch(0, "inf");
    await([&] { return judge.hanging == 1; });

    open({.jobs = 1});
    EXPECT_EQ(fetch(0, "0"), first);
    EXPECT_EQ(fetch(2, "0")["state"], "queued");
    judge.released = true;
    EXPECT_EQ(fetch(2, "inf")["result"]["candidate"]["path"], "c");
    EXPECT_EQ(fetch(1, "0")["result"]["problem"]["path"], "p");
    EXPECT_EQ(fetch(1, "0")["result"]["seed"], first["result"]["seed"]);
    EXPECT_EQ(ask("POST", "/v1/verdicts", order("k", {{"group", "g"}})).json["result"]["seed"],
              first["result"]["seed"]);
}

TEST_F(ServiceTest, ACancelledJobStaysSoAfterARestart) {
    const Got job = submit("hang");
    ask("DELETE", job.job_path());
    open({.jobs = 1});
    EXPECT_EQ(ask("GET", job.job_path()).json["state"], "cancelled");
}

TEST_F(ServiceTest, JudgesARequestWithAKeyOnce) {
    key = "step-7";
    service->hang_up(send("POST", "/v1/verdicts", order("hang")));
    await([&] { return judge.hanging == 1; });
    key = "\"step-7\"";
    EXPECT_EQ(submit("hang").json["id"], "step-7");
    EXPECT_EQ(submit("other").json["error"]["code"], "key_reused");
    judge.released = true;
    const Json done = ask("POST", "/v1/verdicts", order("hang")).json;
    EXPECT_EQ(done["state"], "done");

    open({.jobs = 1});
    service->drain();
    EXPECT_EQ(submit("hang").json, done);
    EXPECT_EQ(judge.hanging, 1);
    for (const std::string& unfit : {std::string(), std::string("a.0"), std::string(129, 'k')}) {
        key = unfit;
        EXPECT_TRUE(contains(submit("k").error(), "Idempotency-Key takes"));
    }
}

TEST_F(ServiceTest, BlamesItselfForJobsThatItCannotGoOnWith) {
    const Got stopping = submit("hang");
    const Got slow =
        ask("POST", "/v1/verdicts", order("k", {{"options", {{"timeout", 60}}}}), {{"wait", "0"}});
    TaskRules hasty;
    hasty.defaults.timeout_s = 30;
    for (int starts = 1; starts <= 5; ++starts) {
        await([&] { return judge.hanging == starts; });
        open({.jobs = 1}, {}, hasty);
    }
    for (const auto& [job, words] :
         {std::pair{stopping, "stopped 5 times"}, {slow, "at most 30"}}) {
        const Json verdict = ask("GET", job.job_path()).json["result"];
        EXPECT_EQ(verdict["status"], "judge_error");
        EXPECT_TRUE(contains(dump(verdict["findings"]), words)) << verdict;
    }
}

TEST_F(ServiceTest, RefusesJobsButKeepsResultsWhileTheDiskIsFull) {
    const Got job = submit("hang");
    await([&] { return judge.hanging == 1; });
    {
        const FullDisk full;
        EXPECT_EQ(submit("k").json["error"]["code"], "store_failed");
        judge.released = true;
        EXPECT_EQ(ask("GET", job.job_path(), {}, {{"wait", "inf"}}).json["state"], "done");
        EXPECT_EQ(ask("GET", job.job_path()).json["state"], "done");
    }
    EXPECT_EQ(ask("POST", "/v1/verdicts", order("k")).status, 200);
    open({.jobs = 1});
    EXPECT_EQ(ask("GET", job.job_path()).json["state"], "done");
    EXPECT_EQ(judge.hanging, 1);
}

TEST_F(ServiceTest, DrainsOnceResultsAreCollected) {
    const Got job = submit("hang");
    const HttpTicket waiting = send("POST", "/v1/verdicts", order("queued"));
    service->drain();
    EXPECT_EQ(submit("k").json["error"]["code"], "draining");
    EXPECT_EQ(ask("GET", "/health").status, 503);
    EXPECT_FALSE(service->has_drained());
    judge.released = true;
    EXPECT_EQ(answer_to(waiting).json["state"], "done");
    EXPECT_EQ(ask("GET", job.job_path()).json["state"], "done");
    EXPECT_TRUE(service->has_drained());
}

TEST_F(ServiceTest, CountsWhatItDid) {
    ask("POST", "/v1/verdicts", order("k"));
    ask("POST", "/v1/tools/run_correctness", order("broken"));
    ask("DELETE", submit("hang").job_path());
    const std::string text = ask("GET", "/metrics").body;
    for (const char* line :
         {R"(jobs_total{kind="verdict",status="accepted"} 1)",
          R"(jobs_total{kind="verdict",status="cancelled"} 1)",
          R"(jobs_total{kind="run_correctness",status="crashed"} 1)",
          R"(http_responses_total{code="200"} 3)", R"(job_running_seconds_bucket{le="300"} 2)",
          "job_queued_seconds_count 2", "jobs_running 0", "jobs_capacity 3"})
        EXPECT_TRUE(contains(text, std::string("\nwarpjudge_") + line + "\n")) << line << text;
}

}  // namespace
}  // namespace warpjudge
