import socket

import pytest
import torch


@pytest.fixture(autouse=True)
def connections(monkeypatch):
    """No test here reaches the network: an attempt fails at once, and fails the test."""
    tried = []

    def refuse(*address, **_):
        tried.append(address)
        raise RuntimeError("no network in tests")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    with torch.no_grad():
        yield
    assert not tried
