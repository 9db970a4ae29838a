"""A report as text, in each format. Names, messages and output come from users, and must stay text."""
