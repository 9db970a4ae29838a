"""One thread adds a key while another iterates."""

# expect: failed
import threading

d = {1: 1, 2: 2}
t = threading.Thread(target=lambda: d.update({3: 3}))
t.start()
s = [k for k in d]
t.join()
