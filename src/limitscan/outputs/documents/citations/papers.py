"""The papers behind each method, calculator and format."""

from typing import NamedTuple


class Paper(NamedTuple):
    """`key` is the name in BibTeX. `authors` are written as there. A `report` number stands for a journal."""

    key: str
    authors: str
    title: str
    year: int
    journal: str = ""
    volume: str = ""
    page: str = ""
    doi: str = ""
    arxiv: str = ""
    report: str = ""

    @property
    def short(self) -> str:
        """Such as `Feldman and Cousins 1998`."""
        names = [name.partition(",")[0].strip("{}") for name in self.authors.split(" and ")]
        return f"{' and '.join(names) if len(names) <= 2 else names[0] + ' et al.'} {self.year}"

    @property
    def source(self) -> str:
        """Where to find it, as plain text."""
        published = self.journal and f"{self.journal} {self.volume} ({self.year}) {self.page}"
        places = (published, self.report, self.arxiv and f"arXiv:{self.arxiv}", self.doi and f"doi:{self.doi}")
        return ", ".join(filter(None, places))

    def bibtex(self) -> str:
        fields = {
            "author": self.authors,
            "title": f"{{{self.title}}}",  # the inner braces keep its capitals
            "journal": self.journal,
            "volume": self.volume,
            "pages": self.page,
            "year": self.year,
            "doi": self.doi,
            "eprint": self.arxiv,
            "archivePrefix": self.arxiv and "arXiv",
            # Plain styles print no eprint, so a paper without a journal would be left without a source.
            "howpublished": "" if self.journal else self.source,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{'article' if self.journal else 'misc'}{{{self.key},\n{lines}}}\n"


_COWAN_ET_AL = "Cowan, G. and Cranmer, K. and Gross, E. and Vitells, O."
_NIM, _EPJ, _PRD = "Nucl. Instrum. Meth. A", "Eur. Phys. J. C", "Phys. Rev. D"

# fmt: off
_MAXIMUM_GAP = Paper(
    "Yellin2002", "Yellin, S.", "Finding an upper limit in the presence of an unknown background",
    2002, _PRD, "66", "032005", "10.1103/PhysRevD.66.032005", "physics/0203002",
)

# By what they are cited for, in the order in which a run lists them.
PAPERS: dict[str, tuple[Paper, ...]] = {
    "CLs": (
        Paper(
            "Junk1999", "Junk, T.", "Confidence level computation for combining searches with small statistics",
            1999, _NIM, "434", "435", "10.1016/S0168-9002(99)00498-2", "hep-ex/9902006",
        ),
        Paper(
            "Read2002", "Read, A. L.", "Presentation of search results: the CLs technique",
            2002, "J. Phys. G", "28", "2693", "10.1088/0954-3899/28/10/313",
        ),
    ),
    "unified intervals": (
        Paper(
            "Feldman1998", "Feldman, G. J. and Cousins, R. D.",
            "Unified approach to the classical statistical analysis of small signals",
            1998, _PRD, "57", "3873", "10.1103/PhysRevD.57.3873", "physics/9711021",
        ),
    ),
    "classical intervals": (
        Paper(
            "Neyman1937", "Neyman, J.",
            "Outline of a theory of statistical estimation based on the classical theory of probability",
            1937, "Phil. Trans. Roy. Soc. A", "236", "333", "10.1098/rsta.1937.0005",
        ),
    ),
    "power constraint": (Paper("Cowan2011power", _COWAN_ET_AL, "Power-constrained limits", 2011, arxiv="1105.3166"),),
    "maximum gap": (_MAXIMUM_GAP,),
    "optimum interval": (
        _MAXIMUM_GAP,
        Paper("Yellin2007", "Yellin, S.", "Extending the optimum interval method", 2007, arxiv="0709.2701"),
    ),
    "asymptotic formulae": (
        Paper(
            "Cowan2011", _COWAN_ET_AL, "Asymptotic formulae for likelihood-based tests of new physics",
            2011, _EPJ, "71", "1554", "10.1140/epjc/s10052-011-1554-0", "1007.1727",
        ),
    ),
    "Wilks' theorem": (
        Paper(
            "Wilks1938", "Wilks, S. S.",
            "The large-sample distribution of the likelihood ratio for testing composite hypotheses",
            1938, "Ann. Math. Statist.", "9", "60", "10.1214/aoms/1177732360",
        ),
    ),
    "frequentist toys": (
        Paper(
            "LHC2011", "{ATLAS Collaboration} and {CMS Collaboration}",
            "Procedure for the LHC Higgs boson search combination in Summer 2011",
            2011, report="ATL-PHYS-PUB-2011-11",
        ),
    ),
    "hybrid toys": (
        Paper(
            "Cousins1992", "Cousins, R. D. and Highland, V. L.",
            "Incorporating systematic uncertainties into an upper limit",
            1992, _NIM, "320", "331", "10.1016/0168-9002(92)90794-5",
        ),
    ),
    "reweighted toys": (
        Paper(
            "Berns2024", "Berns, L.", "An importance sampling method for Feldman-Cousins confidence intervals",
            2024, _PRD, "109", "092002", arxiv="2303.11290",
        ),
    ),
    "look-elsewhere effect": (
        Paper(
            "Gross2010", "Gross, E. and Vitells, O.",
            "Trial factors for the look elsewhere effect in high energy physics",
            2010, _EPJ, "70", "525", "10.1140/epjc/s10052-010-1470-8", "1005.1891",
        ),
    ),
    "goodness of fit": (
        Paper(
            "Baker1984", "Baker, S. and Cousins, R. D.",
            "Clarification of the use of chi-square and likelihood functions in fits to histograms",
            1984, "Nucl. Instrum. Meth.", "221", "437", "10.1016/0167-5087(84)90016-4",
        ),
    ),
    "discrete profiling": (
        Paper(
            "Dauncey2015", "Dauncey, P. D. and Kenzie, M. and Wardle, N. and Davies, G. J.",
            "Handling uncertainties in background shapes: the discrete profiling method",
            2015, "JINST", "10", "P04015", "10.1088/1748-0221/10/04/P04015", "1408.6865",
        ),
    ),
    "MC statistics": (
        Paper(
            "Barlow1993", "Barlow, R. and Beeston, C.", "Fitting using finite Monte Carlo samples",
            1993, "Comput. Phys. Commun.", "77", "219", "10.1016/0010-4655(93)90005-W",
        ),
        Paper(
            "Conway2011", "Conway, J.", "Incorporating nuisance parameters in likelihoods for multisource spectra",
            2011, doi="10.5170/CERN-2011-006.115", report="CERN-2011-006",
        ),
    ),
    "simplified likelihood": (
        Paper(
            "CMS2017", "{CMS Collaboration}", "Simplified likelihood for the re-interpretation of public CMS results",
            2017, report="CMS-NOTE-2017-001",
        ),
    ),
    "template interpolation": (
        Paper(
            "Read1999", "Read, A. L.", "Linear interpolation of histograms",
            1999, _NIM, "425", "357", "10.1016/S0168-9002(98)01347-3",
        ),
    ),
    "HistFactory": (
        Paper(
            "Cranmer2012", "Cranmer, K. and Lewis, G. and Moneta, L. and Shibata, A. and Verkerke, W.",
            "HistFactory: a tool for creating statistical models for use with RooFit and RooStats",
            2012, report="CERN-OPEN-2012-016",
        ),
        Paper(
            "Heinrich2021", "Heinrich, L. and Feickert, M. and Stark, G. and Cranmer, K.",
            "pyhf: pure-Python implementation of HistFactory statistical models",
            2021, "J. Open Source Softw.", "6", "2823", "10.21105/joss.02823",
        ),
    ),
    "datacards": (
        Paper(
            "CMS2024", "{CMS Collaboration}", "The CMS statistical analysis and combination tool: Combine",
            2024, "Comput. Softw. Big Sci.", "8", "19", "10.1007/s41781-024-00121-4", "2404.06614",
        ),
    ),
    "RooFit models": (
        Paper(
            "Verkerke2003", "Verkerke, W. and Kirkby, D.", "The RooFit toolkit for data modeling",
            2003, "eConf", "C0303241", "MOLT007", arxiv="physics/0306116",
        ),
    ),
}
# fmt: on
