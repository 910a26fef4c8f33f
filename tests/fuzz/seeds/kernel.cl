// The smallest source whose code object has two kernels, arguments, LDS and exported variables.
global uint d4r_grid_x = 7;
global float table[8];

kernel void first(global float* values, uint index) {
    local float tile[64];
    tile[index] = values[d4r_grid_x];
    values[0] = tile[index / 2] + table[index];
}

kernel void second(void) {}
