"""Run `first` and `second` of a program on two threads in every order of their instructions, and print the outcomes.

It shares nothing with the explorer, and passes by only the instructions that plainly move values within a frame. A
program may name further functions to stop in as `ALSO_IN`, and further instructions to stop at as `ALSO_AT`.
"""

import dis
import runpy
import sys
import threading
from queue import SimpleQueue

MOVES = ("LOAD_FAST", "STORE_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "POP_TOP", "PUSH_NULL", "COPY", "SWAP", "DUP_TOP")
MOVES += ("ROT_", "RETURN_", "RESUME", "PRECALL", "NOP", "NOT_TAKEN", "JUMP_FORWARD")

program = runpy.run_path(sys.argv[1])
functions = [program["first"], program["second"]]
codes = [function.__code__ for function in (*functions, *program.get("ALSO_IN", ()))]
moves = tuple(set(MOVES) - set(program.get("ALSO_AT", ())))
stops = [{step.offset for step in dis.get_instructions(code) if not step.opname.startswith(moves)} for code in codes]
gates, arrivals, here = [SimpleQueue(), SimpleQueue()], SimpleQueue(), threading.local()


def on_instruction(code, offset):
    if hasattr(here, "party") and offset in stops[codes.index(code)]:
        arrivals.put("stopped")
        gates[here.party].get()


def trace(frame, event, argument):
    frame.f_trace_opcodes = True
    if event == "opcode":
        on_instruction(frame.f_code, frame.f_lasti)
    return trace if frame.f_code in codes else None


def run(order):
    """Return the outcome, and the beginnings of the orders that depart from this one after `order`."""
    box, results, live, taken, others = program["fresh"](), [None, None], [], [], []

    def work(party):
        here.party = party
        results[party] = program["attempt"](functions[party], box)
        arrivals.put("ended")

    for party in (0, 1):
        threading.Thread(target=work, args=[party]).start()
        live += [party] * (arrivals.get() == "stopped")
    while live:
        party = order[len(taken)] if len(taken) < len(order) else live[0]
        others += [[*taken, other] for other in live[1:] if len(taken) >= len(order)]
        taken.append(party)
        gates[party].put(None)
        if arrivals.get() == "ended":
            live.remove(party)
    return program["outcome"](box, results), others


if sys.version_info >= (3, 12):
    sys.monitoring.use_tool_id(0, "brute force")
    sys.monitoring.register_callback(0, sys.monitoring.events.INSTRUCTION, on_instruction)
    for code in codes:
        sys.monitoring.set_local_events(0, code, sys.monitoring.events.INSTRUCTION)
else:
    threading.settrace(trace)
orders = [[]]
while orders:
    outcome, more = run(orders.pop())
    orders += more
    print(outcome)
