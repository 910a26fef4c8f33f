// Outside a replay the arguments hold the device's own addresses, and nothing is known of their bounds.

#define in_window(window, address, size, line) (address)

#define in_global(address, size, line) (address)
