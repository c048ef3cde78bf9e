import fastpsr.cli.backend  # noqa: F401  # it joins the app
from fastpsr.cli.app import program

program.cache_clear()  # which another test's collection may have filled without that command
