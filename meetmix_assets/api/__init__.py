"""What a user can do with a study. These functions return values, and print nothing but progress."""
