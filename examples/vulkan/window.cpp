// Opens the window and watches for changes of its size and the request to close it.
#include "examples/vulkan/window.h"

#include <dlfcn.h>
#include <xcb/xcb.h>

#include <cstdlib>
#include <string_view>

// After XCB's header, whose types it uses.
#include <vulkan/vulkan_xcb.h>

#define XCB_CALL(name, ...) reinterpret_cast<decltype(&(name))>(xcb_symbol(#name))(__VA_ARGS__)

namespace example::vulkan {
namespace {

void* xcb_symbol(const char* name) {
    static void* const library = dlopen("libxcb.so.1", RTLD_NOW | RTLD_LOCAL);
    void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
    if (symbol == nullptr) {
        throw std::runtime_error("--window needs libxcb.so.1: install it, or leave the option out");
    }
    return symbol;
}

// XCB's replies and events come from malloc.
template <class Reply>
auto freed_later(Reply* reply) {
    return std::unique_ptr<Reply, void (*)(void*)>(reply, std::free);
}

xcb_atom_t atom_named(xcb_connection_t* server, std::string_view name) {
    const xcb_intern_atom_cookie_t request = XCB_CALL(xcb_intern_atom, server, 0, name.size(), name.data());
    const auto reply = freed_later(XCB_CALL(xcb_intern_atom_reply, server, request, nullptr));
    return reply ? reply->atom : xcb_atom_t{XCB_ATOM_NONE};
}

}  // namespace

struct Window::Connection {
    int screen = 0;
    std::unique_ptr<xcb_connection_t, decltype(&xcb_disconnect)> server{
        XCB_CALL(xcb_connect, nullptr, &screen),
        reinterpret_cast<decltype(&xcb_disconnect)>(xcb_symbol("xcb_disconnect"))};
    xcb_window_t window = 0;
    xcb_atom_t close_request = 0;
};

const char* const Window::surface_extension = VK_KHR_XCB_SURFACE_EXTENSION_NAME;

Window::Window(Size size) : connection_(std::make_unique<Connection>()) {
    xcb_connection_t* server = connection_->server.get();
    if (XCB_CALL(xcb_connection_has_error, server) != 0) {
        throw std::runtime_error("--window found no X11 display: set DISPLAY, or leave the option out");
    }
    xcb_screen_iterator_t screens = XCB_CALL(xcb_setup_roots_iterator, XCB_CALL(xcb_get_setup, server));
    for (int skipped = 0; skipped < connection_->screen; ++skipped) {
        XCB_CALL(xcb_screen_next, &screens);
    }
    const xcb_window_t window = connection_->window = XCB_CALL(xcb_generate_id, server);
    const std::uint32_t events = XCB_EVENT_MASK_STRUCTURE_NOTIFY;
    XCB_CALL(xcb_create_window, server, XCB_COPY_FROM_PARENT, window, screens.data->root, 0, 0, size.width, size.height,
             0, XCB_WINDOW_CLASS_INPUT_OUTPUT, screens.data->root_visual, XCB_CW_EVENT_MASK, &events);

    constexpr std::string_view title = "d4r-example";
    XCB_CALL(xcb_change_property, server, XCB_PROP_MODE_REPLACE, window, XCB_ATOM_WM_NAME, XCB_ATOM_STRING, 8,
             title.size(), title.data());
    connection_->close_request = atom_named(server, "WM_DELETE_WINDOW");
    XCB_CALL(xcb_change_property, server, XCB_PROP_MODE_REPLACE, window, atom_named(server, "WM_PROTOCOLS"),
             XCB_ATOM_ATOM, 32, 1, &connection_->close_request);
    XCB_CALL(xcb_map_window, server, window);
    XCB_CALL(xcb_flush, server);
}

Window::~Window() = default;

VkSurfaceKHR Window::create_surface(PFN_vkGetInstanceProcAddr find, VkInstance instance) const {
    const VkXcbSurfaceCreateInfoKHR info = {.sType = VK_STRUCTURE_TYPE_XCB_SURFACE_CREATE_INFO_KHR,
                                            .connection = connection_->server.get(),
                                            .window = connection_->window};
    const auto create = reinterpret_cast<PFN_vkCreateXcbSurfaceKHR>(find(instance, "vkCreateXcbSurfaceKHR"));
    VkSurfaceKHR surface = VK_NULL_HANDLE;
    check(create(instance, &info, nullptr, &surface), "vkCreateXcbSurfaceKHR");
    return surface;
}

bool Window::is_open() {
    constexpr int sent_by_a_client = 0x80;
    while (const auto event = freed_later(XCB_CALL(xcb_poll_for_event, connection_->server.get()))) {
        const auto* message = reinterpret_cast<const xcb_client_message_event_t*>(event.get());
        if ((event->response_type & ~sent_by_a_client) == XCB_CLIENT_MESSAGE &&
            message->data.data32[0] == connection_->close_request) {
            is_open_ = false;
        }
        was_reshaped_ = was_reshaped_ || event->response_type == XCB_CONFIGURE_NOTIFY;
    }
    return is_open_;
}

}  // namespace example::vulkan
