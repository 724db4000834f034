"""A vLLM platform plugin: the CPU, but scheduling asynchronously as a GPU does."""


def register():
    return "interpreted_platform.Interpreted"
