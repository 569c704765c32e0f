"""From a folder of maps to one table, and a contact sheet."""
