"""Three steps of gradient descent on a small network under jax.jit, which XLA builds into a graph and updates."""
import hashlib
import os

# By default JAX takes three quarters of the device as one allocation, which every launch could then reach.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Tuning by the clock would launch other kernels in every run.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_graph_min_graph_size=2"

import jax  # noqa: E402
import numpy  # noqa: E402


def loss(weights, inputs):
    hidden = jax.nn.gelu(inputs @ weights[0])
    return -jax.nn.log_softmax(hidden @ weights[1])[:, 0].mean()


@jax.jit
def descend(weights, inputs):
    return [weight - 0.1 * slope for weight, slope in zip(weights, jax.grad(loss)(weights, inputs))]


random = numpy.random.default_rng(1)
weights = [random.standard_normal(shape, numpy.float32) for shape in [(64, 128), (128, 16)]]
for step in range(3):
    weights = descend(weights, random.standard_normal((32, 64), numpy.float32))
    print(hashlib.sha256(b"".join(numpy.asarray(weight).tobytes() for weight in weights)).hexdigest())
