"""Starting the command again, with a setting that glibc's allocator reads only when a process starts.

Aligning a tensor leaves crumbs on both sides of it. glibc caches them, so freed tensors cannot merge or be
used again, and training on a CPU with `runtime.keep_memory` needs about a third more memory.
"""

import os
import platform
import sys
from contextlib import suppress

TUNING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}


def restart_tuned() -> None:
    """Does nothing if the user tunes glibc, or if a debugger or another program has started this one."""
    program = next((word for word in sys.orig_argv[1:] if not word.startswith("-")), None)
    fresh = program in ("ltssl", sys.argv[0]) and "torch" not in sys.modules
    if fresh and platform.libc_ver()[0] == "glibc" and "GLIBC_TUNABLES" not in os.environ:
        # The option's value is the next `program`, so this happens once, even if glibc drops the variable.
        command = [sys.executable, "-X", "tuned", *sys.orig_argv[1:]]
        with suppress(OSError):
            os.execve(sys.executable, command, os.environ | TUNING)
