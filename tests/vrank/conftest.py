import pytest
import torch

from warpjudge import vrank


@pytest.fixture
def cuda():
    if not vrank.built_with_cuda:
        pytest.skip("vrank was built without nvcc")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device("cuda", torch.cuda.current_device())


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else torch.device("cpu")


@pytest.fixture(params=["float16", "bfloat16", "float32", "float64"])
def dtype(request):
    return getattr(torch, request.param)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
