/* Lists the launches of an archive, and how many bytes each one changed in each buffer and image. */
#include <d4r/reader.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(d4r_status status) {
    if (status != D4R_OK) {
        fprintf(stderr, "list_writes: %s\n", d4r_last_error());
        exit(2);
    }
}

/* In pieces, since a resource can be gigabytes. */
static uint64_t count_changed_bytes(const d4r_resource* resource) {
    static unsigned char before[1 << 20];
    static unsigned char after[sizeof before];
    uint64_t count = 0;
    for (uint64_t offset = 0; offset < resource->size; offset += sizeof before) {
        const size_t size = resource->size - offset < sizeof before ? resource->size - offset : sizeof before;
        check(d4r_resource_read(resource, D4R_BEFORE, offset, size, before));
        check(d4r_resource_read(resource, D4R_AFTER, offset, size, after));
        for (size_t i = 0; i < size; ++i) {
            count += before[i] != after[i];
        }
    }
    return count;
}

static void print_launch(const d4r_launch* launch) {
    printf("launch %" PRIu64 ", frame %" PRIu64 ": %s\n", launch->number, launch->frame, launch->demangled_kernel);
    for (size_t i = 0; i < launch->flaw_count; ++i) {
        printf("  not recorded cleanly: %s\n", launch->flaws[i]->reason);
    }
    for (size_t i = 0; i < launch->resource_count; ++i) {
        const d4r_resource* resource = launch->resources[i];
        if (resource->changed) {
            printf("  resource %" PRIu64 " (%s): %" PRIu64 " bytes changed\n", resource->id,
                   resource->image ? resource->image->format_name : "buffer", count_changed_bytes(resource));
        }
    }
}

int main(int argument_count, char** arguments) {
    if (argument_count != 2) {
        fputs("usage: list_writes run.d4r\n", stderr);
        return 2;
    }
    const d4r_archive* archive;
    check(d4r_archive_open(arguments[1], &archive));
    printf("%zu launches in %zu frames, on %s\n", archive->launch_count, archive->frame_count,
           archive->provenance->device_name);
    for (size_t position = 0; position < archive->launch_count; ++position) {
        const d4r_launch* launch;
        check(d4r_launch_read(archive, position, &launch));
        print_launch(launch);
        d4r_launch_release(launch);
    }
    d4r_archive_release(archive);
    return 0;
}
