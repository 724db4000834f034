import os

from hypothesis import settings

# Two runs of tests share two cores, where OpenMP's threads would mostly spin for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
