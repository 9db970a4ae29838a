"""A plain read on a terminal ends by the termios VTIME timer, although both ends are in this process."""

import os
import termios

master, slave = os.openpty()
settings = termios.tcgetattr(slave)
settings[3] &= ~termios.ICANON
settings[6][termios.VMIN] = 0
settings[6][termios.VTIME] = 3  # tenths of a second
termios.tcsetattr(slave, termios.TCSANOW, settings)
assert os.read(slave, 1) == b""
