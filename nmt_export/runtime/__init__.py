"""Use an export: in this process, through a server, or on whole files."""
