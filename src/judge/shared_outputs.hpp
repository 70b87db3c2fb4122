#pragma once

#include <map>
#include <mutex>

#include "protocol/oracle.hpp"

namespace warpjudge {

/// The reference's outputs, for verdicts on one problem and seed that are under way together. They
/// lie in the host's memory, and only oracles get them. Safe to use from several threads.
class SharedOutputs {
  public:
    /// One verdict's place in its group. The outputs go with the last member.
    class Member {
      public:
        Member(SharedOutputs& all, std::string group);
        Member(const Member&) = delete;
        ~Member();

        /// Whether another verdict is under way, or has left outputs.
        bool has_company() const;
        std::optional<std::pair<Expected, Parcel>> find(const std::string& call) const;

        /// Does nothing once all groups together hold too much.
        void keep(const std::string& call, const Expected& expected, const Parcel& output);

      private:
        SharedOutputs& all_;
        std::string group_;
    };

  private:
    struct Group {
        size_t members = 0;
        std::map<std::string, std::pair<Expected, Parcel>> outputs;
    };

    std::mutex mutex_;
    std::map<std::string, Group> groups_;
};

}  // namespace warpjudge
