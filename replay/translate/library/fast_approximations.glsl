// The relaxation `approximations`: the device's own special functions in place of NVIDIA's tables.

#define rcp_approx_ftz(a) floatBitsToUint(1.0 / uintBitsToFloat(a))

#define rcp_approx(a) rcp_approx_ftz(a)

#define rsqrt_approx_ftz(a) floatBitsToUint(inversesqrt(uintBitsToFloat(a)))

#define rsqrt_approx(a) rsqrt_approx_ftz(a)

#define sqrt_approx_ftz(a) floatBitsToUint(sqrt(uintBitsToFloat(a)))

#define sqrt_approx(a) sqrt_approx_ftz(a)

#define ex2_approx_ftz(a) floatBitsToUint(exp2(uintBitsToFloat(a)))

#define ex2_approx(a) ex2_approx_ftz(a)

#define lg2_approx_ftz(a) floatBitsToUint(log2(uintBitsToFloat(a)))

#define lg2_approx(a) lg2_approx_ftz(a)

#define sin_approx(a) floatBitsToUint(sin(uintBitsToFloat(a)))

#define cos_approx(a) floatBitsToUint(cos(uintBitsToFloat(a)))

// Drivers divide exponentials, which must not overflow.
#define tanh_approx(a) floatBitsToUint(tanh(clamp(uintBitsToFloat(a), -10.0, 10.0)))

#define div_approx(a, b) floatBitsToUint(uintBitsToFloat(a) / uintBitsToFloat(b))

#define div_approx_ftz(a, b) div_approx(a, b)

#define div_full(a, b) div_approx(a, b)

#define div_full_ftz(a, b) div_approx(a, b)
