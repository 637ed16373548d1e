"""The Model Context Protocol: serving a surface to other agents, and calling the tools of other servers."""
