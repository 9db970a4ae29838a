"""What differs between versions of CPython, as named behaviours. Other code asks for these, never for a version."""

import sys

_VERSION = sys.version_info[:2]

# Whether the entries below have been checked against this interpreter. If not, they are guesses, and nothing may be
# claimed or written to memory on their account.
IS_KNOWN = (
    sys.implementation.name == "cpython"
    and (3, 7) <= _VERSION <= (3, 15)
    and sys.maxsize > 1 << 32
    and sys.byteorder == "little"
)
KNOWN_RANGE = "3.7 to 3.15"
NAME = "{} {}.{}".format(sys.implementation.name, *_VERSION)
IS_FREE_THREADED = "t" in getattr(sys, "abiflags", "")

# The value stack has one depth at each instruction. Earlier, a `finally` block had several.
HAS_FIXED_STACK_DEPTHS = _VERSION >= (3, 9)
# A table says which handler guards an instruction. Earlier, instructions pushed blocks on a stack.
HAS_EXCEPTION_TABLE = _VERSION >= (3, 11)
# Every call has a place on the stack for `self`, and the lowest bit of LOAD_GLOBAL's argument pushes an empty one.
CALLS_HAVE_PLACE_FOR_SELF = _VERSION >= (3, 11)
# The lowest bit of LOAD_ATTR's argument makes it load a method, for which there was LOAD_METHOD.
LOAD_ATTR_LOADS_METHODS = _VERSION >= (3, 12)
# Before, a call of a bound method left that object on the stack, and not its function.
UNPACKS_BOUND_METHODS = _VERSION >= (3, 11)
# A generator's first instruction finds a value on the stack.
GENERATORS_BEGIN_WITH_A_VALUE = (3, 10) <= _VERSION < (3, 13)
# `dis.stack_effect` can be asked for the effect of an instruction that does not jump.
STACK_EFFECTS_DEPEND_ON_JUMPS = _VERSION >= (3, 8)
# An instruction before each call is said to take the arguments from the stack, although it leaves them there.
HAS_PRECALL = _VERSION == (3, 11)
# A call with `*` has a place on the stack for `**` even if it has none.
SPREAD_CALLS_HAVE_PLACE_FOR_KEYWORDS = _VERSION >= (3, 14)
# When an exception leaves a `with` block, `__exit__` lies at most so many places from the top of the stack.
PLACES_DOWN_TO_EXIT = 5 if _VERSION >= (3, 14) else 4 if _VERSION >= (3, 11) else 7
# A `for` loop keeps its iterator on the stack. Since 3.15 that may be a list or the like, with an index above it.
PLACES_OF_AN_ITERATOR = 2 if _VERSION >= (3, 15) else 1
# A generator expression gets its iterator in the call that makes it, where no event comes. Earlier its caller did that.
GENERATOR_EXPRESSIONS_GET_THEIR_ITERATOR = _VERSION >= (3, 15)
# `sys.monitoring` can ask for events at single instructions. Earlier, only `sys.settrace` could, and then at all.
HAS_MONITORING = _VERSION >= (3, 12)
# The functions with which a program takes one of its tool ids, or gives it up.
FUNCTIONS_FOR_TOOL_IDS = ("use_tool_id", "free_tool_id", *(["clear_tool_id"] if _VERSION >= (3, 14) else []))
# A frame's variables are copied for each call of a trace function. Later, only once somebody has read `f_locals`.
TRACING_ALWAYS_COPIES_LOCALS = _VERSION < (3, 11)
# The `__file__` of a script is absolute. Earlier it was the path as typed.
SCRIPT_PATHS_ARE_ABSOLUTE = _VERSION >= (3, 9)
# `threading` starts a thread with a handle, and joins it by that. Earlier it waited for a lock of the thread's.
THREADS_HAVE_HANDLES = _VERSION >= (3, 13)
TASKS_HAVE_NAMES = _VERSION >= (3, 8)
HAS_LAZY_IMPORTS = IS_KNOWN and _VERSION >= (3, 15)
# A thread may begin an import while it waits for the lock of another.
IMPORTS_NEST = _VERSION >= (3, 12)

# In bytes from the start of a thread's state: its profile function, its trace function, and the exception that another
# thread has asked it to raise.
THREAD_HOOK_OFFSETS = {
    (3, 7): (56, 64, 168, 224),  # and its wrapper for coroutines
    (3, 11): (64, 72, 144),
    (3, 12): (64, 72, 128),
    (3, 13): (80, 88, 144),
    (3, 14): (80, 88, 144),
    (3, 15): (104, 112, 168),
}.get(_VERSION, (56, 64, 168))
# A suspended generator or coroutine refers to its variables and its value stack. Earlier, its frame object did.
GENERATORS_OWN_THEIR_FRAMES = _VERSION >= (3, 11)
# A thread may lose the GIL between any two instructions. Later it does so only at calls and loops.
SWITCHES_AT_ANY_INSTRUCTION = _VERSION < (3, 10)
BYTES_PER_JUMP_UNIT = 1 if _VERSION < (3, 10) else 2
# A frame object only points to the interpreter's frame, in which a cell has the place of the argument that it holds.
FRAME_OBJECTS_ARE_PROXIES = CELLS_SHARE_THE_PLACE_OF_ARGUMENTS = _VERSION >= (3, 11)
# For a tracer, a frame notes how deep its value stack is. Earlier it noted the address of the top.
FRAMES_NOTE_A_DEPTH = _VERSION == (3, 10)
# A RecursionError is raised once. Unless the stack then unwinds, the next overflow is fatal.
RAISES_RECURSION_ERROR_ONCE = _VERSION < (3, 10)
# A bare `raise` brings back the traceback that the exception had when it was caught.
RERAISES_THE_OLD_TRACEBACK = _VERSION < (3, 11)
# Reading `f_locals` leaves a dictionary of the variables on the frame. Later it gives a view of them.
FRAMES_KEEP_A_COPY_OF_LOCALS = _VERSION < (3, 13)
# PyPy's gives the first line of each function instead.
FAULTHANDLER_GIVES_LINES = sys.implementation.name == "cpython"
# No signal handler runs in a fork that the interpreter was not told of.
SIGNALS_CHECK_THE_PID = _VERSION < (3, 8)
