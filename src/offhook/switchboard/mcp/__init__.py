"""The switchboard as MCP tools."""
