// Accesses without checks of their bounds and alignment.

#define place_in(range, address, size, line) ((address) + range.shift)

// An address is a register and a constant. In this order, a register's accesses share one addition.
#define in_window(window, address, size, line) (arguments.windows[window].shift + address)

#define offset_in(offset, size, room, fault, line) (offset)
