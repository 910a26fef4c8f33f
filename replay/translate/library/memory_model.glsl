// Vulkan's memory model, which cooperative matrices require. Other shaders do without: there each shared access comes
// with a fence, and Debian 12's lavapipe takes every fence for a barrier.

#define BOTH_WAYS (gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible)

#define DEVICE_SCOPE gl_ScopeQueueFamily
