"""One attempt at a cell. run.py has its stages; they observe, and leave every verdict to the judge."""
