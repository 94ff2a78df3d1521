"""What `meetmix export` writes besides an adapter."""
