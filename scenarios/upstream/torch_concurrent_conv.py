"""Convolutions on several threads crash torch 1.0.1, which shares one MKL-DNN stream and one scratch buffer."""

import torch

from harness import in_threads, scenario


@scenario(
    buggy="pip3.7:torch==1.0.1 numpy",
    fixed="pip3.7:torch==1.1.0 numpy",
    upstream="pytorch/pytorch#17022",
    timeout=120,
    runs=10,  # a race in native code cannot be forced, and now and then a run gets through
)
def concurrent_convolutions_give_their_own_results():
    # Small whole numbers add up exactly, in any order.
    weight = torch.randint(0, 3, (8, 8, 3, 3)).float()
    images = [torch.randint(0, 3, (1, 8, 4, 4)).float() for _ in range(4)]
    jobs = [(image, torch.nn.functional.conv2d(image, weight)) for image in images]

    def convolve():
        image, expected = jobs.pop()
        for _ in range(5000):
            assert torch.equal(torch.nn.functional.conv2d(image, weight), expected)

    in_threads(convolve, count=len(jobs))
