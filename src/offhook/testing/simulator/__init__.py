"""Simulated customers and hosts, with goals and truths of their own, that test a node's calls."""

from offhook.testing.simulator.generating import generate
from offhook.testing.simulator.playing import play
from offhook.testing.simulator.scenarios import CustomerScenario, HostScenario, Scenarios
from offhook.testing.simulator.scoring import Score

__all__ = ["CustomerScenario", "HostScenario", "Scenarios", "Score", "generate", "play"]
