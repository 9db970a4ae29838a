# expect: hung never_signalled
# waits: pipe_read
import os
import select

outer, inner = select.epoll(), select.epoll()
inner.register(os.eventfd(0), select.EPOLLIN)
outer.register(inner, select.EPOLLIN)
outer.poll()
