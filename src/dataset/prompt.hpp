#pragma once

#include "doctor/survey.hpp"

namespace warpjudge::dataset {

/// Words problems as an episode does, for a model that has one reply and no tools.
class Prompter {
  public:
    /// Describes `device` on this machine, unless `hardware` describes another. Nothing is judged
    /// here, so the backend need not be installed. Throws Rejection.
    Prompter(const std::optional<std::string>& backend, std::optional<std::string> hardware,
             const std::string& device);

    const std::string& backend() const { return backend_; }

    /// The system's and the user's.
    OrderedJson messages_for(const Source& problem, const CheckOptions& check) const;

  private:
    std::optional<std::string> hardware_;
    Survey survey_;
    std::string backend_;
};

}  // namespace warpjudge::dataset
