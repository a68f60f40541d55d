"""Days and times as people say them and recognizers write them."""

from offhook.language.times.reading import read_choice, read_times
from offhook.language.times.values import Clock, Day, PartOfDay, TimeMention

__all__ = ["Clock", "Day", "PartOfDay", "TimeMention", "read_choice", "read_times"]
