// What a kernel may do with a texture or a surface, as far as that matters to a stand-in for it (image_window.h).
#pragma once

namespace d4r {

struct ImageAccess {
    bool alpha = true;      // uses a texture's fourth channel
    bool bytes = true;      // suld.b, sust.b and sured
    bool formatted = true;  // sust.p
};

}  // namespace d4r
