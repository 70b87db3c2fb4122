#pragma once

// Stands in for <torch/all.h> on the light rung. Code that needs more of it than lean.hpp has does
// not compile, and goes to the next rung.
