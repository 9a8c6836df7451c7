"""These tests put the real binary before real clients. scripts/try-clients runs them."""

import socket

import pytest
from sandbox import Sandbox


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "These need a network namespace. Run scripts/try-clients."


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)
