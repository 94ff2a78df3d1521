"""MeetMix's version. The build reads it from here, since an editable install's metadata lags behind its checkout."""

__version__ = "0.2.0"
