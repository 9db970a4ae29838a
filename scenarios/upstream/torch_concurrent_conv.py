"""Convolutions on several threads crash torch 1.0.1, which shares one MKL-DNN stream and one scratch buffer."""

import torch

from harness import in_threads, scenario


def convolve_side_by_side(threads, rounds):
    # Small whole numbers add up exactly, in any order.
    weight = torch.randint(0, 3, (8, 8, 3, 3)).float()
    images = [torch.randint(0, 3, (1, 8, 4, 4)).float() for _ in range(threads)]
    jobs = [(image, torch.nn.functional.conv2d(image, weight)) for image in images]

    def convolve():
        image, expected = jobs.pop()
        for _ in range(rounds):
            assert torch.equal(torch.nn.functional.conv2d(image, weight), expected)

    in_threads(convolve, count=len(jobs))


@scenario(
    buggy="pip3.7:torch==1.0.1 numpy",
    fixed="pip3.7:torch==1.1.0 numpy",
    upstream="pytorch/pytorch#17022",
    timeout=120,
    runs=10,  # nothing forces the race here, and now and then a run gets through
)
def concurrent_convolutions_give_their_own_results():
    convolve_side_by_side(threads=4, rounds=5000)


@scenario(
    buggy="pip3.7:torch==1.0.1 numpy",
    fixed="pip3.7:torch==1.1.0 numpy",
    upstream="pytorch/pytorch#17022",
    timeout=60,
    native=True,
    explore=100,
)
def two_convolutions_give_their_own_results():
    convolve_side_by_side(threads=2, rounds=1)
