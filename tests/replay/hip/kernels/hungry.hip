// Kernels that take known amounts of registers, shared memory and private memory.
#define QUOTE(text) #text
#define REGISTER(number) "v" QUOTE(number)
#define KERNEL(name, last_vgpr, lds, threads, scratch)                                                      \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void name(int* out) { \
        __attribute__((shared)) volatile int shared[lds / 4];                                               \
        const unsigned thread = __builtin_amdgcn_workitem_id_x();                                           \
        shared[thread] = *out;                                                                              \
        if constexpr (scratch != 0) {                                                                       \
            volatile int own[scratch / 4 + 1];                                                              \
            own[thread] = 1;                                                                                \
            *out = own[*out];                                                                               \
        }                                                                                                   \
        asm volatile("" ::: REGISTER(last_vgpr));                                                           \
    }

KERNEL(light, 7, 256, 32, 0)
KERNEL(vgprs_65, 64, 256, 64, 0)
KERNEL(vgprs_97, 96, 256, 64, 0)
KERNEL(vgprs_130, 129, 1024, 128, 0)
KERNEL(vgprs_256, 255, 1024, 32, 0)
KERNEL(lds_4000, 7, 4000, 32, 0)
KERNEL(lds_20000, 7, 20000, 96, 0)
KERNEL(lds_60000, 40, 60000, 256, 0)
KERNEL(uneven_groups, 7, 4096, 704, 0)
KERNEL(with_scratch, 7, 256, 32, 512)
