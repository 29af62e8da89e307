"""One network's training: paced by the clock, shared by a process group, and resumable."""

import io
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from satpose_ros.formats.atomic import replacing
from satpose_ros.training.optimisation.optimiser import Schedule, default_schedule
from satpose_ros.training.optimisation.process_group import ProcessGroup

_SAVE_EVERY_S = 60
# Samples a step, in each process.
_BATCH = {"cpu": 32, "cuda": 144}
_FIRST_DIFFICULTY = 0.1
_LEAST_RATE_SCALE = 0.15
# The first layers cost the most to train, and a short run cannot better what they learnt of other targets.
_FROZEN_STEM_SAMPLES = 100_000

# From a generator, a size and a difficulty between 0 and 1, to the arguments of a loss module.
Batches = Callable[[np.random.Generator, int, float], tuple[Tensor, ...]]


@dataclass
class Progress:
    """`share` is how much of the schedule is done. `history` has samples so far and the loss."""

    seconds: float = 0.0
    samples: int = 0
    loss: float = 0.0
    share: float = 0.0
    history: list[tuple[int, float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Task:
    """`module` takes a batch and gives its loss. It saw `earlier_samples` of this target before this run.

    A `batch` that is given is that of a step, whatever the device and the number of processes. The
    samples are at their hardest once it has seen about `curriculum_samples`. A pretrained `stem` is frozen
    at first.
    """

    module: nn.Module
    batches: Batches
    earlier_samples: int = 0
    schedule: Callable[[nn.Module], Schedule] = default_schedule
    batch: int | None = None
    curriculum_samples: int = 300_000
    max_samples: int | None = None
    stem: nn.Module | None = None

    def process_batch(self, group: ProcessGroup) -> int:
        return max(self.batch // group.size, 2) if self.batch else _BATCH[group.device.type]

    def difficulty(self, progress: Progress) -> float:
        return min(_FIRST_DIFFICULTY + (self.earlier_samples + progress.samples) / self.curriculum_samples, 1)

    def rate_scale(self, progress: Progress) -> float:
        """A short run at the full rate would undo more of a long one's work than it has time to redo."""
        expected = progress.samples / progress.share if progress.share else 1
        return max((expected / (expected + self.earlier_samples)) ** 0.75, _LEAST_RATE_SCALE)


def fit(
    task: Task,
    seconds: float,
    checkpoint: Path,
    seed: int,
    report: Callable[[Progress], None],
    group: ProcessGroup,
) -> Progress:
    """Train for `seconds`, or for what a checkpoint left of them, or until the task's `max_samples`."""
    started, module, device = monotonic(), task.module, group.device
    # Without instructions of its own, bfloat16 is many times slower than float32.
    fast_half = (
        torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    precision = partial(torch.autocast, device.type, torch.bfloat16, enabled=fast_half)
    module.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    schedule = task.schedule(module)
    saved = group.leads and checkpoint.exists() and torch.load(checkpoint, "cpu", weights_only=True)
    progress = _restore(group.from_lead(saved or _state(module, schedule, Progress())), module, schedule)
    first_share, first_seconds, saved_at = progress.share, progress.seconds, progress.seconds

    size, rng = task.process_batch(group), np.random.default_rng([seed, group.rank, progress.samples])
    batch = task.batches(rng, size, task.difficulty(progress))
    while progress.share < 1:
        if task.stem:
            task.stem.requires_grad_(progress.samples >= _FROZEN_STEM_SAMPLES)
        with precision():
            loss = module(*batch)
        module.zero_grad()
        loss.backward()
        # Before the loss is read, so that the host's part overlaps a GPU's backward pass.
        batch = task.batches(rng, size, task.difficulty(progress))
        elapsed = monotonic() - started
        share = first_share + elapsed / max(seconds, 1e-3)
        share = max(share, (progress.samples + size * group.size) / (task.max_samples or math.inf))
        mean_loss, share = _average_gradients(module, group, loss.item(), share)
        nn.utils.clip_grad_norm_(module.parameters(), 10.0, error_if_nonfinite=True, foreach=True)

        steps = progress.samples // (size * group.size) + 1
        with precision():
            schedule.step(steps, progress.share, task.rate_scale(progress))
        progress.loss += (mean_loss - progress.loss) / min(steps, 1 + steps / 4, 100)
        progress.samples += size * group.size
        progress.share, progress.seconds = share, first_seconds + elapsed
        if share >= len(progress.history) / 300:
            progress.history.append((progress.samples, progress.loss))
        report(progress)
        if group.leads and (progress.seconds - saved_at > _SAVE_EVERY_S or share >= 1):
            # Through memory, since torch reports a full disk as an error of its own.
            torch.save(_state(module, schedule, progress), content := io.BytesIO())
            with replacing(checkpoint) as draft:
                draft.write_bytes(content.getbuffer())
            saved_at = progress.seconds
    module.to("cpu").eval()
    return progress


def _average_gradients(module: nn.Module, group: ProcessGroup, *numbers: float) -> list[float]:
    """`numbers` are averaged with them, so that all processes stop on the same step."""
    if group.size == 1:
        return list(numbers)
    gradients = [one.grad for one in module.parameters() if one.grad is not None]
    flat = group.average(
        torch.cat([*(one.reshape(-1) for one in gradients), gradients[0].new_tensor(numbers)])
    )
    for gradient, mean in zip(
        gradients, flat[: -len(numbers)].split([one.numel() for one in gradients]), strict=True
    ):
        gradient.copy_(mean.view(gradient.shape))
    return flat[-len(numbers) :].tolist()


def _state(module: nn.Module, schedule: Schedule, progress: Progress) -> dict[str, Any]:
    return {
        "weights": {name: value.cpu() for name, value in module.state_dict().items()},
        "optimisers": [optimiser.state_dict() for optimiser in schedule.optimisers],
        "progress": asdict(progress),
    }


def _restore(state: dict[str, Any], module: nn.Module, schedule: Schedule) -> Progress:
    module.load_state_dict(state["weights"])
    for optimiser, saved in zip(schedule.optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return Progress(**state["progress"])
