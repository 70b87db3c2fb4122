#pragma once

#include <cstdint>
#include <string>

namespace warpjudge {

/// Each has one row for every thread.
enum class Track : uint8_t { verdicts, gpu, workers };

/// Something that lasts as long as this object, on the timeline that $WARPJUDGE_TIMELINE names.
/// That is a file in Chrome's trace format, which any number of processes may add to. Throws if it
/// cannot be opened.
class Span {
  public:
    Span(Track track, std::string name, std::string detail = "");
    Span(const Span&) = delete;
    ~Span();

  private:
    Track track_;
    std::string name_;
    std::string detail_;
    int64_t start_us_;
};

}  // namespace warpjudge
