"""The engines. Each is imported only when it is used, so neither needs the other."""
