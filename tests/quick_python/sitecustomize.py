"""The tests start hundreds of Pythons, which would each spend a third of their time searching PyTorch's
objects for garbage. Young objects are still collected as usual.
"""

import atexit
import gc

young, older, _ = gc.get_threshold()
gc.set_threshold(young, older, 1000)
atexit.register(gc.freeze)
