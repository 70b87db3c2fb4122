cmake_minimum_required(VERSION 3.25)
project(vrank_example LANGUAGES CXX)

find_package(vrank 0.1 REQUIRED)

add_executable(federated_average federated_average.cpp)
target_link_libraries(federated_average PRIVATE vrank::vrank)
