// Keeps to the calls that cpp-httplib 0.11 (Debian 12) and 0.14 (Ubuntu 24.04) share.
#include "viewer/server/server.h"

#include <httplib.h>

#include <algorithm>
#include "formats/words.h"

namespace d4r::viewer {
namespace {

constexpr const char* loopback = "127.0.0.1";
constexpr const char* plain_text = "text/plain; charset=utf-8";

// A web site can point its own name at 127.0.0.1, and would then be allowed to read the answers; but its requests
// carry that name. Any port will do, since ssh may forward another.
bool names_loopback(std::string_view given) {
    std::string host = words::lower_case(given);
    const std::size_t colon = host.find_last_not_of("0123456789");
    if (colon != std::string::npos && host[colon] == ':') {
        host.resize(colon);
    }
    return host == loopback || host == "localhost" || host == "[::1]";
}

// Given as a provider, the body escapes the library's compression, which only costs time on loopback.
void reply(httplib::Response& response, int status, const char* type, std::string body) {
    response.status = status;
    if (body.empty()) {
        return;
    }
    const auto shared = std::make_shared<std::string>(std::move(body));
    response.set_content_provider(shared->size(), type, [shared](std::size_t offset, std::size_t length, auto& sink) {
        return sink.write(shared->data() + offset, length);
    });
}

void answer(const Browser& browser, const httplib::Request& request, httplib::Response& response) {
    constexpr std::string_view item_prefix = "/data/";
    if (request.get_header_value_count("Host") != 1 || !names_loopback(request.get_header_value("Host"))) {
        return reply(response, 403, plain_text, "d4r-view answers only to 127.0.0.1 and localhost.");
    }
    if (request.method != "GET" && request.method != "HEAD") {
        response.set_header("Allow", "GET, HEAD");
        return reply(response, 405, plain_text, "d4r-view changes nothing.");
    }
    if (request.path == "/") {
        return reply(response, 200, "text/html; charset=utf-8", browser.page());
    }
    try {
        auto item = request.path.starts_with(item_prefix) ? browser.item(request.path.substr(item_prefix.size()))
                                                          : std::nullopt;
        if (item) {
            return reply(response, 200, "application/octet-stream", std::move(*item));
        }
        reply(response, 404, plain_text, "The open archives have no such item.");
    } catch (const std::exception& error) {
        reply(response, 422, plain_text, error.what());
    }
}

}  // namespace

void serve(const Browser& browser, unsigned port, const std::function<void(unsigned)>& ready) {
    httplib::Server server;
    // The library's default is SO_REUSEPORT, under which two servers would share a port and mix their archives.
    server.set_socket_options([](int socket) {
        const int on = 1;
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server.set_tcp_nodelay(true);
    server.set_default_headers({{"Cache-Control", "no-store"},
                                {"Cross-Origin-Resource-Policy", "same-origin"},
                                {"X-Content-Type-Options", "nosniff"},
                                {"X-Frame-Options", "DENY"}});
    server.set_pre_routing_handler([&browser](const httplib::Request& request, httplib::Response& response) {
        // Old versions do not check a range against the body's size, and the page asks for none.
        const_cast<httplib::Request&>(request).ranges.clear();
        answer(browser, request, response);
        return httplib::Server::HandlerResponse::Handled;
    });
    const int wanted = static_cast<int>(port);
    const int bound = port == 0                               ? server.bind_to_any_port(loopback)
                      : server.bind_to_port(loopback, wanted) ? wanted
                                                              : -1;
    if (bound < 0) {
        fail("cannot listen on {}:{}; choose another --port, or leave it out for any free one", loopback, port);
    }
    ready(bound);
    server.listen_after_bind();
    fail("stopped listening on {}:{}", loopback, bound);
}

}  // namespace d4r::viewer
