// Shared memory that the device has no room for, or no 64-bit atomics in. Each block has its part of a buffer.

uint64_t shared_start = arguments.shared_buffer + uint64_t(block_number) * SHARED_ROOM;

#define shared_word(place) global_word(shared_start + ((place) & ~3u))

#define shared_pair(place) global_pair(shared_start + (place))
