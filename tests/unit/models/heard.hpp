#pragma once

#include "models/model.hpp"

namespace warpjudge {

struct Heard : ReplyListener {
    void received(Part part, std::string_view piece) override { parts[part] += piece; }

    std::map<Part, std::string> parts;
};

}  // namespace warpjudge
