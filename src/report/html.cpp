#include "report/html.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <map>
#include <mustache.hpp>

namespace warpjudge {
namespace {

namespace mustache = kainjow::mustache;

struct Asset {
    Asset(const char* contents) : text(contents) {
        std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
        std::array<unsigned char, 2 * digest.size()> base64{};
        SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
        const int length = EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
        sha256_base64.assign(base64.begin(), base64.begin() + length);
    }

    std::string text;
    std::string sha256_base64;  ///< by which a Content-Security-Policy allows it
};

const Asset& asset(std::string_view name) {
    static const std::map<std::string_view, Asset> all{
#include "report_assets.inc"
    };
    return all.at(name);
}

/// U+202A to U+202E, and U+2066 to U+2069.
bool starts_with_reordering(std::string_view text) {
    const std::string_view start = text.substr(0, 3);
    return start.size() == 3 && ((start >= "\xE2\x80\xAA" && start <= "\xE2\x80\xAE") ||
                                 (start >= "\xE2\x81\xA6" && start <= "\xE2\x81\xA9"));
}

std::string escaped(const std::string& text) {
    std::string html;
    append_escaped(html, text);
    return html;
}

mustache::data data_of(const Json& view) {
    if (view.is_object()) {
        mustache::data object;
        for (const auto& [key, value] : view.get_ref<const Json::object_t&>())
            object[key] = data_of(value);
        return object;
    }
    if (view.is_array()) {
        mustache::data list(mustache::data::type::list);
        for (const Json& item : view) list.push_back(data_of(item));
        return list;
    }
    if (view.is_number()) return view.dump();
    if (view.is_string() && !view.get_ref<const std::string&>().empty())
        return view.get_ref<const std::string&>();
    return view.is_boolean() && view.get<bool>();
}

mustache::mustache& parsed_template(std::string_view name) {
    // Rendering is not const, so each thread has its own.
    thread_local std::map<std::string, mustache::mustache, std::less<>> parsed;
    if (const auto found = parsed.find(name); found != parsed.end()) return found->second;
    mustache::mustache fresh(asset(name).text);
    if (!fresh.is_valid()) throw std::logic_error(fresh.error_message());
    fresh.set_custom_escape(escaped);
    return parsed.emplace(name, std::move(fresh)).first->second;
}

}  // namespace

void append_escaped(std::string& html, std::string_view text) {
    constexpr std::string_view replacement = "\uFFFD";
    size_t copied = 0;
    const auto replace = [&](size_t at, size_t bytes, std::string_view with) {
        html.append(text.substr(copied, at - copied)).append(with);
        copied = at + bytes;
    };
    for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        if (byte > '>' && byte != 0xE2) continue;
        if (byte == '&') replace(i, 1, "&amp;");
        if (byte == '<') replace(i, 1, "&lt;");
        if (byte == '>') replace(i, 1, "&gt;");
        if (byte == '"') replace(i, 1, "&quot;");
        if (byte < ' ' && byte != '\n' && byte != '\t' && byte != '\r') replace(i, 1, replacement);
        if (byte == 0xE2 && starts_with_reordering(text.substr(i))) replace(i, 3, replacement);
    }
    html.append(text.substr(copied));
}

std::string render(std::string_view template_name, const Json& view) {
    std::string html;
    const mustache::mustache::render_handler append = [&](const std::string& part) {
        html += part;
    };
    parsed_template(template_name).render(data_of(view), append);
    return html;
}

std::string whole_page(std::string_view title, std::string body_html,
                       std::string_view script_name) {
    const Asset& style = asset("style.css");
    const Asset& script = asset(script_name);
    const std::string head = render("head.html", {{"title", title},
                                                  {"style_html", style.text},
                                                  {"style_hash", style.sha256_base64},
                                                  {"script_html", script.text},
                                                  {"script_hash", script.sha256_base64}});
    return std::move(body_html.insert(0, std::string(page_start) + head).append("</html>\n"));
}

}  // namespace warpjudge
