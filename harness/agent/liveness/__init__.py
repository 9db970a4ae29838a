"""Show that the threads and tasks which still run are heartbeats: they go round a loop for ever, and wake nobody.

Only what is listed here is understood, and anything else means no proof. Unlike a snapshot, this is asked before the
verdict, of a program that may be correct, so it runs none of the program's code and keeps none of its objects.
"""
