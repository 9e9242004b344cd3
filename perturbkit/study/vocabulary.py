"""The names by which tools and people mark what a row or a column is."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# The identifier headers of the QIIME 2 metadata specification.
QIIME_ID = _words(r"id|(sample|feature)[ -]?id|#(sample|otu) ?id|sample_name")
OPENS_HEADER = _words(r"#?(sample|feature|otu)[ _-]?id|sample_name|#?clade[ _]name")
ID_HEADING = _words(r"#?id|#?(sample|subject|patient|participant)s?[ ._-]?(ids?|names?)?")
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

# The three columns of a long table.
LONG_SAMPLE = _words(rf"{ID_HEADING.pattern}|specimen|run")
LONG_PART = _words(rf"{PART_ID.pattern}|name|analyte|compound|mineral|activity|party|candidate")
LONG_AMOUNT = _words(
    r"(read[ ._-]?)?counts?|reads|n|(rel(ative)?[ ._-]?)?abund(ance)?|amount|value|freq(uency)?"
    r"|share|proportion|percent(age)?|concentration|votes|minutes|hours|duration"
)

LINEAGE_COLUMN = _words(r"taxonomy|taxon|(consensus ?)?lineage|classification")
NUMBERED_RANK = _words(r"(rank|ta|taxonomy|level)[ ._]?\d+")
ANNOTATION_COLUMN = _words(
    r"(ncbi|clade)?[ _]?tax(onomy)?[ _]?id|taxonomy_lvl|confidence|consensus|additional_species"
    r"|units?"
)
UNCLASSIFIED = _words(r"unclassified|unknown")
# HUMAnN's reads with no gene, and its genes with no pathway or group.
UNMAPPED = re.compile(r"(READS_)?UNMAPPED|UNINTEGRATED|UNGROUPED|UniRef\d+_unknown(: .*)?")

UNIT_HEADING = _words(r"units?")
UNIT = _words(
    r"units?|-|h|hours|min|minutes|(wt|vol|mol)?\.? ?%|pp[mb]|\w{1,3}/\w{1,3}|\(\D*\)|\[\D*\]"
)
SUMMARY_ROW = _words(r"((grand|column) )?(totals?|sum)\W*|summe|gesamt|mean|average|median")
TOTAL = _words(r"((grand|row|column)[ _.]?)?(totals?|sums?)\W*(\(.*\))?|summe|gesamt")
HAS_TOTAL = _words(r"(^|[\W_])(totals?|sum|depth)($|[\W_])|^total|library.?size")
_ANY_PERCENT = r"[\W_]*(wt|pct)?[\W_]*"
IRON_OXIDE = _words(rf"fe(o|2o3){_ANY_PERCENT}")
TOTAL_IRON = _words(rf"(fe(o|2o3)?[\W_]*(t|tot|total|\*)|(t|total)[\W_]*fe(o|2o3)?){_ANY_PERCENT}")
ELEMENT = re.compile(r"[A-Z][a-z]?")
BELOW_LIMIT = _words(
    r"[<≤]=?\s*(?P<limit>[\d.,]+(e[-+]?\d+)?\s?%?)|<?\s*(b\.?d\.?l?|l\.?o\.?[dq]|n\.?d|bld|blq)\.?"
    r"|<\s*m?d\.?l\.?|below (the )?(detection( limit)?|lod)|not detected"
)

# Beside these, NA is a place.
SHORT_CODE = re.compile(r"[A-Z]{2,5}")
REGION = re.compile(r"EU|EUR|EMEA|APAC|LATAM|ROW|Europe|Asia|Africa|Oceania")
PLACE_HEADING = _words(r"region|continent|country|nation|market|territory|(^|[\W_])iso")
