"""Run a program's threads one at a time, in a chosen order. This is the in-process half of `harness.search`.

What a search finds here is only a suspicion. It counts once a fresh process has replayed it under the ordinary watch.
"""
