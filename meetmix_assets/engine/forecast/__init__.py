"""What a study will cost in hours, money, disk and memory, what it can detect, and the rehearsal."""
