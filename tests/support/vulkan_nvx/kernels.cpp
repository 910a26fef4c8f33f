// Modules and functions, and the commands that stand for a launch in a command buffer.
#include <algorithm>
#include <cstdio>

#include "formats/module/image.h"
#include "ptx/parser.h"
#include "tests/support/vulkan_nvx/device.h"

namespace d4r::test::nvx {
namespace {

constexpr std::uint32_t compute_capability = 90;
constexpr VkDeviceSize mailbox_bytes = 65536;

// The mailbox has a word that is not 0 while a launch waits, then this, then the arguments.
struct Letter {
    VkCuFunctionNVX function = nullptr;
    LaunchShape shape;
    std::uint64_t argument_bytes = 0;
};

constexpr VkDeviceSize letter_offset = 8;

template <typename Object>
Object new_handle(Device& device) {
    return reinterpret_cast<Object>(++device.objects_made << 12);
}

VkResult refuse(const char* function, const std::string& reason) {
    std::fprintf(stderr, "d4r NVX test layer: %s: %s\n", function, reason.c_str());
    return VK_ERROR_INITIALIZATION_FAILED;
}

std::shared_ptr<LoadedModule> load_module(ByteView image) {
    const std::optional<std::string> ptx = ptx_for(image, compute_capability);
    if (!ptx) {
        fail("the module has machine code and no PTX");
    }
    auto module = std::make_shared<LoadedModule>();
    module->syntax = ptx::parse_module(*ptx);
    const cpu::ProgramOptions options{.fuse_multiply_adds = !was_compiled_unfused(image, compute_capability)};
    module->program = std::make_unique<cpu::Program>(std::vector{*ptx}, options);
    const std::vector<cpu::GlobalVariable>& variables = module->program->globals();
    for (const cpu::GlobalVariable& variable : variables) {
        module->program->place_global(variable.name,
                                      address_of(module->globals.emplace_back(variable.size).bytes.data()));
    }
    for (std::size_t index = 0; index < variables.size(); ++index) {
        module->program->initialize_global(variables[index].name, module->globals[index].bytes);
    }
    return module;
}

VkResult create_module(VkDevice handle, const VkCuModuleCreateInfoNVX* info, const VkAllocationCallbacks* /*allocator*/,
                       VkCuModuleNVX* made) {
    try {
        const auto module = load_module({static_cast<const std::byte*>(info->pData), info->dataSize});
        const auto* mode =
            vulkan::find_in_chain<vulkan::ModuleTexturingMode>(info->pNext, vulkan::ModuleTexturingMode::type);
        module->has_wide_handles = mode != nullptr && mode->use64bitTexturing == VK_TRUE;
        Device& device = device_of(handle);
        const std::lock_guard lock(device.mutex);
        *made = new_handle<VkCuModuleNVX>(device);
        device.modules[*made] = module;
        return VK_SUCCESS;
    } catch (const Error& error) {
        return refuse("vkCreateCuModuleNVX", error.what());
    }
}

void destroy_module(VkDevice handle, VkCuModuleNVX module, const VkAllocationCallbacks* /*allocator*/) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    device.modules.erase(module);
}

VkResult create_function(VkDevice handle, const VkCuFunctionCreateInfoNVX* info,
                         const VkAllocationCallbacks* /*allocator*/, VkCuFunctionNVX* made) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    const auto found = device.modules.find(info->module);
    if (found == device.modules.end()) {
        stop("vkCreateCuFunctionNVX: that is not a module");
    }
    const LoadedModule& module = *found->second;
    const cpu::KernelInfo* const kernel = module.program->find_kernel(info->pName);
    if (kernel == nullptr) {
        return refuse("vkCreateCuFunctionNVX", text("the module has no kernel {}", info->pName));
    }
    const ptx::Function& syntax = *module.syntax.find_kernel(kernel->name);
    if (const std::optional<ptx::Problem> problem = ptx::first_problem(module.syntax, syntax)) {
        return refuse("vkCreateCuFunctionNVX", text("line {}: {}", problem->line, problem->message));
    }
    *made = new_handle<VkCuFunctionNVX>(device);
    device.functions[*made] =
        std::make_shared<Function>(Function{info->module, *kernel, ptx::trace_arguments(module.syntax, syntax)});
    return VK_SUCCESS;
}

void destroy_function(VkDevice handle, VkCuFunctionNVX function, const VkAllocationCallbacks* /*allocator*/) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    device.functions.erase(function);
}

