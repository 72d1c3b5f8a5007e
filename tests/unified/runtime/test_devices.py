import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import unified as un


def test_on_several_xla_devices():
    file = Path(__file__).with_name("on_four_devices.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["cpu:99", "abacus", "cpu:", "cpu:-1", "", un.Device("cpu", 99)])
def test_an_unknown_device_is_named(mode, name):
    with pytest.raises(un.NotFoundError, match="device"):
        mode(lambda x: x.to_device(name))(un.ones(2))
    with pytest.raises(un.NotFoundError, match="device"), un.device(name):
        pass


def test_a_number_is_no_device():
    with pytest.raises(un.DTypeError, match="such as 'cpu:1'"):
        un.ones(2).to_device(0)


def test_to_device_gives_a_tensor_of_its_own(backend):
    x = un.ones(2)
    y = x.to_device(x.device)
    y += 1
    assert (x.tolist(), y.tolist()) == ([1, 1], [2, 2])


class Shelved(un.TensorHandle):
    def __init__(self, context, array, device):
        self.context, self.native, self.device = context, np.asarray(array), device
        self.shape, self.dtype = self.native.shape, self.native.dtype

    def numpy(self):
        return self.native


class OnOneShelf(un.Operation):
    def __init__(self, context, name):
        self.context, self.name = context, name

    def execute(self, /, *inputs, **attrs):
        (device,) = {x.device for x in inputs}
        host = un.get_backend("numpy")
        (result,) = host.operation(self.name).execute(
            *[host.handle(x.native) for x in inputs], **attrs
        )
        return (Shelved(self.context, result.native, device),)


class Shelves(un.Context):
    """A plugin with two devices, whose kernels refuse to mix them."""

    name = "shelves"

    def devices(self):
        return un.Device("shelf", 0), un.Device("shelf", 1)

    def operation(self, name):
        if name not in un.primitives() or not un.primitives()[name].required:
            raise un.UnsupportedOpError(name)
        return OnOneShelf(self, name)

    def handle(self, array, device=None):
        return Shelved(self, np.array(array), device or self.devices()[0])


@pytest.mark.parametrize("compile", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_a_plugin_gets_its_operands_on_one_device(compile):
    with un.backend(Shelves()):
        x, y = un.asarray(2.0), un.asarray(3.0, device="shelf:1")
        value, slope = compile(un.value_and_grad(lambda x, y: x * y + 1, 1))(x, y)
        assert [(z.item(), str(z.device)) for z in (value, slope)] == [
            (7, "shelf:1"),
            (2, "shelf:1"),
        ]
        with un.device("shelf:0"):
            assert compile(un.negative)(y).device == x.device
