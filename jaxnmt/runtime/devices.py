"""What suits each kind of device, as one record that is chosen once and passed to the rest."""

import dataclasses
import functools
import os
from typing import Any, Literal

import jax
import numpy as np

from jaxnmt.config.sections import Precision
from jaxnmt.errors import UserError

FloatType = Literal["float32", "bfloat16"]

SIMULATE = "JAXNMT_SIMULATE"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device:
    """The choices that depend on the hardware."""

    # Numbers.
    runs_bfloat16: bool = True  # If not, whatever asks for bfloat16 gets float32.
    training_precision: FloatType
    search_precision: Precision
    fast_search_precision: Precision
    activations: FloatType  # The type between products, unless the precision is float32.

    # Whether a loop whose length depends on the data costs nothing. Such loops skip padding, idle
    # slots, and the empty part of a Transformer's cache.
    free_loops: bool

    # Models.
    unroll: int  # The positions of a recurrent layer that one turn of its loop takes.
    encoder_tokens: int  # A Transformer's search encodes so many at a time. 0 is the batch.

    # Training.
    loss_tokens: int  # The tokens whose logits exist at one time.
    largest_batch: int | None  # The most sentences for each device. None never raises the batch.
    steps_per_compilation: int  # The steps that take as long as compiling one batch shape.

    # Search.
    hypotheses: int  # In flight, if the memory holds them.
    served_sentences: int  # In flight in a server, whose batches are small.
    queue_batches: int  # Longer queues keep the slots fuller, and shorter ones share out evenly.
    beam_queue_batches: int  # A beam has fewer slots, and so smaller batches.
    # Blocks of lines are sorted together until they fill this many queues. With 0, a block's
    # translations depend on no other block, even by rounding.
    pooled_queues: int
    scored_positions: int  # In a batch of translations that are scored or aligned.

    memory: int  # The bytes that JAX may use.

    def usable(self, precision: Precision) -> Precision:
        """Returns the precision, or float32 in place of a bfloat16 that the device lacks."""
        return "float32" if precision == "bfloat16" and not self.runs_bfloat16 else precision

    def activations_at(self, precision: Precision) -> FloatType:
        """Returns the type of the values between products of this precision."""
        return "float32" if precision == "float32" else self.activations


# A CPU runs a loop of unknown length at no cost, and is fastest on what fits in its cache.
CPU = Device(
    training_precision="float32",
    search_precision="float32",
    fast_search_precision="int8",
    activations="float32",
    free_loops=True,
    unroll=1,
    encoder_tokens=192,
    loss_tokens=256,
    largest_batch=None,
    steps_per_compilation=16,
    hypotheses=256,
    served_sentences=4,
    queue_batches=6,
    beam_queue_batches=20,
    pooled_queues=0,
    scored_positions=2048,
    memory=2**33,
)
# An accelerator pays for each kernel that it launches, for each byte that it writes, and for each
# turn of a loop of unknown length, at which it waits for the host.
ACCELERATOR = Device(
    training_precision="bfloat16",
    search_precision="bfloat16",
    fast_search_precision="bfloat16",
    activations="bfloat16",
    free_loops=False,
    unroll=5,
    encoder_tokens=0,
    loss_tokens=6144,
    largest_batch=1024,
    steps_per_compilation=1000,
    hypotheses=8192,
    served_sentences=64,
    queue_batches=4,
    beam_queue_batches=4,
    pooled_queues=8,
    scored_positions=65_536,
    memory=2**31,  # For one that is simulated, or does not say.
)
ACCELERATOR_WITHOUT_BFLOAT16 = dataclasses.replace(
    ACCELERATOR,
    runs_bfloat16=False,
    training_precision="float32",
    search_precision="float32",
    fast_search_precision="float32",
    activations="float32",
)
SIMULATED = {"accelerator": ACCELERATOR, "float32-accelerator": ACCELERATOR_WITHOUT_BFLOAT16}

_AMD_WITHOUT_BFLOAT16 = ("gfx8", "gfx900", "gfx906", "gfx10")


@functools.cache
def local_device() -> Device:
    """Returns the record for this host's devices, or for the kind that JAXNMT_SIMULATE names."""
    if kind := os.environ.get(SIMULATE):
        if kind not in SIMULATED:
            raise UserError(f"{SIMULATE} is {kind!r}. Use {' or '.join(SIMULATED)}, or unset it.")
        return SIMULATED[kind]
    first = jax.local_devices()[0]
    limits = [stats["bytes_limit"] for stats in _memory_stats()]
    capability = getattr(first, "compute_capability", "")
    return device_for(first.platform, capability, min(limits, default=0))


def device_count() -> int:
    """Returns the number of devices on all the hosts."""
    return jax.device_count()


def device_for(platform: str, capability: str = "", memory: int = 0) -> Device:
    """Returns the record for a device as JAX describes it.

    `capability` is a GPU's, such as "9.0" for NVIDIA's H100 or "gfx90a" for AMD's MI250.
    """
    if platform == "cpu":
        features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
        native = features.get("AVX512BF16")
        return dataclasses.replace(CPU, training_precision="bfloat16") if native else CPU
    if capability.startswith("gfx"):
        has_bfloat16 = not capability.startswith(_AMD_WITHOUT_BFLOAT16)
    else:
        major = capability.partition(".")[0]
        has_bfloat16 = platform == "tpu" or (major.isdecimal() and int(major) >= 8)
    kind = ACCELERATOR if has_bfloat16 else ACCELERATOR_WITHOUT_BFLOAT16
    return dataclasses.replace(kind, memory=memory or kind.memory)


def free_memory(device: Device) -> int:
    """Returns the bytes that are still free on the fullest of this host's devices."""
    return device.memory - max((stats["bytes_in_use"] for stats in _memory_stats()), default=0)


def _memory_stats() -> list[dict[str, Any]]:
    """Returns each device's memory figures. A CPU has none, nor an allocator with no limit."""
    found = (each.memory_stats() for each in jax.local_devices() if each.platform != "cpu")
    return [stats for stats in found if stats and stats.get("bytes_limit")]
