"""The caller's half of ATEP. Each step's other half has the same name in `business.atep`."""
