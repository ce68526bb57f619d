"""Really runs the members of a stack. The target's Python loads this folder as a package."""

MARK = "<cudawhy-trial>"  # starts each line of JSON that the server prints
COPY_MARK = ".cudawhy-copy"  # in a prefix whose files are links to a real environment's
