"""A team of threads that shares out steps of a few microseconds, from Python or compiled code.

A step is a kernel `(bundle, share)`, run once for each share. The caller runs share 0 and posts the
others to helpers, which wait in compiled code: spinning at first, then asleep on a CPython lock. A
share that no helper has picked up is run by the caller, so a busy machine costs no waiting.
Numba's `prange` is no option: OpenMP kills forked children, and its workqueue aborts on concurrent calls.
"""

import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hedgerow.runtime.bundle import Bundle, address_of, call
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.views import Longs, Longs2, aligned_zeros, call_llvm, pointer_to

STATE, STEP, BUNDLE, WAKE_LOCK, DONE_LOCK = range(5)
IDLE, ASLEEP, POSTED, RUNNING, AWAITED, CLOSED = range(6)
_CAN_PAUSE = platform.machine().lower() in ("x86_64", "amd64")
SPINS = 3_000 if _CAN_PAUSE else 100_000

_allocate_lock = types.ExternalFunction("PyThread_allocate_lock", types.int64())
_free_lock = types.ExternalFunction("PyThread_free_lock", types.void(types.int64))
_acquire_lock = types.ExternalFunction("PyThread_acquire_lock", types.int32(types.int64, types.int32))
_release_lock = types.ExternalFunction("PyThread_release_lock", types.void(types.int64))


class Team(Bundle):
    size: int
    mailboxes: Longs2  # Two cache lines for each share.

    def run(self, step: Any, bundle: Bundle) -> None:
        _run(self, address_of(step), bundle.address)


@intrinsic
def _poll(_: Any, mailbox: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        state = pointer_to(context, builder, args[0], cgutils.intp_t(STATE))
        return builder.load_atomic(state, "acquire", 8, typ=cgutils.intp_t)

    return types.int64(mailbox), emit


@intrinsic
def _pause(_: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        if _CAN_PAUSE:
            call_llvm(builder, "llvm.x86.sse2.pause", None, [])

    return types.none(), emit


@intrinsic
def _swap(_: Any, mailbox: Any, new: Any) -> Any:
    """Set the state, and return the one before."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        state = pointer_to(context, builder, args[0], cgutils.intp_t(STATE))
        return builder.atomic_rmw("xchg", state, args[1], "seq_cst")

    return types.int64(mailbox, types.int64), emit


@intrinsic
def _move(_: Any, mailbox: Any, old: Any, new: Any) -> Any:
    """Set the state to `new` if it is `old`, and say whether it was."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        state = pointer_to(context, builder, args[0], cgutils.intp_t(STATE))
        return builder.extract_value(builder.cmpxchg(state, args[1], args[2], "seq_cst"), 1)

    return types.boolean(mailbox, types.int64, types.int64), emit


@inline
def _wait_while(mailbox: Longs, state: int, sleeping: int, lock: int) -> None:
    for _ in range(SPINS):
        if _poll(mailbox) != state:
            return
        _pause()
    if _move(mailbox, state, sleeping):
        _acquire_lock(mailbox[lock], 1)


@helper
def share_out(team: Team, step: int, bundle: Any) -> None:
    """Run every share of a step, and return when all are done."""
    for share in range(1, team.size):
        mailbox = team.mailboxes[share]
        mailbox[STEP], mailbox[BUNDLE] = step, bundle
        if _swap(mailbox, POSTED) == ASLEEP:
            _release_lock(mailbox[WAKE_LOCK])
    call(step, bundle, 0)
    for share in range(1, team.size):
        mailbox = team.mailboxes[share]
        if _poll(mailbox) == POSTED and _move(mailbox, POSTED, IDLE):
            call(step, bundle, share)
        else:
            _wait_while(mailbox, RUNNING, AWAITED, DONE_LOCK)


@kernel
def _run(team: Team, step: int, bundle: int) -> None:
    share_out(team, step, bundle)


@kernel
def _serve(team: Team, share: int) -> None:
    mailbox = team.mailboxes[share]
    while _poll(mailbox) != CLOSED:
        _wait_while(mailbox, IDLE, ASLEEP, WAKE_LOCK)
        if _move(mailbox, POSTED, RUNNING):
            call(mailbox[STEP], mailbox[BUNDLE], share)
            if _swap(mailbox, IDLE) == AWAITED:
                _release_lock(mailbox[DONE_LOCK])


OPEN, CLOSE, FREE = range(3)


@kernel
def _manage(team: Team, action: int) -> None:
    for share in range(1, team.size):
        mailbox = team.mailboxes[share]
        for lock in range(WAKE_LOCK, DONE_LOCK + 1):
            if action == OPEN:
                mailbox[lock] = _allocate_lock()
                _acquire_lock(mailbox[lock], 1)
            elif action == FREE:
                _free_lock(mailbox[lock])
        if action == CLOSE and _swap(mailbox, CLOSED) == ASLEEP:
            _release_lock(mailbox[WAKE_LOCK])


def solo() -> Team:
    return Team(size=1, mailboxes=np.empty((0, 0), np.int64))


@contextmanager
def team_of(size: int) -> Iterator[Team]:
    """A team whose helper threads live only as long as the block, which makes forking safe."""
    team = Team(size=size, mailboxes=aligned_zeros((size, 16), np.int64))
    helpers = [threading.Thread(target=_serve, args=(team, share), daemon=True) for share in range(1, size)]
    if not helpers:
        yield team
        return
    address_of(_serve)
    _manage(team, OPEN)
    try:
        for thread in helpers:
            thread.start()
        yield team
    finally:
        _manage(team, CLOSE)
        for thread in filter(threading.Thread.is_alive, helpers):
            thread.join()
        _manage(team, FREE)
