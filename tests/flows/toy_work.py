"""In a module that a helper process can import."""

import os
import time

from liftworks.errors import InputError


def square(number):
    time.sleep(0.01)  # so that the next call finds this process busy
    if number < 0:
        raise InputError(f"{number} is negative.")
    return number**2, os.getpid()
