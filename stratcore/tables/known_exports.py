"""The exports that are known by their headers, one entry each. A pattern matches a whole `name_key`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Export:
    name: str
    signature: tuple[str, ...]
    """Each of these patterns must match a header, as must each criterion that is not `optional`."""
    ids: tuple[str, ...] = ()
    """A row's ID is the first of these that it has."""
    ignored: dict[str, str] = field(default_factory=dict)
    """Columns that are used only if the user names them, each with the reason."""

    # Of objects to stratify
    objects: tuple[str, str] | None = None
    """What one row is, and several."""
    label: str = ""
    criteria: dict[str, str] = field(default_factory=dict)
    """A name that stays the same from year to year, and the pattern of its header."""
    optional: tuple[str, ...] = ()
    minimize: tuple[str, ...] = ()
    aggregates: frozenset[str] = frozenset()
    """IDs that stand for groups of the other objects."""
    indicators_in: str = ""
    """The column that names each row's indicator, where the other columns are years."""

    # Of responses
    layout: str = "auto"
    columns: tuple[str, ...] = ()
    """The species, then its amount."""
    absent: tuple[str, str] = ("", "")
    """A column, and the value by which it says that the species was not there."""
    cases: str = ""
    """Matches a whole header, and captures the case's ID."""
    one_value: str = ""
    """A column whose values mark rows that cannot be compared."""


_CITES = "(cites|citations)"
_YEAR = r"(\d{4})?"
_JOURNALS, _COUNTRIES, _UNIVERSITIES = ("journal", "journals"), ("country", "countries"), ("university", "universities")
_QS_NAME, _THE_NAME = "institution(name)?|(university)?name|university", "(university|institution)?name|university"
_JCR_NAME, _SCOPUS_NAME = "journalname|fulljournaltitle", "(source)?title"
_OVERALL = {"(qs|scores)?overall(score)?": "the overall score, made from the criteria"}
_WORLD_BANK_GROUPS = """
    AFE AFW ARB CEB CSS EAP EAR EAS ECA ECS EMU EUU FCS HIC HPC IBD IBT IDA IDB IDX INX LAC LCN LDC LIC LMC LMY LTE MEA
    MIC MNA NAC OED OSS PRE PSS PST SAS SSA SSF SST TEA TEC TLA TMN TSA TSS UMC WLD
"""

