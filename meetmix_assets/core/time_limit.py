"""Tells a long step that its process is about to be ended, so that it can save its work more often."""

import threading

time_is_nearly_up = threading.Event()
