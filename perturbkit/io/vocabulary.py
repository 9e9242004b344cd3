"""The headings and cells by which tools and people mark the layout of a file."""

from perturbkit.study.vocabulary import any_case

# The identifier headers of the QIIME 2 metadata specification.
QIIME_ID = any_case(r"id|(sample|feature)[ -]?id|#(sample|otu) ?id|sample_name")
OPENS_HEADER = any_case(r"#?(sample|feature|otu)[ _-]?id|sample_name|#?clade[ _]name")
ID_HEADING = any_case(r"#?id|#?(sample|subject|patient|participant)s?[ ._-]?(ids?|names?)?")
SAMPLE_ID = any_case(r"(#|x\.)?\s*samples?[ ._-]?(ids?|names?)?")
PART_ID = any_case(
    r"(#|x\.)?\s*(z?otus?|asvs?|features?|tax(on|a|onomy)|clade|lineage|genes?|pathway|parts?"
    r"|phylum|family|genus|species|oxides?|elements?|components?)[ ._-]?(ids?|names?|num)?"
)
ID_LIKE = any_case(
    r"^#|^unnamed|id$|(^|[\W_])(ids?|samples?|subjects?|patients?|participants?|specimens?|index"
    r"|names?|codes?|no|number|z?otus?|asvs?|features?|tax(on|a|onomy)|genus|species|year)($|[\W_])"
)
ROW_NUMBERS = any_case(r"|unnamed: 0|\.\.\.1|index|#|no\.|row")
CODE_NAME = any_case(r"(id|code|fips|key)$")
SAMPLE_LABEL = any_case(r"(s|sample|[sed]r[rsx]|sam[ned]a?)[ ._-]?\d")

# The three columns of a long table.
LONG_SAMPLE = any_case(rf"{ID_HEADING.pattern}|specimen|run")
LONG_PART = any_case(rf"{PART_ID.pattern}|name|analyte|compound|mineral|activity|party|candidate")
LONG_AMOUNT = any_case(
    r"(read[ ._-]?)?counts?|reads|n|(rel(ative)?[ ._-]?)?abund(ance)?|amount|value|freq(uency)?"
    r"|share|proportion|percent(age)?|concentration|votes|minutes|hours|duration"
)

LINEAGE_COLUMN = any_case(r"taxonomy|taxon|(consensus ?)?lineage|classification")
NUMBERED_RANK = any_case(r"(rank|ta|taxonomy|level)[ ._]?\d+")
ANNOTATION_COLUMN = any_case(
    r"(ncbi|clade)?[ _]?tax(onomy)?[ _]?id|taxonomy_lvl|confidence|consensus|additional_species"
    r"|units?"
)

UNIT_HEADING = any_case(r"units?")
UNIT = any_case(
    r"units?|-|h|hours|min|minutes|(wt|vol|mol)?\.? ?%|pp[mb]|\w{1,3}/\w{1,3}|\(\D*\)|\[\D*\]"
)
SUMMARY_ROW = any_case(r"((grand|column) )?(totals?|sum)\W*|summe|gesamt|mean|average|median")
BELOW_LIMIT = any_case(
    r"[<≤]=?\s*(?P<limit>[\d.,]+(e[-+]?\d+)?\s?%?)|<?\s*(b\.?d\.?l?|l\.?o\.?[dq]|n\.?d|bld|blq)\.?"
    r"|<\s*m?d\.?l\.?|below (the )?(detection( limit)?|lod)|not detected"
)
