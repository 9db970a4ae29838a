"""Convolutions on two threads fail or mix their data: they share a stream, a scratch buffer, or both."""

from harness import Outcome, in_threads, scenario


def neighbour_sums(engine, signal, progress=None):
    return engine.convolve(engine.tensor(signal), engine.tensor([1, 1]), progress=progress).tolist()


@scenario(catches=["shared_stream", "shared_scratchpad"], symptom=Outcome.FAILED, upstream="pytorch/pytorch#17022")
def overlapping_convolutions_keep_their_own_results(engine):
    def other_thread():
        assert neighbour_sums(engine, [100, 200, 300, 400]) == [300, 500, 700]

    def overlap(outputs_done):  # runs the other convolution in the middle of this one
        if outputs_done == 1:
            in_threads(other_thread)

    assert neighbour_sums(engine, [1, 2, 3, 4], progress=overlap) == [3, 5, 7]


@scenario(passes_on=["reference+shared_stream", "reference+shared_scratchpad"], upstream="pytorch/pytorch#17022")
def convolutions_that_take_turns_keep_their_own_results(engine):
    assert in_threads(lambda: neighbour_sums(engine, [100, 200, 300, 400])) == [[300, 500, 700]]
    assert neighbour_sums(engine, [1, 2, 3]) == [3, 5]


@scenario(
    catches=["shared_stream", "shared_scratchpad"],
    symptom=Outcome.FAILED,
    upstream="pytorch/pytorch#17022",
    explore=50,
)
def two_threads_can_simply_convolve(engine):
    small, large = in_threads(lambda: neighbour_sums(engine, [1, 2, 3]), lambda: neighbour_sums(engine, [10, 20, 30]))
    assert (small, large) == ([3, 5], [30, 50])
