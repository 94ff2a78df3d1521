"""Reading bytes as text, tables and Word documents."""
