"""Waits for a signal that never comes, with a timeout; the untimed sigwait is the same system call."""

import signal

signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
assert signal.sigtimedwait({signal.SIGUSR1}, 0.3) is None
