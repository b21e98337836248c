"""The tests start Python a thousand times, and full collections would be a tenth of their time."""

import gc

gc.set_threshold(*gc.get_threshold()[:2], 1000)
