"""The filter on a confined program's system calls, compiled by libseccomp."""

import ctypes
import errno
import socket
import tempfile
from functools import cache

# Ways to other processes, namespaces and mounts, and rarely needed parts of the kernel.
_DENIED = """
    acct add_key bpf chroot clock_adjtime clock_settime delete_module fanotify_init finit_module
    fsconfig fsmount fsopen fspick init_module io_uring_enter io_uring_register io_uring_setup
    ioperm iopl kcmp kexec_file_load kexec_load keyctl mount mount_setattr move_mount
    name_to_handle_at open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root
    process_vm_readv process_vm_writev ptrace quotactl reboot request_key setns settimeofday
    swapoff swapon syslog umount2 unshare userfaultfd
""".split()  # noqa: SIM905
# These hold memory that a limit on the address space does not count.
_UNCOUNTED = ["memfd_create", "memfd_secret", "mq_open", "msgget", "semget", "shmget"]
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_GREATER, _MASKED_EQUAL = 6, 7
_CLONE_THREAD, _CLONE_NEWUSER = 0x00010000, 0x10000000


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


@cache
def program(*, single_process: bool) -> bytes:
    """As BPF. With `single_process` a fork fails with EAGAIN. OSError if it cannot be made."""
    rules: list[tuple[str, int, _Comparison | None]] = [
        *((name, errno.EPERM, None) for name in _DENIED),
        ("clone3", errno.ENOSYS, None),  # Its flags cannot be read, and libc falls back to clone.
        ("clone", errno.EPERM, _Comparison(0, _MASKED_EQUAL, _CLONE_NEWUSER, _CLONE_NEWUSER)),
        # Some families, such as vsock, are not bounded by a network namespace.
        ("socket", errno.EAFNOSUPPORT, _Comparison(0, _GREATER, socket.AF_INET6, 0)),
    ]
    if single_process:
        rules += [(name, errno.EPERM, None) for name in _UNCOUNTED]
        rules += [(name, errno.EAGAIN, None) for name in ("fork", "vfork")]
        rules += [("clone", errno.EAGAIN, _Comparison(0, _MASKED_EQUAL, _CLONE_THREAD, 0))]
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(_ALLOW)))
    try:
        for name, code, comparison in rules:
            number = library.seccomp_syscall_resolve_name(name.encode())
            if number == -1:
                raise OSError(f"libseccomp is too old to know of {name}")
            compared = (1, ctypes.byref(comparison)) if comparison else (0, None)
            if library.seccomp_rule_add_array(context, _FAIL | code, number, *compared):
                raise OSError(f"libseccomp refused the rule for {name}")
        with tempfile.TemporaryFile() as file:
            if library.seccomp_export_bpf(context, file.fileno()):
                raise OSError("libseccomp could not write the filter")
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)
