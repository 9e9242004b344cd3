"""The names by which tools and people mark what a row or a column is."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# The identifier headers of the QIIME 2 metadata specification.
QIIME_ID = _words(r"id|(sample|feature)[ -]?id|#(sample|otu) ?id|sample_name")
OPENS_HEADER = _words(r"#?(sample|feature|otu)[ _-]?id|sample_name|#?clade[ _]name")
SAMPLE_ID = _words(r"(#|x\.)?\s*samples?[ ._-]?(ids?|names?)?")
PART_ID = _words(
    r"(#|x\.)?\s*(z?otus?|asvs?|features?|tax(on|a|onomy)|clade|lineage|genes?|pathway|parts?"
    r"|phylum|family|genus|species|oxides?|elements?|components?)[ ._-]?(ids?|names?|num)?"
)
ID_LIKE = _words(
    r"^#|^unnamed|id$|(^|[\W_])(ids?|samples?|subjects?|patients?|participants?|specimens?|index"
    r"|names?|codes?|no|number|z?otus?|asvs?|features?|tax(on|a|onomy)|genus|species|year)($|[\W_])"
)
ROW_NUMBERS = _words(r"|unnamed: 0|\.\.\.1|index|#|no\.|row")
CODE_NAME = _words(r"(id|code|fips|key)$")
SAMPLE_LABEL = _words(r"(s|sample|[sed]r[rsx]|sam[ned]a?)[ ._-]?\d")
PART_LABEL = _words(r"(z?otu|asv|sv|esv|denovo|taxon)[ ._-]?\d+.*|[acgtn]{40,}|x?[0-9a-f]{32}")
VARIABLE = _words(
    r"labels?|class|outcome|response|treatment|diagnosis|group|batch|subject|age|sex|gender|bmi|ph"
)
DOMAIN = _words(r"root|bacteria|archaea|eukaryot[ae]s?|fungi|viruses|others?|rest|remainder")

LINEAGE_COLUMN = _words(r"taxonomy|taxon|(consensus ?)?lineage|classification")
ANNOTATION_COLUMN = _words(
    r"(ncbi|clade)?[ _]?tax(onomy)?[ _]?id|taxonomy_lvl|confidence|consensus|additional_species"
)
UNCLASSIFIED = _words(r"unclassified|unknown")

UNIT = _words(r"units?|-|(wt|vol|mol)?\.? ?%|pp[mb]|\w{1,3}/\w{1,3}|\(\D*\)|\[\D*\]")
SUMMARY_ROW = _words(r"((grand|column) )?(totals?|sum)\W*|summe|gesamt|mean|average|median")
TOTAL = _words(r"((grand|row|column)[ _.]?)?(totals?|sums?)\W*(\(.*\))?|summe|gesamt")
HAS_TOTAL = _words(r"(^|[\W_])(totals?|sum|depth)($|[\W_])|^total|library.?size")
BELOW_LIMIT = _words(
    r"[<≤]=?\s*(?P<limit>[\d.,]+(e[-+]?\d+)?\s?%?)|<?\s*(b\.?d\.?l?|l\.?o\.?[dq]|n\.?d|bld|blq)\.?"
    r"|<\s*m?d\.?l\.?|below (the )?(detection( limit)?|lod)|not detected"
)
