// Precompiled for the full rung: what the stock build includes.

#include <torch/extension.h>

#pragma warpjudge instantiate
