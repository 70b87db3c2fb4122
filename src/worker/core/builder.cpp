// A builder asks PyTorch's own extension builder, so that the judge never guesses at its commands.

#include "worker/core/python.hpp"
#include "worker/core/roles.hpp"
#include "worker/core/server.hpp"

namespace warpjudge {

void serve_as_builder(Channel& channel) {
    Server server(channel);
    server.on<Compile>([](const Compile& request) {
        const python::Object extensions = python::import("warpjudge._worker.extensions");
        return extensions.attr("build")(request.extension, request.folder).as<Compiled>();
    });
    server.run();
}

}  // namespace warpjudge
