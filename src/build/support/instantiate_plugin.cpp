// A GCC plugin that adds `#pragma warpjudge instantiate`, used only while precompiling a header.
//
// GCC saves a precompiled header before it instantiates the templates that the header's inline
// functions use, so every file that loads it does that work again: nine tenths of its time. The
// pragma does it once, before saving, like clang's -fpch-instantiate-templates.
//
// GCC's plugin headers are seldom installed, so the little that is needed is declared here. If a
// GCC lacks any of it, the plugin does not load and the header is precompiled without it.

#include <cstring>

struct cpp_reader;
void c_register_pragma(const char* space, const char* name, void (*handler)(cpp_reader*));
void instantiate_pending_templates(int retries);

extern "C" {

extern const char** plugin_event_name;
void register_callback(const char* plugin, int event, void (*callback)(void*, void*), void* data);

int plugin_is_GPL_compatible;  // NOLINT(readability-identifier-naming): GCC asks for it

int plugin_init(void* /*arguments*/, void* /*version*/) {
    int event = 0;
    while (std::strcmp(plugin_event_name[event], "PLUGIN_PRAGMAS") != 0) ++event;
    const auto add_pragma = [](void*, void*) {
        c_register_pragma("warpjudge", "instantiate",
                          [](cpp_reader*) { instantiate_pending_templates(0); });
    };
    register_callback("instantiate_plugin", event, add_pragma, nullptr);
    return 0;
}
}
