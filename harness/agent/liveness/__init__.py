"""Which threads and tasks of this process can ever run again, while some of them do.

Unlike a snapshot, this is asked before the verdict, of a program that may be correct. It must leave no trace.
"""
