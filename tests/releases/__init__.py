"""What each release has stored, which every later one must open and carry on from.

Each folder is a release, and each file in it what one of scenarios.py left. scripts/record-release adds a
folder. An old one is never changed, and so a scenario's `resume` has to suit all that it ever recorded.
"""
