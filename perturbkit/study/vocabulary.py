"""The names by which tools and people mark what a part or a variable is."""

import re
from collections.abc import Iterable

import numpy as np


def any_case(pattern: str) -> re.Pattern[str]:
    """A pattern that ignores case."""
    return re.compile(pattern, re.IGNORECASE)


def which_are(name: re.Pattern[str], labels: Iterable[str]) -> np.ndarray:
    """A mask of the labels that are, as a whole, such a name."""
    return np.array([name.fullmatch(label) is not None for label in labels], dtype=bool)


PART_LABEL = any_case(r"(z?otu|asv|sv|esv|denovo|taxon)[ ._-]?\d+.*|[acgtn]{40,}|x?[0-9a-f]{32}")
VARIABLE = any_case(
    r"labels?|class|outcome|response|treatment|diagnosis|group|batch|subject|age|sex|gender|bmi|ph"
)
DOMAIN = any_case(r"root|bacteria|archaea|eukaryot[ae]s?|fungi|viruses|others?|rest|remainder")
UNCLASSIFIED = any_case(r"unclassified|unknown")
# HUMAnN's reads with no gene, and its genes with no pathway or group.
UNMAPPED = re.compile(r"(READS_)?UNMAPPED|UNINTEGRATED|UNGROUPED|UniRef\d+_unknown(: .*)?")

TOTAL = any_case(r"((grand|row|column)[ _.]?)?(totals?|sums?)\W*(\(.*\))?|summe|gesamt")
HAS_TOTAL = any_case(r"(^|[\W_])(totals?|sum|depth)($|[\W_])|^total|library.?size")
_ANY_PERCENT = r"[\W_]*(wt|pct)?[\W_]*"
IRON_OXIDE = any_case(rf"fe(o|2o3){_ANY_PERCENT}")
TOTAL_IRON = any_case(
    rf"(fe(o|2o3)?[\W_]*(t|tot|total|\*)|(t|total)[\W_]*fe(o|2o3)?){_ANY_PERCENT}"
)
ELEMENT = re.compile(r"[A-Z][a-z]?")

# Beside these, NA is a place.
SHORT_CODE = re.compile(r"[A-Z]{2,5}")
REGION = re.compile(r"EU|EUR|EMEA|APAC|LATAM|ROW|Europe|Asia|Africa|Oceania")
PLACE_HEADING = any_case(r"region|continent|country|nation|market|territory|(^|[\W_])iso")
