"""Writing a first study file for a folder of meetings, for `meetmix init`."""
