"""The one test here that needs no torch."""

import importlib
import sys

import pytest


def test_without_torch_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "fastpsr.torch", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r'needs PyTorch.*pip install "\.\[torch\]"'):
        importlib.import_module("fastpsr.torch")
