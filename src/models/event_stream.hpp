#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

/// Splits server-sent events, in whatever pieces they arrive. It keeps only their data, since
/// every model API names an event there too.
class EventStream {
  public:
    /// The data of each event that these bytes complete.
    std::vector<std::string> feed(std::string_view bytes);

  private:
    void end_line(std::vector<std::string>& events);

    std::string line_;
    std::string data_;
    bool after_carriage_return_ = false;
};

}  // namespace warpjudge
