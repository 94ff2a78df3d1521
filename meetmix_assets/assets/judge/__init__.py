"""The assets that extract facts and use them to judge the minutes."""
