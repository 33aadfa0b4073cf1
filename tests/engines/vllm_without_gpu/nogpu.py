"""The entry point by which vLLM finds our platform, when this folder is on its PYTHONPATH."""


def register():
    return "nogpu_platform.NoGpu"
