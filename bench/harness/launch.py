"""Runs a command and writes its seconds and peak RSS to a file: launch.py FILE COMMAND...

Linux starts a child's peak RSS at its parent's, so the parent has to be a process this small.
"""

import os
import sys
import time


def main(usage_path: str, command: list[str]) -> int:
    started = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - started
    os.write(os.open(usage_path, os.O_WRONLY), f"{seconds} {usage.ru_maxrss * 1024}".encode())
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
