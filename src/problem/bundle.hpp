#pragma once

// A problem or a solution that is a folder, or JSON, is packed into one text when it is read. So it
// travels to workers, into episodes and to a service just as a Python file does:
//
//     {"warpjudge_bundle": 1, "format": "...", "files": [{"path": ..., "text": ...}],
//      "statement": "...", "details": ...}

#include "base/files.hpp"
#include "protocol/messages.hpp"

namespace warpjudge {

struct Bundle {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    struct File {
        std::string path;
        std::string text;
    };

    std::string format;       ///< names the workers' adapter
    std::vector<File> files;  ///< its code; lines are counted on from one to the next
    std::string statement;    ///< of a problem, for a model: what to compute, and what to define
    OrderedJson details;      ///< for its adapter

    std::string to_text() const;
};

/// Empty for a Python file. Throws Rejection if it is damaged, or from a later warpjudge.
std::optional<Bundle> bundle_in(const Source& source);

/// A bundle's first file, or else the source itself.
Source main_file_of(const Source& source);

}  // namespace warpjudge
