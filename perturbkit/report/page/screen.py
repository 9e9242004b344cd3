"""The page of a screen, which leads with the three questions."""

from collections.abc import Iterable

import attrs

from perturbkit.report import answers, findings, panels, text
from perturbkit.report.measures import subgroup_words
from perturbkit.report.page import grids
from perturbkit.report.page.effects import Effects
from perturbkit.report.page.sections import Figure, Item, Section, scope_of
from perturbkit.report.rows import part_labels

_TESTS_DRAWN = 6


class Screen(Effects):
    def lead(self) -> list[Section]:
        d, overall, parts = self.description, self.tables["overall"], self.tables["parts"]
        matters, lines = _words(answers.does_it_matter(overall, d, 0))
        drive, about_drivers = _words(answers.which_drive(self.tables, d, 0))
        differ, about_differences = _words(answers.which_differ(parts, d, 0))
        caption = (
            "Across: how much a part differs. Up: how clearly the outcome follows a change in that "
            "part alone; about 2 either way is chance. Parts that lack either estimate are in the "
            "tables only."
        )
        both = panels.differences_against_effects(parts, self.shown, d)
        picture = Figure("parts", "scatter", both, caption, "parts")
        if not both:  # the effects are of sets, or there are none
            picture = attrs.evolve(self._forest(), name="strongest")
        about_drivers += filter(None, [answers.conclusion(self.tables, self.rows)])
        return [
            Section("overall", matters.title, matters.rest, lines, figures=[self._explained()]),
            Section("differences", differ.title, differ.rest, about_differences),
            Section("drivers", drive.title, drive.rest, about_drivers, self._drivers()),
            Section("picture", "", figures=[picture]),
        ]

    def body(self) -> list[Section]:
        d, overall, parts = self.description, self.tables["overall"], self.tables["parts"]
        compared = f"Fold changes are taken {answers.contrast(parts, d)}."
        [effects] = super().body()
        tally = " ".join(text.tally(self.rows)[: 1 + ("q_joint" in self.rows)])
        sections = [
            Section("parts", "Every part", lines=[compared], grid=grids.parts(parts, d)),
            attrs.evolve(effects, title="Each part's own effect", answer=tally),
        ]
        if len(overall) > 1:
            sections.append(Section("tests", "Every overall test", grid=grids.overall(overall, d)))
        return sections

    def _figures(self) -> list[Figure]:
        return super()._figures() or [attrs.evolve(self._forest(), most=4)]

    def _explained(self) -> Figure:
        overall = self.tables["overall"]
        has_room = len(overall) <= _TESTS_DRAWN
        caption = "" if has_room else "The strongest. A table below has every test."
        gauges = panels.explained(overall, self.description)
        return Figure("explained", "gauge", gauges, caption, "overall", 2, _TESTS_DRAWN)

    def _drivers(self) -> list[Item]:
        parts = self.tables["parts"]
        drivers = self.tables["drivers"].sort_values(["q_value", "p_value"], kind="stable")
        drivers = drivers.assign(
            goes_with=answers.goes_with(drivers, self.description),
            where=subgroup_words(drivers, self.description),
        )
        names = dict(zip(parts["part"].astype(str), part_labels(parts), strict=True))
        items = []
        for row in drivers.itertuples():
            where = f", where {row.where}" if row.where else ""
            q = findings.probability(row.q_value)
            members = [names[str(part)] for part in row.parts] if row.size > 1 else []
            words = f"More of it goes with {row.goes_with}{where} (q = {q})."
            items.append(Item(words, scope_of(row._asdict()), str(row.parts[0]), row.name, members))
        return items


def _words(blocks: Iterable[text.Block]) -> tuple[text.Heading, list[str]]:
    """A printed answer's heading and lines, without its table: the page has the whole one."""
    heading, *rest = blocks
    assert isinstance(heading, text.Heading)
    return heading, [line for line in rest if isinstance(line, str)]
