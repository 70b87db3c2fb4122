# vrank builds alone, or as a subdirectory of a larger project.
cmake_minimum_required(VERSION 3.25)
project(vrank VERSION 0.1.0 LANGUAGES CXX)
