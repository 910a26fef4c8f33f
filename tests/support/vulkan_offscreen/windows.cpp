// Preloaded in front of libxcb: as much of a display as vkcube asks for, with one screen and no events.
#include <xcb/xcb.h>

#include <cstdint>
#include <cstdlib>

namespace {

xcb_setup_t only_setup;
xcb_screen_t only_screen;

}  // namespace

xcb_connection_t* xcb_connect(const char*, int* screen) {
    if (screen != nullptr) {
        *screen = 0;
    }
    return reinterpret_cast<xcb_connection_t*>(&only_setup);
}

// clang-format off
int xcb_connection_has_error(xcb_connection_t*) { return 0; }
void xcb_disconnect(xcb_connection_t*) {}
int xcb_flush(xcb_connection_t*) { return 1; }
const xcb_setup_t* xcb_get_setup(xcb_connection_t*) { return &only_setup; }
xcb_screen_iterator_t xcb_setup_roots_iterator(const xcb_setup_t*) { return {&only_screen, 1, 0}; }
std::uint32_t xcb_generate_id(xcb_connection_t*) { return 1; }
xcb_generic_event_t* xcb_poll_for_event(xcb_connection_t*) { return nullptr; }
xcb_intern_atom_cookie_t xcb_intern_atom(xcb_connection_t*, std::uint8_t, std::uint16_t, const char*) { return {}; }
xcb_void_cookie_t xcb_map_window(xcb_connection_t*, xcb_window_t) { return {}; }
xcb_void_cookie_t xcb_destroy_window(xcb_connection_t*, xcb_window_t) { return {}; }
xcb_void_cookie_t xcb_configure_window(xcb_connection_t*, xcb_window_t, std::uint16_t, const void*) { return {}; }
// clang-format on

xcb_void_cookie_t xcb_create_window(xcb_connection_t*, std::uint8_t, xcb_window_t, xcb_window_t, std::int16_t,
                                    std::int16_t, std::uint16_t, std::uint16_t, std::uint16_t, std::uint16_t,
                                    xcb_visualid_t, std::uint32_t, const void*) {
    return {};
}

xcb_void_cookie_t xcb_change_property(xcb_connection_t*, std::uint8_t, xcb_window_t, xcb_atom_t, xcb_atom_t,
                                      std::uint8_t, std::uint32_t, const void*) {
    return {};
}

// The caller frees it.
xcb_intern_atom_reply_t* xcb_intern_atom_reply(xcb_connection_t*, xcb_intern_atom_cookie_t, xcb_generic_error_t**) {
    return static_cast<xcb_intern_atom_reply_t*>(std::calloc(1, sizeof(xcb_intern_atom_reply_t)));
}
