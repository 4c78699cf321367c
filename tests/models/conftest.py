from functools import cache

import pytest

from sigmavortex.models.host import ModelHost
from sigmavortex.models.resolving import resolve


@pytest.fixture(scope="module")
def run():
    """Calls a method of a real model, which is loaded once for the module."""
    host = cache(lambda spec: ModelHost(resolve(spec, on_gpu=False)))
    return lambda spec, method, inputs: [served.output for served in host(spec).run(method, inputs)]
