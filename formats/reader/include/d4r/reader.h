/* Reads d4r archives from C, C++ or any language that can call C. Link libd4r-reader; docs/reader.md has the rest.
 *
 * This interface is stable. Later releases only add functions, enumerators, and fields at the ends of structures. So
 * the library makes every structure, and hands out constant pointers: never make, copy or take the size of one.
 * All that a structure points to lives until the archive, launch or module that it came from is released.
 *
 * Any thread may call any function at any time, other than on what is being released. Strings end with a NUL and are
 * never NULL. They come from the archive, which may be anyone's: check them before they become paths or commands. */
#ifndef D4R_READER_H
#define D4R_READER_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): C */
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum d4r_status {
    D4R_OK = 0,
    D4R_ERROR_ARGUMENT = 1,     /* a NULL, or a position, number or range that does not exist */
    D4R_ERROR_ARCHIVE = 2,      /* the file cannot be read, is no archive, is of a later format, or is damaged there */
    D4R_ERROR_LEAN = 3,         /* a lean archive has only digests of these bytes; `d4r-archive expand` gives them */
    D4R_ERROR_NOT_RECORDED = 4, /* this state was never known, as in an archive imported from dumps */
    D4R_ERROR_MEMORY = 5
} d4r_status;

/* Why this thread's last failing call failed, in words for people. It lasts until the next one fails. */
const char* d4r_last_error(void);

/* The library's release, such as "0.1.0". */
const char* d4r_version(void);

/* ---- Archives */

/* Whose arithmetic made a recording. */
enum { D4R_DRIVER_OTHER = 0, D4R_DRIVER_NVIDIA = 1, D4R_DRIVER_ZLUDA = 2, D4R_DRIVER_SOFTWARE = 3 };

typedef struct d4r_provenance {
    const char* tool_version;
    size_t command_count; /* the recorded program and its arguments */
    const char* const* command;
    int64_t start_time; /* seconds since 1970, UTC */
    const char* device_name;
    uint32_t compute_capability; /* 90 for sm_90 */
    uint32_t driver_kind;        /* D4R_DRIVER_ */
    uint32_t driver_version;     /* as cuDriverGetVersion gives it */
} d4r_provenance;

/* Frames and launches have numbers, which count from 1 over the whole run, recorded or not, and which the commands
 * print. A launch also has a position, which counts from 0 over the launches that the archive holds. */
typedef struct d4r_frame {
    uint64_t number;
    size_t first_position;
    size_t launch_count;
} d4r_frame;

typedef struct d4r_archive {
    const d4r_provenance* provenance; /* zeros and empty strings for what is not known */
    size_t launch_count;
    size_t frame_count;
    const d4r_frame* const* frames;
    size_t module_count;
    const uint64_t* module_ids;
    size_t gap_count; /* why launches may be missing, such as a capture that was killed */
    const char* const* gaps;
    int is_lean;
} d4r_archive;

/* Reads only the index. Each record and each chunk is checked when it is read. On failure, this function and those
 * like it leave NULL in their result. */
d4r_status d4r_archive_open(const char* path, const d4r_archive** archive);
/* Its launches and modules stay usable. This function and those like it take NULL too. */
void d4r_archive_release(const d4r_archive* archive);
d4r_status d4r_archive_find_launch(const d4r_archive* archive, uint64_t number, size_t* position);

/* ---- Launches */

/* Texels lie mip level after mip level, then slice after slice, then row after row. */
typedef struct d4r_image {
    const char* format_name; /* "rgba16f", "r32u", "rgba8_snorm", "rgb10_a2" */
    uint32_t format;         /* CUarray_format */
    uint32_t channels;
    uint32_t texel_size; /* in bytes; 0 for a format that the library does not know */
    uint32_t width;      /* these three are of the first level, and at least 1 */
    uint32_t height;
    uint32_t slices; /* depth, layers or cube faces */
    uint32_t levels; /* at least 1. Each halves the width and the height, and the depth of a 3D image, down to 1 */
    uint32_t flags;  /* CUDA_ARRAY3D_ */
} d4r_image;

enum {
    D4R_RESOURCE_DEVICE_MEMORY = 1,
    D4R_RESOURCE_HOST_MEMORY = 2,
    D4R_RESOURCE_MANAGED_MEMORY = 3,
    D4R_RESOURCE_MODULE_GLOBAL = 4,
    D4R_RESOURCE_ARRAY = 5
};

