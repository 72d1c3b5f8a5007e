import pytest

from unified._cli import gpus

CUDA, HIP, ROCR = (f"{maker}_VISIBLE_DEVICES" for maker in ("CUDA", "HIP", "ROCR"))


@pytest.mark.parametrize(
    ("environment", "installed", "expected"),
    [
        ({}, 0, {CUDA: "0 1 2"}),
        ({}, 8, {CUDA: "0 1 2"}),
        ({}, 2, {CUDA: "0 1 0"}),
        ({CUDA: "7, 5,GPU-8f,1"}, 8, {CUDA: "7 5 GPU-8f"}),
        ({CUDA: "4,-1,5"}, 8, {CUDA: "4 4 4"}),
        ({CUDA: ""}, 8, {}),
        ({CUDA: "-1"}, 8, {}),
        ({ROCR: "4,5,6"}, 0, {ROCR: "4 5 6"}),
        ({ROCR: "4,5,6", HIP: "2,1,0"}, 0, {HIP: "2 1 0"}),
        ({CUDA: "1,2,3", HIP: "1,2,3"}, 0, {CUDA: "1 2 3", HIP: "1 2 3"}),
    ],
)
def test_each_rank_gets_one_of_the_visible_gpus(monkeypatch, environment, installed, expected):
    monkeypatch.setattr(gpus, "_nvidia_gpus", lambda: installed)
    ranks = [{name: x.split()[rank] for name, x in expected.items()} for rank in range(3)]
    assert gpus.gpus_of_ranks(environment, 3) == ranks
    assert gpus.gpus_of_ranks(environment, 1) == [{}]
