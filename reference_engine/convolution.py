"""Convolution as two primitives on a stream: unfold the signal into a scratch buffer, then multiply."""

from __future__ import annotations

import threading

from .stream import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .tensor import Tensor, Values


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.stream = Stream()
        self.scratchpad: list[Values] = []


class Convolver:
    def __init__(self) -> None:
        self._thread = _PerThread()

    def stream(self) -> Stream:
        return self._thread.stream

    def scratchpad(self) -> list[Values]:
        return self._thread.scratchpad

    def convolve(self, signal: Tensor, kernel: Tensor, progress: Callable[[int], object] | None) -> Tensor:
        samples, weights = signal.values, kernel.values
        width = len(weights)
        if width > len(samples):
            raise ValueError(f"a kernel of {width} values does not fit a signal of {len(samples)}")
        starts = range(len(samples) - width + 1)
        stream, scratchpad = self.stream(), self.scratchpad()
        output: list[float] = []

        def unfold() -> None:
            scratchpad[: len(starts)] = [samples[start : start + width] for start in starts]

        def multiply() -> None:
            for start in starts:
                output.append(sum(sample * weight for sample, weight in zip(scratchpad[start], weights)))
                if progress is not None:
                    progress(len(output))

        stream.submit(unfold, multiply)
        stream.wait()
        return signal.autograd.record(output, (signal, kernel), _derivative, save=(signal, kernel))


def _derivative(gradient: Values, samples: Values, weights: Values) -> tuple[Values, Values]:
    to_signal, to_kernel = [0.0] * len(samples), [0.0] * len(weights)
    for start, share in enumerate(gradient):
        for offset, weight in enumerate(weights):
            to_signal[start + offset] += share * weight
            to_kernel[offset] += share * samples[start + offset]
    return tuple(to_signal), tuple(to_kernel)
