"""The one place where words become facts, in English, French and Spanish."""
