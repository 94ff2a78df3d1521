"""Writing the minutes of a meeting of any length."""
