"""Really runs the members of a stack. The target's Python loads this folder as a package."""

MARK = "<cudawhy-trial>"  # starts each line of JSON that the server prints
