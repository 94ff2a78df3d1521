"""The forecast for a CPU: a short measurement of this machine, and the seconds that follow from it."""