EXPORTS = [
    Export(
        "SCImago journals",
        ("title",),
        ("sourceid", "title"),
        objects=_JOURNALS,
        label="title",
        criteria={"SJR": "sjr", "H index": "hindex", "Cites / Doc. (2years)": f"{_CITES}(per)?doc(ument)?2years"},
    ),
    Export(
        "SCImago countries",
        ("country",),
        ("country",),
        {f"self{_CITES}": "no merit"},
        objects=_COUNTRIES,
        label="country",
        criteria={
            "Documents": "documents",
            "Citable documents": "citabledocuments",
            "Citations": _CITES,
            "Self-citations": f"self{_CITES}",
            "Citations per document": f"{_CITES}perdoc(ument)?",
            "H index": "hindex",
        },
    ),
    Export(
        "Journal Citation Reports",
        (_JCR_NAME,),
        ("issn", "eissn", _JCR_NAME),
        objects=_JOURNALS,
        label=_JCR_NAME,
        criteria={
            "JIF": f"{_YEAR}(jif|journalimpactfactor|impactfactor){_YEAR}",
            "JCI": f"{_YEAR}(jci|journalcitationindicator){_YEAR}",
            "Total Citations": f"{_YEAR}total{_CITES}",
        },
        optional=("JCI",),
    ),
    Export(
        "Scopus sources",
        (_SCOPUS_NAME, r"\d*citations|citationcount|scopussourceid"),
        ("(scopus)?source(record)?id", _SCOPUS_NAME),
        {r"\d*(citations|documents)|citationcount|scholarlyoutput": "a size, not a merit"},
        objects=_JOURNALS,
        label=_SCOPUS_NAME,
        criteria={name: f"{_YEAR}{name.lower()}{_YEAR}" for name in ("CiteScore", "SNIP", "SJR")},
    ),
    Export(
        "QS World University Rankings",
        (_QS_NAME,),
        (_QS_NAME,),
        _OVERALL,
        objects=_UNIVERSITIES,
        label=_QS_NAME,
        criteria={
            "Academic Reputation": "(academicreputation|ar)(score)?",
            "Employer Reputation": "(employerreputation|er)(score)?",
            "Faculty Student": "(facultystudent(ratio)?|fsr)(score)?",
            "Citations per Faculty": "(citationsperfaculty|cpf)(score)?",
            "International Faculty": "(internationalfaculty(ratio)?|ifr)(score)?",
            "International Students": "(internationalstudents?(ratio)?|isr)(score)?",
            "International Research Network": "(internationalresearchnetwork|irn)(score)?",
            "Employment Outcomes": "(employmentoutcomes|ger|eo)(score)?",
            "Sustainability": "(sustainability|sus)(score)?",
        },
        optional=("International Research Network", "Employment Outcomes", "Sustainability"),
    ),
    Export(
        "THE World University Rankings",
        (_THE_NAME,),
        (_THE_NAME,),
        _OVERALL | {"totalscore": "the overall score, made from the criteria"},
        objects=_UNIVERSITIES,
        label=_THE_NAME,
        criteria={
            "Teaching": "(scores)?teaching(score)?",
            "Research Environment": "(scores)?research(environment)?(score)?",
            "Research Quality": "(scores)?(researchquality|citations)(score)?",
            "Industry": "(scores)?(industry|industryincome|income)(score)?",
            "International Outlook": "(scores)?international(outlook)?(score)?",
        },
    ),
    Export(
        "CWUR",
        ("worldrank", "institution"),
        ("institution",),
        {"score": "the overall score, made from the criteria"},
        objects=_UNIVERSITIES,
        label="institution",
        criteria={
            "Education": "(qualityof)?education(rank)?",
            "Employability": "(alumniemployment|employability)(rank)?",
            "Faculty": "(qualityof)?faculty(rank)?",
            "Research": "(research(performance|output)?|publications)(rank)?",
            **{name: name.lower() for name in ("Influence", "Citations", "Patents")},
        },
        optional=("Influence", "Citations", "Patents"),
        minimize=("Education", "Employability", "Faculty", "Research", "Influence", "Citations", "Patents"),
    ),
    Export(
        "Publish or Perish",
        ("title", "gsrank", "authorcount"),
        objects=("paper", "papers"),
        label="title",
        criteria={"Cites": "cites", "CitesPerYear": "citesperyear"},
    ),
    Export("Scopus documents", ("title", "eid"), ("eid",), {}, ("paper", "papers"), "title", {"Cited by": "citedby"}),
    Export(
        "World Bank",
        ("countryname", "countrycode", "(indicator|series|time)code"),
        ("countrycode",),
        objects=_COUNTRIES,
        label="countryname",
        aggregates=frozenset(_WORLD_BANK_GROUPS.split()),
        indicators_in="(indicator|series)name",
    ),
    Export(
        "mothur shared",
        ("label", "group", "num(otus|asvs)"),
        ("group",),
        {"label|num(otus|asvs)": "bookkeeping"},
        layout="wide",
        one_value="label",
    ),
    Export(
        "Bracken",
        ("name", "taxonomyid", "taxonomylvl", ".+num", ".+frac"),
        ("name",),
        {".+frac": "a share of the counts beside it"},
        layout="transposed",
        cases=r"(.+?)(?:[._]bracken.*|\.(?:txt|tsv))?_num",
    ),
    Export(
        "Darwin Core occurrences",
        ("scientificname", "eventid|occurrenceid|basisofrecord"),
        ("eventid", "locationid"),
        layout="records",
        columns=("scientificname", "individualcount", "organismquantity"),
        absent=("occurrencestatus", "absent"),
        one_value="organismquantitytype",
    ),
]
