"""The options and the printing that the commands share."""
