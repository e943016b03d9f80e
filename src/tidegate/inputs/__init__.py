"""Files and frames as people save them, turned into clean columns."""
