"""The commands. This is the one layer that prints, and that turns errors into exit statuses."""
