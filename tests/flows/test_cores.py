import os
import time

import pytest

from liftworks.errors import InputError
from liftworks.tasks.runners import cores, on_all_cores


def square(number):
    time.sleep(0.01)  # so that the next call finds this process busy
    if number < 0:
        raise InputError(f"{number} is negative.")
    return number**2, os.getpid()


@pytest.mark.skipif(cores() < 2, reason="needs a second core")
def test_calls_are_shared_with_a_helper_and_come_back_in_order():
    squares, processes = zip(*on_all_cores(square, [{"number": n} for n in range(20)]), strict=True)
    assert list(squares) == [n**2 for n in range(20)]
    assert {os.getpid()} < set(processes)


def test_bad_input_keeps_its_message_wherever_it_is_found():
    with pytest.raises(InputError, match="-1 is negative"):
        list(on_all_cores(square, [{"number": -n} for n in range(20)]))
