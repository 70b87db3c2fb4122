#include "fixture.hpp"
#include "scores/run.hpp"
#include "sweep/sweep_plan.hpp"

namespace warpjudge::sweep {
namespace {

class PricedSweep : public InFolder {
  protected:
    PricedSweep() { put("problems/1_a.py"); }

    Plan plan_with(const std::string& prices, const char* model = "org/m") const {
        const std::string text =
            fmt::format("problems = 'problems'\n[[models]]\nname = '{}'\n{}", model, prices);
        return plan_sweep(read_sweep_file(put("run.toml", text)));
    }
};

TEST_F(PricedSweep, PricesMayChangeUnderWorkThatIsDone) {
    const Plan first = plan_with("");
    open_run_folder(first);
    {
        EpisodeFile record = opened_record(first, 0);
        Reply reply;
        reply.tokens = {
            .input = 3'000'000, .cached_input = 1'000'000, .output = 500'000, .reasoning = 7};
        record.add_reply("", reply);
        end_as(record, "wrong");
    }
    const auto cost_after = [&](const Plan& plan) {
        open_run_folder(plan);
        return read_run(plan.folder).episodes.at(0).expenses.cost();
    };
    EXPECT_EQ(cost_after(first), std::nullopt);
    EXPECT_EQ(cost_after(plan_with("prices = {input = 2, output = 10}")), 3 * 2 + 5);
    EXPECT_EQ(cost_after(plan_with("prices = {input = 2, cached_input = 0.25, output = 0}")), 4.25);
    EXPECT_EQ(cost_after(plan_with("", "another")), 4.25) << "it has left the plan";
    EXPECT_EQ(cost_after(first), std::nullopt);
}

TEST_F(PricedSweep, BadPricesAreNamedWithTheirLine) {
    for (const auto& [prices, complaint] : std::map<std::string, std::string>{
             {"3", "must be a table"},
             {"{}", "need `input`"},
             {"{input = 1}", "need `output`"},
             {"{input = -1, output = 1}", "need a number from 0 to 1000000 for `input`"},
             {"{input = 1, output = '$2'}", "need a number from 0 to 1000000 for `output`"},
             {"{input = 1, output = inf}", ""},
             {"{input = 1, output = 1, cached = 1}", "have no `cached`"}}) {
        EXPECT_HOLDS(refusal_of([&] { plan_with("prices = " + prices); }),
                     "run.toml:4: `models.prices` " + complaint);
    }
}

}  // namespace
}  // namespace warpjudge::sweep
