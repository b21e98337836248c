# It is apart from the rest, which needs SQLite, because it is loaded into the programs that are recorded.
fusescope_library(log LINKS fusescope_run)
