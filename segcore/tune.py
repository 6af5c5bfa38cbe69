import os
V = dict(kv.split("=") for kv in os.environ.get("TUNE", "").split())
def T(name, default):
    return type(default)(V.get(name, default))
