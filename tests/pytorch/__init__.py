"""`make test-torch`. A folder named torch could be imported in place of the real one."""
