// The kernel of many_fatbins.cu.
extern "C" __global__ void store(int *out) { *out = 42; }