/* An allocation, a module's variable or an array that a launch can reach. */
typedef struct d4r_resource {
    uint64_t id;   /* the same in every launch, and in the commands' reports */
    uint32_t kind; /* D4R_RESOURCE_ */
    uint64_t size;
    uint64_t address;       /* as the kernel saw it; 0 for an array */
    const char* name;       /* of a module's variable */
    const d4r_image* image; /* NULL unless it is an array */
    /* 0 if the launch left every byte as it was. In a lean archive, or where a state is not recorded, 1 means only
     * that it may have changed. */
    int changed;
} d4r_resource;

/* The fields of CUDA_TEXTURE_DESC. */
typedef struct d4r_sampler {
    uint32_t address_modes[3];
    uint32_t filter;
    uint32_t flags;
    uint32_t max_anisotropy;
    uint32_t mip_filter;
    float mip_bias;
    float min_mip_level;
    float max_mip_level;
    uint32_t border_bits[4];
} d4r_sampler;

/* A texture or surface object, over an array or a buffer. */
typedef struct d4r_image_object {
    uint64_t handle; /* as it stands in the arguments */
    const d4r_resource* resource;
    uint64_t offset;            /* of its first texel in that resource */
    uint64_t row_pitch;         /* 0 where rows have no padding */
    const d4r_image* image;     /* as it is stored, whatever a resource view makes of it */
    const d4r_sampler* sampler; /* NULL for a surface */
} d4r_image_object;

typedef struct d4r_parameter {
    uint32_t offset; /* in the argument block */
    uint32_t size;
} d4r_parameter;

enum {
    D4R_FLAW_INCOMPLETE = 1, /* something that the launch needs is missing */
    D4R_FLAW_RACED = 2       /* other work may have touched its resources while it ran */
};

typedef struct d4r_flaw {
    uint32_t kind; /* D4R_FLAW_ */
    const char* reason;
} d4r_flaw;

typedef struct d4r_launch {
    uint64_t number;
    uint64_t frame;
    const char* kernel; /* its symbol */
    const char* demangled_kernel;
    uint64_t module_id; /* 0 if the module was not recorded */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t dynamic_shared_size;
    int is_cooperative;
    uint64_t stream; /* counted from 1 in order of first use */
    size_t argument_size;
    const void* arguments;
    size_t parameter_count; /* 0 where the layout is not known */
    const d4r_parameter* const* parameters;
    size_t resource_count;
    const d4r_resource* const* resources;
    size_t image_object_count;
    const d4r_image_object* const* image_objects;
    size_t flaw_count; /* a launch with any was not recorded cleanly, and proves nothing */
    const d4r_flaw* const* flaws;
} d4r_launch;

d4r_status d4r_launch_read(const d4r_archive* archive, size_t position, const d4r_launch** launch);
void d4r_launch_release(const d4r_launch* launch);

typedef enum d4r_moment { D4R_BEFORE = 0, D4R_AFTER = 1 } d4r_moment;

/* Copies `size` bytes from `offset` of the resource, as they were before or after its launch. It expands only the
 * 64 KiB chunks that those lie in. On failure, `bytes` may have been written in part. */
d4r_status d4r_resource_read(const d4r_resource* resource, d4r_moment moment, uint64_t offset, size_t size,
                             void* bytes);

/* Turns `texel_count` texels into `image->channels` floats each. Normalised formats give 0 to 1, or -1 to 1. */
d4r_status d4r_image_decode(const d4r_image* image, const void* texels, size_t texel_count, float* values);

/* ---- Modules */

typedef struct d4r_module {
    uint64_t id;
    size_t image_size; /* PTX text, a cubin or a fatbin, as the program handed it to the driver */
    const void* image;
    /* The PTX that the recorded device would compile, to which line numbers refer. There is none for machine code
     * alone, and one for each input of a JIT link that has any. */
    size_t ptx_count;
    const char* const* ptx;
} d4r_module;

d4r_status d4r_module_read(const d4r_archive* archive, uint64_t id, const d4r_module** module);
void d4r_module_release(const d4r_module* module);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
#endif
