// Averages three clients' parameters, each weighted by its number of samples, and hands the average
// back to all of them.
#include <cstdio>
#include <vector>

#include <vrank/vrank.hpp>

int main() {
    std::vector<std::vector<float>> clients = {{1, 10}, {2, 20}, {4, 40}};
    const float samples[] = {100, 100, 200};

    vrank::Separate ranks{.data = {}, .layout = {.shape = {2}}};
    for (std::vector<float>& parameters : clients) ranks.data.push_back(parameters.data());
    vrank::all_reduce({vrank::Op::mean, vrank::DType::f32, ranks, {samples}},
                      vrank::Cpu{.threads = 4});

    for (const std::vector<float>& parameters : clients) {
        std::printf("%g %g\n", parameters[0], parameters[1]);
    }
}
