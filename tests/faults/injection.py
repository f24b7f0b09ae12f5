"""Runs a function in a forked process that is killed, or finds the disk full, at each of its writes in turn."""

import errno
import itertools
import os
import signal
import sys
import traceback

FINISHED, REFUSED, BROKEN = 0, 1, 2


def at_every_write(fault, work):
    """Yield after each run that met the fault. The last run meets none."""
    for number in itertools.count():
        if not (child := os.fork()):
            os._exit(_run(fault, work, number))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == FINISHED:
            assert number > 2
            return
        assert code == {"kill": -signal.SIGKILL, "full disk": REFUSED}[fault]
        yield


def _run(fault, work, writes_left):
    def watch(event, arguments):
        nonlocal writes_left
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if opens or event in ("os.mkdir", "os.rename", "os.truncate", "subprocess.Popen"):
            if writes_left:
                writes_left -= 1
            elif fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            else:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    try:
        work()
    except OSError:
        return REFUSED
    except BaseException:
        traceback.print_exc()
        return BROKEN
    return FINISHED
