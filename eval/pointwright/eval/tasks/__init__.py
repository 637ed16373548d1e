"""Task benchmarks: whole runs of the agent, judged by what they leave behind."""
