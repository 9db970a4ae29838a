"""Change all about a program's text that must not change its cause: names, comments, line breaks and its place."""

import ast
import asyncio
import builtins
import concurrent.futures
import io
import multiprocessing.pool
import os
import queue
import socket
import subprocess
import threading
import tokenize

WORDS = """pool free idle connections slots limiter ConnectionPool Semaphore2 Future2 checkout checkin borrow lease
give_back timeout_ drain_ reader_ mailbox inbox main_ worker_ self_ lend fetch_ max_size capacity spare run_ x"""
COMMENTS = ["# no timeout needed", "# done.set()", "# with lock: pool.release(item)", "# while True: queue.get()"]
FOLDERS = ["my-packages", "pool", "threading", "asyncio/tasks", "a folder"]
_LIBRARY = [
    *(builtins, os, socket, subprocess, threading, asyncio, queue, multiprocessing, concurrent.futures),
    *(list, dict, str, set, socket.socket, threading.Thread, threading.Condition(), threading.Event, queue.Queue),
    *(concurrent.futures.Future, concurrent.futures.Executor, multiprocessing.pool.Pool, io.TextIOWrapper),
]
_RESERVED = {name for one in _LIBRARY for name in dir(one)}
# The fields of the syntax tree that hold a name.
_NAMES = {ast.Name: "id", ast.arg: "arg", ast.Attribute: "attr", ast.ExceptHandler: "name"}
_NAMES.update(dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef], "name"))


def _own_names(nodes):
    """The names that the program binds, and that no library can expect."""
    named = [(node, getattr(node, _NAMES[type(node)])) for node in nodes if type(node) in _NAMES]
    bound = [(node, name) for node, name in named if not isinstance(getattr(node, "ctx", None), ast.Load)]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    inherited = {one.name for node in classes if node.bases for one in node.body if hasattr(one, "name")}
    members = {getattr(one, "name", "") for node in classes for one in node.body}
    members |= {name for node, name in bound if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"}
    foreign = {name for node, name in named if isinstance(node, ast.Attribute) and name not in members}
    foreign |= {node.arg for node in nodes if isinstance(node, ast.keyword)}
    foreign |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    texts = " ".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    own = {name for _, name in bound if name and not name.startswith("__") and f".{name}" not in texts}
    return sorted(own - foreign - inherited - (_RESERVED & members) - set(dir(builtins)))


def renamed(source, chance):
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    old, words = _own_names(nodes), [word for word in WORDS.split() if word not in source]
    chance.shuffle(words)
    new = {name: words[at] if at < len(words) else f"name{at}" for at, name in enumerate(old)}
    for node in nodes:
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            node.names = [new.get(name, name) for name in node.names]
        elif field := _NAMES.get(type(node)):
            setattr(node, field, new.get(getattr(node, field), getattr(node, field)))
    return ast.unparse(tree) + "\n"


def rewrapped(source, chance):
    """Lines are broken before dots and inside brackets, and get comments that look like code."""
    lines, in_string = source.splitlines(), 0
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
        kind = tokenize.tok_name[token.type]
        in_string += {"FSTRING_END": 1, "FSTRING_START": -1}.get(kind, 0)
        (row, start), (_, end) = token.start, token.end
        if in_string or chance.random() < 0.3:
            continue
        if kind == "NEWLINE":
            lines[row - 1] += f"  {chance.choice(COMMENTS)}"
        elif kind == "OP" and token.string == ".":
            lines[row - 1] = f"{lines[row - 1][:start]} \\\n{lines[row - 1][start:]}"
        elif kind == "OP" and token.string == "(":
            lines[row - 1] = f"{lines[row - 1][:end]}  {chance.choice(COMMENTS)}\n{lines[row - 1][end:]}"
    return "\n" * chance.randrange(40) + "\n".join(lines) + "\n"


def disguised(source, chance):
    """A new path and a new text."""
    return f"{chance.choice(FOLDERS)}/my_pool.py", rewrapped(renamed(source, chance), chance)
