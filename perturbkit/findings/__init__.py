"""The three questions: whether the composition matters, which parts differ, which drive."""
