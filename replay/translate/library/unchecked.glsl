// Accesses without checks of their bounds and alignment.

#define place_in(range, address, size, line) ((address) + range.shift)

#define offset_in(offset, size, room, fault, line) (offset)
