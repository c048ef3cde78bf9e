"""Users' files: each is opened as a sheet, given roles, joined, and handed on as tables."""
