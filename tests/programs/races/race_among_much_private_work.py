"""Each thread works long on its own objects, so most schedules switch only in the one function that shares any."""

# expect: failed
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
totals, lock = {}, threading.Lock()


def tally(words):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def publish(counts):
    with lock if FIXED else threading.Lock():
        totals["words"] = totals.get("words", 0) + sum(counts.values())


def work():
    publish(tally(str(number) for number in range(150)))
    tally(str(number) for number in range(150))


threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert totals == {"words": 300}
