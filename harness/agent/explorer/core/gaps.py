"""What a search can leave untried although it runs every order of its switch points. Any gap withdraws its claims."""

from __future__ import annotations

TIMEOUT = "timeout"  # a wait with a time limit was not allowed to end while other threads could run
SLEEP = "sleep"  # the same for a sleep
DELAY = "delay"  # the limit on delays was lower than usual, and that has ruled one out
CLOCK = "clock"  # a thread read a clock beside others, and could have come to that later
LOOP = "loop"  # a thread was forced to give way
IMPORT = "import"  # a module was imported in one piece beside other threads
NATIVE_CALL = "native_call"  # threads shared something in a call that the explorer cannot split
DEATH = "death"  # the garbage collector, or a free-threaded build, could free an object at another moment
INSIDES = "insides"  # the program used what a queue, an event or the like keeps under its own lock
SIGNAL = "signal"  # a handler ran whenever its signal came, or an alarm was set and could have come
UNFINISHED = "unfinished"  # the time budget ended in a schedule that had run far longer than the others
SCOPE = "scope"  # the user took the switch points out of some code
NATIVE_THREAD = "native_thread"
NATIVE_CODE = "native_code"  # its threads were scheduled, but only some of its instructions are switch points
CHILD = "child"
FOREIGN_LOOP = "foreign_loop"
OUTSIDE = "outside"  # a thread waited for something that the scheduler does not know, or ran on without it
