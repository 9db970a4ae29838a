"""The source of a new scenario, from a template or from a reporter's script."""

KINDS = ("fork", "reuse", "deadlock", "thread-local", "race", "processes", "asyncio", "linearizable", "leak", "native")
