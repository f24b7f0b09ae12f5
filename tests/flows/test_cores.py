import os

import pytest
from flows.toy_work import square

from liftworks.errors import InputError
from liftworks.tasks.parallel import cores, on_all_cores


@pytest.mark.skipif(cores() < 2, reason="needs a second core")
def test_calls_are_shared_with_a_helper_and_come_back_in_order():
    squares, processes = zip(*on_all_cores(square, [{"number": n} for n in range(20)]), strict=True)
    assert list(squares) == [n**2 for n in range(20)]
    assert {os.getpid()} < set(processes)


def test_bad_input_keeps_its_message_wherever_it_is_found():
    with pytest.raises(InputError, match="-1 is negative"):
        list(on_all_cores(square, [{"number": -n} for n in range(20)]))
