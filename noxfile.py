import compat

compat.register_sessions()
