"""The data and evaluation core that `fsa` and `pcaseg` share."""