Bytes arguments_of(Device& device, const VkCuLaunchInfoNVX& launch) {
    const std::lock_guard lock(device.mutex);
    const auto function = device.functions.find(launch.function);
    if (function == device.functions.end()) {
        stop("vkCmdCuLaunchKernelNVX: that is not a function");
    }
    try {
        return vulkan::argument_block(launch, function->second->kernel.parameters);
    } catch (const Error& error) {
        stop(text("vkCmdCuLaunchKernelNVX: {}: {}", function->second->kernel.name, error.what()));
    }
}

// Lavapipe runs one command at a time, so one mailbox serves every command buffer, however often it is submitted.
void record_launch(VkCommandBuffer commands, const VkCuLaunchInfoNVX* launch) {
    Device& device = device_of(commands);
    const Bytes arguments = arguments_of(device, *launch);
    Bytes mail(round_up(sizeof(Letter) + arguments.size(), 4));
    write_at(mail, 0, Letter{launch->function, vulkan::shape_of(*launch), arguments.size()});
    std::ranges::copy(arguments, mail.begin() + sizeof(Letter));

    constexpr VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkMemoryBarrier writes{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                                 VK_ACCESS_MEMORY_READ_BIT};
    const std::uint32_t waiting = 1;
    D4R_BELOW(device, vkCmdUpdateBuffer)(commands, device.mailbox, letter_offset, mail.size(), mail.data());
    D4R_BELOW(device, vkCmdPipelineBarrier)(commands, all, all, 0, 1, &writes, 0, nullptr, 0, nullptr);
    D4R_BELOW(device, vkCmdUpdateBuffer)(commands, device.mailbox, 0, sizeof waiting, &waiting);
    const auto wait = D4R_BELOW(device, vkCmdWaitEvents);
    wait(commands, 1, &device.launch_done, VK_PIPELINE_STAGE_HOST_BIT, all, 1, &writes, 0, nullptr, 0, nullptr);
    D4R_BELOW(device, vkCmdResetEvent)(commands, device.launch_done, all);
}

}  // namespace

const Hooks& kernel_hooks() {
    static const Hooks hooks{
        D4R_HOOK(vkCreateCuModuleNVX, create_module), D4R_HOOK(vkDestroyCuModuleNVX, destroy_module),
        D4R_HOOK(vkCreateCuFunctionNVX, create_function), D4R_HOOK(vkDestroyCuFunctionNVX, destroy_function),
        D4R_HOOK(vkCmdCuLaunchKernelNVX, record_launch)};
    return hooks;
}

void open_mailbox(Device& device) {
    const VkBufferCreateInfo buffer{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, mailbox_bytes,
                                    VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, mailbox_bytes, 0};
    const VkEventCreateInfo event{VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    VkDevice handle = device.handle;
    void* start = nullptr;
    if (D4R_BELOW(device, vkCreateBuffer)(handle, &buffer, nullptr, &device.mailbox) != VK_SUCCESS ||
        D4R_BELOW(device, vkAllocateMemory)(handle, &memory, nullptr, &device.mailbox_memory) != VK_SUCCESS ||
        D4R_BELOW(device, vkBindBufferMemory)(handle, device.mailbox, device.mailbox_memory, 0) != VK_SUCCESS ||
        D4R_BELOW(device, vkMapMemory)(handle, device.mailbox_memory, 0, VK_WHOLE_SIZE, 0, &start) != VK_SUCCESS ||
        D4R_BELOW(device, vkCreateEvent)(handle, &event, nullptr, &device.launch_done) != VK_SUCCESS) {
        stop("the driver below is not lavapipe, or is out of memory");
    }
    device.mail = static_cast<std::byte*>(start);
    std::memset(device.mail, 0, letter_offset);
}

void close_mailbox(Device& device) {
    D4R_BELOW(device, vkDestroyEvent)(device.handle, device.launch_done, nullptr);
    D4R_BELOW(device, vkDestroyBuffer)(device.handle, device.mailbox, nullptr);
    D4R_BELOW(device, vkFreeMemory)(device.handle, device.mailbox_memory, nullptr);
}

bool serve_mailbox(Device& device) {
    // Only one byte of the word ever changes, so a copy of it cannot be seen half done.
    const std::atomic_ref waiting(*reinterpret_cast<std::uint32_t*>(device.mail));
    if (waiting == 0) {
        return false;
    }
    const ByteView mail(device.mail, mailbox_bytes);
    const auto letter = read_at<Letter>(mail, letter_offset);
    execute(device, letter.function, letter.shape, slice(mail, letter_offset + sizeof letter, letter.argument_bytes));
    waiting = 0;
    D4R_BELOW(device, vkSetEvent)(device.handle, device.launch_done);
    return true;
}

}  // namespace d4r::test::nvx
