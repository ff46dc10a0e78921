import signal

import pytest


@pytest.fixture(autouse=True)
def ctrl_c_is_heeded():
    """A shell starts a background job with SIGINT ignored, and Python then raises no KeyboardInterrupt."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
