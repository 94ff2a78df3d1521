"""The sentences that state what a study found. The report and the end of `meetmix run` are made from them."""
