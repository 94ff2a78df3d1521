"""The assets that extract facts and judge the minutes by them."""
